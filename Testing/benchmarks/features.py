"""Each feature through the command, Python and the Slicer logic: `python Testing/benchmarks/features.py [NAME...]`.

The inputs are generated, and the large one has ten times the small one's voxels or frames. The command's time is a
whole process's. Python and Slicer are warm from another small input, and go from the file to the result: Python writes
the result folder, and Slicer fills the scene. Slicer's memory is its own peak plus its worker's. Linux only.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from measuring import ANATOMYKIT, machine, print_header, print_row, timed

import anatomykit
from anatomykit import atlas, echo, kidney, spine
from anatomykit.atlas import pericardium
from anatomykit.image import write_image, write_segmentation

sys.path.append(str(Path(__file__).parents[1]))

# Each input's seed, which no model or test has seen, and its size.
INPUTS = {"warm-up": (910, 1), "small": (920, 1), "large": (930, 10)}
ATLASES = 4
SCINTIGRAM_SIDE = 128


@dataclass(frozen=True)
class Files:
    """Of one call, which has its own `output` and its own copy of the `model`."""

    folder: Path
    model: Path
    output: Path

    def __getitem__(self, name):
        return next(self.folder.glob(f"{name}.*"))


def abdomen(seed, size):
    from anatomykit.atlas.phantom import make_phantom

    return make_phantom(seed, 5 / size ** (1 / 3))


def heart(seed, size):
    from anatomykit.atlas.pericardium.phantom import make_phantom

    return make_phantom(seed, 2 / size ** (1 / 3))


def abdomens(folder, seed, size):
    for number in range(3):
        image, labels = abdomen(seed + number, size)
        write_image(image, folder / f"{number}_image.nii.gz")
        write_segmentation(labels, folder / f"{number}_labels.nii.gz")
    return image.grid.shape


def two_labellings(folder, seed, size):
    ours, theirs = (abdomen(seed + number, size)[1] for number in range(2))
    write_segmentation(ours, folder / "labels.nii.gz")
    write_segmentation(replace(theirs, grid=ours.grid), folder / "reference.nii.gz")
    return ours.grid.shape


def chest(folder, seed, size):
    write_image(image := heart(seed, size)[0], folder / "scan.nii.gz")
    return image.grid.shape


def back(folder, seed, size):
    from anatomykit.spine.phantom import make_phantom

    write_image(image := make_phantom(2.5 / size ** (1 / 3), seed=seed).image, folder / "scan.nii.gz")
    return image.grid.shape


def scintigram(folder, seed, size):
    """Both views, with their counts shared out among the new pixels."""
    from kidney.children import child
    from kidney.dicom_files import write_nm
    from scipy import ndimage

    patient, random = child("scarred", seed), np.random.default_rng(seed)
    zoom = SCINTIGRAM_SIDE * size**0.5 / len(patient.posterior)
    views = [random.poisson(ndimage.zoom(v / zoom**2, zoom, order=1)) for v in (patient.anterior, patient.posterior)]
    write_nm(folder / "scan.dcm", *views, pixel_mm=patient.camera.pixel_mm / zoom)
    return 2, *views[0].shape


def cine(folder, seed, size):
    """One beat, repeated."""
    from echo.dicom_files import region, write_dicom

    from anatomykit.echo.phantom import simulate

    frames = np.tile(simulate(frames=24, seed=seed).cine.frames, (size, 1, 1))
    area = region((0, 0, frames.shape[2] - 1, frames.shape[1] - 1), (0.05, 0.05))
    write_dicom(folder / "scan.dcm", frames, FrameTime=37.5, SequenceOfUltrasoundRegions=[area])
    return frames.shape


def volume(path, labels=False):
    import slicer

    return (slicer.util.loadLabelVolume if labels else slicer.util.loadVolume)(str(path))


class Feature(NamedTuple):
    """`command` and `python` take the `Files`; `logic` takes the logic of `module` first."""

    write: Callable
    command: Callable
    python: Callable
    module: str | None = None
    logic: Callable | None = None
    atlas_of: Callable | None = None


FEATURES = {
    "build": Feature(
        abdomens,
        lambda f: ["atlas", "build", f.folder, "--steps", 0, "-o", f.output],
        lambda f: atlas.build(f.folder, f.output, steps=0),
        "MultiAtlasSeg",
        lambda logic, f: logic.build(f.folder, f.output, steps=0),
    ),
    "add": Feature(
        abdomens,
        lambda f: ["atlas", "add", f.model, f["0_image"], f["0_labels"]],
        lambda f: atlas.add(f.model, f["0_image"], f["0_labels"]),
        "MultiAtlasSeg",
        lambda logic, f: logic.addAtlas(f.model, volume(f["0_image"]), volume(f["0_labels"], labels=True)),
        abdomen,
    ),
    "segment": Feature(
        abdomens,
        lambda f: ["atlas", "segment", f["0_image"], "--model", f.model, "-o", f.output],
        lambda f: atlas.segment(f["0_image"], f.model, f.output),
        "MultiAtlasSeg",
        lambda logic, f: logic.segment(volume(f["0_image"]), f.model, show3D=False),
        abdomen,
    ),
    "evaluate": Feature(
        abdomens,
        lambda f: ["atlas", "evaluate", f.folder, "-o", f.output],
        lambda f: atlas.evaluate(f.folder, f.output),
        "MultiAtlasSeg",
        lambda logic, f: logic.evaluate(f.folder),
    ),
    "register": Feature(
        abdomens,
        lambda f: ["register", f["0_image"], f["1_image"], "-o", f.output],
        lambda f: anatomykit.register(f["0_image"], f["1_image"], f.output),
    ),
    "compare": Feature(
        two_labellings,
        lambda f: ["compare", f["labels"], f["reference"]],
        lambda f: anatomykit.compare(f["labels"], f["reference"]),
    ),
    "pericardium": Feature(
        chest,
        lambda f: ["pericardium", f["scan"], "--model", f.model, "-o", f.output],
        lambda f: pericardium.measure(f["scan"], f.model, f.output),
        "MultiAtlasSeg",
        lambda logic, f: logic.findPericardium(volume(f["scan"]), f.model, show3D=False),
        heart,
    ),
    "spine": Feature(
        back,
        lambda f: ["spine", "identify", f["scan"], "-o", f.output],
        lambda f: spine.identify(f["scan"], f.output),
        "VertebraID",
        lambda logic, f: logic.identify(volume(f["scan"]), show3D=False),
    ),
    "kidney": Feature(
        scintigram,
        lambda f: ["kidney", "analyze", f["scan"], "-o", f.output],
        lambda f: kidney.analyze(f["scan"], f.output),
        "KidneyLesion",
        lambda logic, f: logic.analyze(*logic.load([f["scan"]])),
    ),
    "lv": Feature(
        cine,
        lambda f: ["lv", "segment", f["scan"], "-o", f.output],
        lambda f: echo.segment_lv(f["scan"], f.output),
        "LVSnake",
        lambda logic, f: logic.segment(logic.load(f["scan"])),
    ),
    "septum": Feature(
        cine,
        lambda f: ["septum", "measure", f["scan"], "-o", f.output],
        lambda f: echo.measure_septum(f["scan"], f.output),
        "SeptumShape",
        lambda logic, f: logic.measure(logic.load(f["scan"])),
    ),
}


def cpu_seconds():
    """Of this process and its children, living or ended."""
    return sum(sum(each.cpu_times()[:4]) for each in (psutil.Process(), *psutil.Process().children(recursive=True)))


def peak_gigabytes(pid="self"):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1e6


@cache
def make_inputs(root, write):
    """Gives the shapes."""
    folders = [root / write.__name__ / name for name in INPUTS]
    for folder in folders:
        folder.mkdir(parents=True)
    return [write(folder, *each) for folder, each in zip(folders, INPUTS.values())]


@cache
def make_model(root, atlas_of):
    scans = [atlas.LabelledScan(f"atlas {seed}", *atlas_of(seed, 1)) for seed in range(ATLASES)]
    atlas.build(scans, root / atlas_of.__name__, steps=0)


def files_of(root, feature, name):
    own = Path(tempfile.mkdtemp(dir=root))
    if feature.atlas_of:
        shutil.copytree(root / feature.atlas_of.__name__, own / "model")
    return Files(root / feature.write.__name__ / name, own / "model", own / "output")


def through_command(root, feature, clock):
    for name in list(INPUTS)[1:]:
        command, start = feature.command(files_of(root, feature, name)), clock()
        peak = timed(*ANATOMYKIT, *command)[1]
        yield clock() - start, peak


def through_python(root, feature, clock):
    for name in INPUTS:
        files, start = files_of(root, feature, name), clock()
        feature.python(files)
        yield clock() - start, peak_gigabytes()


def through_slicer(root, feature, clock):
    from slicer_logic import slicer, user, worker

    logic = user.open_module(feature.module).logic
    for name in INPUTS:
        files, start = files_of(root, feature, name), clock()
        feature.logic(logic, files)
        yield clock() - start, peak_gigabytes() + peak_gigabytes(worker.process.pid)
        user.wait_for_all_jobs()
        slicer.mrmlScene.Clear()


INTERFACES = {"python": through_python, "slicer": through_slicer}


def row(root, name, clock):
    feature = FEATURES[name]
    shapes = make_inputs(root, feature.write)
    if feature.atlas_of:
        make_model(root, feature.atlas_of)
    measured = [list(through_command(root, feature, clock))]
    for interface in list(INTERFACES)[: 1 + bool(feature.logic)]:  # each in its own process, for the sake of its peak
        inside = [sys.executable, __file__, name, "--inside", interface, root, *["--cpu"] * (clock is cpu_seconds)]
        measured.append(json.loads(subprocess.check_output(inside).splitlines()[-1])[1:])
    cells = [" / ".join(f"{value:.2f}" for value in values) for each in measured for values in zip(*each)]
    sizes = " / ".join(" x ".join(map(str, shape)) for shape in shapes[1:])
    print_row(name, sizes, *cells, *["-"] * (6 - len(cells)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(FEATURES)}; all by default")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, which mean more on a busy machine")
    parser.add_argument("--inside", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    clock = cpu_seconds if arguments.cpu else time.perf_counter
    if arguments.inside:
        interface, root = arguments.inside
        print(json.dumps(list(INTERFACES[interface](Path(root), FEATURES[arguments.names[0]], clock))))
        return
    print(f"{machine()}. Each cell is small / large{', in CPU seconds' * arguments.cpu}.")
    titles = [f"{interface}, {unit}" for interface in ("Command", "Python", "Slicer") for unit in ("s", "GB")]
    print_header("Feature", "Input", *titles)
    with tempfile.TemporaryDirectory() as root:
        for name in arguments.names or FEATURES:
            row(Path(root), name, clock)


if __name__ == "__main__":
    main()
