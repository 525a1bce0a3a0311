"""The spine's time and memory: `python Testing/benchmarks/spine_speed.py DATA`. Linux only.

The scan is one real chest joined at T12 to another patient's abdomen and pelvis, enlarged to 512 x 512 x 600 and given
noise, so that it compresses as a real one does.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from measuring import ANATOMYKIT, machine, print_header, print_row, seconds_of, timed
from spine_model import PINS

from anatomykit import spine
from anatomykit.image import Grid, Image, read_image, write_image
from anatomykit.image.grid import scale_and_shift
from anatomykit.image.volume import Volume

sys.path.append(str(Path(__file__).parents[1]))

from inputs.exports import write_series

GRID = Grid.upright((600, 512, 512), (1, 0.75, 0.75), (-192, -250, -320))  # T12 lies at the origin
HALVES = {"body_ct/acrinflt001b": slice(0, 320), "body_ct/radiogenomics_r01001": slice(320, 600)}
REPEATS = 3


def large_scan(data):
    array, random = np.empty(GRID.shape, np.int16), np.random.default_rng(0)
    for name, slices in HALVES.items():
        image = read_image(data / f"{name}_image.nii.gz").upright()
        grid = image.grid.moved(scale_and_shift(shift=np.negative(PINS[name][1])))
        part = Volume(torch.from_numpy(image.array[None].astype(np.float32)), grid).on(GRID.crop(np.s_[slices, :, :]))
        array[slices] = part.data[0].numpy() + 12 * random.standard_normal(part.grid.shape, np.float32)
    return Image(array.clip(-1024, out=array), GRID)


def main(data, work):
    scan = large_scan(data)
    write_image(scan, work / "ct.nii.gz")
    write_series(scan, work / "series")
    print(machine())
    print_header("Run", "Seconds", "Peak GB")
    for title, path in {"The command, on NIfTI": "ct.nii.gz", "The command, on DICOM": "series"}.items():
        runs = [timed(*ANATOMYKIT, "spine", "identify", work / path, "-o", work / "out") for _ in range(REPEATS)]
        print_row(title, *(f"{value:.1f}" for value in np.median(runs, 0)))
    spine.identify(scan)
    seconds, result = seconds_of(spine.identify, scan)
    print_row("Names and centres in a warm process", f"{seconds:.1f}", "")
    print_row(
        "Renaming one level, with new masks", f"{seconds_of(lambda: result.renamed('L3', 'L4').summary)[0]:.2f}", ""
    )
    print("\nFound:", *(row["name"] for row in json.loads((work / "out/result.json").read_bytes())["vertebrae"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
