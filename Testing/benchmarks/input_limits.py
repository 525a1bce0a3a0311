"""Reading and writing at the sizes that users bring and at the stated limits, each in a process with capped memory.

    python Testing/benchmarks/input_limits.py [WORD]     only the rows that contain WORD

Files are in the page cache. Linux only.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from measuring import machine, print_header, print_row
from pydicom.data import get_testdata_file

from anatomykit import InputError
from anatomykit.image import Grid, Image, Segmentation, read_image, read_segmentation, write_image, write_segmentation
from anatomykit.image.cine_files import read_cine
from anatomykit.image.limits import MAX_VOXELS
from anatomykit.image.segmentation import MAX_STRUCTURES
from anatomykit.results.dicom_seg import write_seg

CAP_BYTES, CAP_SECONDS = 6 * 2**30, 60
SLICES = 600


def write_series(folder):
    """With a real scanner's header, of 258 elements."""
    folder.mkdir()
    dataset = pydicom.dcmread(get_testdata_file("CT_small.dcm", download=False))
    dataset.set_pixel_data(np.random.default_rng(0).integers(0, 3000, (512, 512), np.int16), "MONOCHROME2", 16)
    for k in range(SLICES):
        dataset.ImagePositionPatient, dataset.SOPInstanceUID = [-158, -179, k], f"2.25.{k + 1}"
        dataset.save_as(folder / f"IM{k}")


def write_hollow(path, shape, kind, whole=True):
    """A NIfTI file of zeros, which takes no room on the disk."""
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape[::-1])
    header.set_data_dtype(kind)
    header.set_sform(np.eye(4), "scanner")
    with path.open("wb") as stream:
        header.write_to(stream)
        stream.truncate(352 + whole * int(np.prod(shape)) * np.dtype(kind).itemsize)


def blocks(grid, count):
    """`count` structures, each 40 voxels wide and 20 slices thick."""
    labels = np.zeros(grid.shape, np.uint8 if count < 256 else np.uint16)
    for n, (j, i, k) in zip(range(count), np.ndindex(12, 12, grid.shape[0] // 20)):
        labels[20 * k : 20 * k + 20, 40 * j : 40 * j + 40, 40 * i : 40 * i + 40] = n + 1
    return Segmentation.from_labels(Image(labels, grid))


def read_bytes(folder):
    return [path.read_bytes() for path in folder.iterdir()]


def jobs(root):
    """By name: what prepares the files and gives the arguments, and what is timed."""
    series, nifti, large = root / "series", root / "hollow.nii", Grid.upright((1000, 512, 512))
    seg, drawn = root / "seg.dcm", root / "labels.seg.nrrd"

    def hollow(*arguments):
        return lambda: write_hollow(nifti, *arguments) or [nifti]

    def scan_with_labels():
        frames = read_image(series).dicom
        return blocks(frames.grid, 130), frames, seg

    def cine():
        write_image(Image(np.zeros((1000, 600, 800), np.uint8), Grid.upright((1000, 600, 800))), root / "cine.nrrd")
        return [root / "cine.nrrd"]

    return {
        f"DICOM, {SLICES} slices of 512 x 512: their bytes alone": (lambda: [series], read_bytes),
        f"DICOM, {SLICES} slices of 512 x 512": (lambda: [series], read_image),
        "DICOM SEG of 130 structures on them: write": (scan_with_labels, write_seg),
        "DICOM SEG of 130 structures on them: read": (lambda: [seg], read_segmentation),
        "NIfTI, 512 x 512 x 1,000": (hollow(large.shape, np.int16), read_image),
        f"NIfTI at the limit of {MAX_VOXELS:,} voxels, 16 bits": (hollow((1024,) * 3, np.int16), read_image),
        "NIfTI at the limit, 32 bits, truncated": (hollow((1024,) * 3, np.float32, False), read_image),
        "NIfTI that claims 10^12 voxels": (hollow((10_000,) * 3, np.int16, False), read_image),
        f"{MAX_STRUCTURES:,} labels, 512 x 512 x 1,000: write": (
            lambda: [blocks(large, MAX_STRUCTURES), drawn],
            write_segmentation,
        ),
        f"{MAX_STRUCTURES:,} labels, 512 x 512 x 1,000: read": (lambda: [drawn], read_segmentation),
        "Cine of 1,000 frames, 800 x 600": (cine, read_cine),
    }


def measure(root, name):
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_SECONDS, CAP_SECONDS))
    prepare, job = jobs(root)[name]
    arguments, outcome = prepare(), "done"
    Path("/proc/self/clear_refs").write_text("5")  # starts this process's peak anew
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        job(*arguments)
    except InputError as error:
        outcome = f"refused: {error.args[1]}"
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print_row(name, f"{wall:.2f}", f"{cpu:.2f}", f"{int(peak.split()[1]) / 1e6:.2f}", outcome)


def main():
    print(machine())
    print_header("Input", "Seconds", "CPU seconds", "Peak GB", "Outcome")
    with tempfile.TemporaryDirectory() as folder:
        write_series(Path(folder) / "series")
        for name in (name for name in jobs(Path(folder)) if "".join(sys.argv[1:]) in name):
            child = multiprocessing.get_context("fork").Process(target=measure, args=(Path(folder), name))
            child.start()
            child.join()
            if child.exitcode:
                sys.exit(f"{name}: failed, or went past the cap")


if __name__ == "__main__":
    main()
