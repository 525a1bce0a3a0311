"""Each application through the command, Python and the Slicer logic: `python Testing/benchmarks/features.py [NAME...]`.

The inputs are generated, and the large one has ten times the small one's voxels or frames. The command's time is a
whole process's. Python and Slicer are warm from another small input, and go from the file to the result: Python writes
the result folder, and Slicer fills the scene. Slicer's memory is its own peak plus its worker's. Linux only.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import ANATOMYKIT, machine, print_header, print_row, seconds_of, timed

from anatomykit import atlas, echo, kidney, spine
from anatomykit.atlas import pericardium
from anatomykit.image import write_image

sys.path.append(str(Path(__file__).parents[1]))

# Each input's seed, which no model or test has seen, and its size.
INPUTS = {"warm-up": (901, 1), "small": (902, 1), "large": (903, 10)}
ATLASES = 4


def saved(image, path):
    write_image(image, path := path.with_suffix(".nii.gz"))
    return path, image.grid.shape


def abdomen(seed, size):
    from anatomykit.atlas.phantom import make_phantom

    return make_phantom(seed, 4 / size ** (1 / 3))


def heart(seed, size):
    from anatomykit.atlas.pericardium.phantom import make_phantom

    return make_phantom(seed, 2 / size ** (1 / 3))


def back(path, seed, size):
    from anatomykit.spine.phantom import make_phantom

    return saved(make_phantom(2 / size ** (1 / 3), seed=seed).image, path)


def scintigram(path, seed, size):
    """Both views. The large one's counts are shared out among smaller pixels."""
    from kidney.children import child
    from kidney.dicom_files import write_nm
    from scipy import ndimage

    patient, zoom = child("scarred", seed), size**0.5
    views = patient.anterior, patient.posterior
    if size > 1:
        views = [np.random.default_rng(seed).poisson(ndimage.zoom(view / size, zoom, order=1)) for view in views]
    return write_nm(path.with_suffix(".dcm"), *views, pixel_mm=patient.camera.pixel_mm / zoom), (2, *views[0].shape)


def cine(path, seed, size):
    """One beat, repeated."""
    from echo.dicom_files import region, write_dicom

    from anatomykit.echo.phantom import simulate

    frames = np.tile(simulate(frames=24, seed=seed).cine.frames, (size, 1, 1))
    area = region((0, 0, frames.shape[2] - 1, frames.shape[1] - 1), (0.05, 0.05))
    return write_dicom(
        path.with_suffix(".dcm"), frames, FrameTime=37.5, SequenceOfUltrasoundRegions=[area]
    ), frames.shape


def volume(path):
    import slicer

    return slicer.util.loadVolume(str(path))


class Feature(NamedTuple):
    """`python` takes the scan, the model and the output; `logic` the module's logic, the scan and the model."""

    write: Callable
    command: str
    python: Callable
    module: str
    logic: Callable
    atlas_of: Callable | None = None


FEATURES = {
    "atlas": Feature(
        lambda path, seed, size: saved(abdomen(seed, size)[0], path),
        "atlas segment",
        lambda scan, model, output: atlas.segment(scan, model, output),
        "MultiAtlasSeg",
        lambda logic, scan, model: logic.segment(volume(scan), model, show3D=False),
        abdomen,
    ),
    "pericardium": Feature(
        lambda path, seed, size: saved(heart(seed, size)[0], path),
        "pericardium",
        lambda scan, model, output: pericardium.measure(scan, model, output),
        "MultiAtlasSeg",
        lambda logic, scan, model: logic.findPericardium(volume(scan), model, show3D=False),
        heart,
    ),
    "spine": Feature(
        back,
        "spine identify",
        lambda scan, model, output: spine.identify(scan, output),
        "VertebraID",
        lambda logic, scan, model: logic.identify(volume(scan), show3D=False),
    ),
    "kidney": Feature(
        scintigram,
        "kidney analyze",
        lambda scan, model, output: kidney.analyze(scan, output),
        "KidneyLesion",
        lambda logic, scan, model: logic.analyze(*logic.load([scan])),
    ),
    "lv": Feature(
        cine,
        "lv segment",
        lambda scan, model, output: echo.segment_lv(scan, output),
        "LVSnake",
        lambda logic, scan, model: logic.segment(logic.load(scan)),
    ),
    "septum": Feature(
        cine,
        "septum measure",
        lambda scan, model, output: echo.measure_septum(scan, output),
        "SeptumShape",
        lambda logic, scan, model: logic.measure(logic.load(scan)),
    ),
}


def peak_gigabytes(pid="self"):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1e6


def through_python(feature, scans, model):
    for scan in scans:
        yield seconds_of(feature.python, scan, model, scan.with_name(f"python-{scan.name}"))[0], peak_gigabytes()


def through_slicer(feature, scans, model):
    from slicer_logic import measuring, seconds, slicer, user, worker

    logic = user.open_module(feature.module).logic
    for scan in scans:
        with measuring(scan):
            feature.logic(logic, scan, model)
        yield seconds[scan][0], peak_gigabytes() + peak_gigabytes(worker.process.pid)
        user.wait_for_all_jobs()
        slicer.mrmlScene.Clear()


INTERFACES = {"python": through_python, "slicer": through_slicer}


def row(name, folder):
    feature, model = FEATURES[name], folder / "model"
    scans, shapes = zip(*(feature.write(folder / size, *INPUTS[size]) for size in INPUTS))
    if feature.atlas_of:
        atlas.build([atlas.LabelledScan(str(n), *feature.atlas_of(n, 1)) for n in range(ATLASES)], model, steps=0)
    command = [*ANATOMYKIT, *feature.command.split(), *["--model", model] * bool(feature.atlas_of)]
    measured = [[timed(*command, scan, "-o", scan.with_name(f"command-{scan.name}")) for scan in scans[1:]]]
    for interface in INTERFACES:  # each in a process of its own, for the sake of its peak
        inside = [sys.executable, __file__, name, "--inside", interface, model, *scans]
        measured.append(json.loads(subprocess.check_output(inside).splitlines()[-1])[1:])
    cells = [" / ".join(f"{value:.2f}" for value in values) for each in measured for values in zip(*each)]
    print_row(name, " / ".join(" x ".join(map(str, shape)) for shape in shapes[1:]), *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(FEATURES)}; all by default")
    parser.add_argument("--inside", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        interface, model, *scans = arguments.inside
        print(json.dumps(list(INTERFACES[interface](FEATURES[arguments.names[0]], map(Path, scans), model))))
        return
    print(f"{machine()}. Each cell is small / large.")
    titles = [f"{interface}, {unit}" for interface in ("Command", "Python", "Slicer") for unit in ("s", "GB")]
    print_header("Application", "Input", *titles)
    for name in arguments.names or FEATURES:
        with tempfile.TemporaryDirectory() as folder:
            row(name, Path(folder))


if __name__ == "__main__":
    main()
