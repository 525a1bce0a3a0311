"""Epicardial fat on simulated hearts that nothing was tuned on (that was 21-28 and 101-112), and the command's time.

python Testing/benchmarks/pericardium_fat.py build MODEL          ten atlases, seeds 1 to 10
python Testing/benchmarks/pericardium_fat.py score MODEL [COUNT]  seeds from 201; --invisible SHARE, --method NAME
python Testing/benchmarks/pericardium_fat.py time MODEL
python Testing/benchmarks/pericardium_fat.py clinical             the two real heart contours, each from the other
python Testing/benchmarks/pericardium_fat.py picture MODEL        the manual's picture
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measuring import ANATOMYKIT, SHARED, machine, print_header, print_row, seconds_of, timed

from anatomykit import atlas
from anatomykit.atlas import pericardium
from anatomykit.atlas.pericardium.phantom import make_phantom
from anatomykit.image import Segmentation, read_image, read_segmentation, write_image

FIRST_SEED, WORST_SEED = 201, 208
HEART = 3


def build(options):
    scans = [atlas.LabelledScan(f"phantom {seed}", *make_phantom(seed)) for seed in range(1, 11)]
    print(f"Built in {seconds_of(atlas.build, scans, options.model, steps=0)[0]:.0f} s on {machine()}")


def row(name, found, true):
    """Print one case, and give its true and found fat."""
    ours, theirs = found.summary, true.summary
    first, second = (result.segmentation.mask(pericardium.SAC.label) for result in (found, true))
    volumes = theirs["fat_volume_ml"], ours["fat_volume_ml"]
    dice = 2 * (first & second).sum() / (first.sum() + second.sum())
    errors = f"{100 * (volumes[1] / volumes[0] - 1):+.1f}", f"{ours['fat_mean_hu'] - theirs['fat_mean_hu']:+.1f}"
    print_row(name, *(f"{ml:.1f}" for ml in volumes), *errors, f"{dice:.3f}", " ".join(ours["warnings"]))
    return volumes


def score(options):
    model, volumes = atlas.load_model(options.model), []
    print_header("Seed", "True ml", "Found ml", "Error %", "Error HU", "Sac Dice", "Warnings")
    for seed in range(FIRST_SEED, FIRST_SEED + options.count):
        image, sac = make_phantom(seed, invisible=options.invisible)
        found = pericardium.measure(image, model, method=options.method)
        volumes.append(row(seed, found, pericardium.measure(image, sac=sac)))
    true, found = np.transpose(volumes)
    errors = 100 * np.abs(found / true - 1)
    print(f"Mean error {errors.mean():.1f} %, median {np.median(errors):.1f} %, worst {errors.max():.1f} %")
    print(f"Mean error {np.abs(found - true).mean():.1f} ml, r = {np.corrcoef(true, found)[0, 1]:.3f}")


def time(options):
    with tempfile.TemporaryDirectory() as folder:
        write_image(make_phantom(FIRST_SEED)[0], scan := Path(folder) / "scan.nii.gz")
        seconds, gigabytes = timed(*ANATOMYKIT, "pericardium", scan, "--model", options.model, "-o", Path(folder) / "a")
    print(f"The command took {seconds:.1f} s and {gigabytes:.1f} GB on {machine()}")


def clinical(options):
    cases = []
    for name in ("lung1_002", "lung1_003"):
        image = read_image(SHARED / "data" / "body_ct" / f"{name}_image.nii.gz")
        labels = read_segmentation(SHARED / "data" / "body_ct" / f"{name}_labels.nii.gz")
        cases.append((name, image, Segmentation.from_masks(labels.grid, [pericardium.SAC], [labels.mask(HEART)])))
    print_header("Case", "Contour's ml", "Found ml", "Error %", "Error HU", "Sac Dice", "Warnings")
    for (name, image, sac), other in zip(cases, reversed(cases)):
        found = pericardium.measure(image, atlas.build([atlas.LabelledScan(*other)], steps=0))
        row(name, found, pericardium.measure(image, sac=sac))


def picture(options):
    from matplotlib.figure import Figure

    image, sac = make_phantom(WORST_SEED)
    found, true = pericardium.measure(image, options.model), pericardium.measure(image, sac=sac)
    worst = (found.segmentation.mask(2) ^ true.segmentation.mask(2)).sum((1, 2)).argmax()
    middle = round(np.argwhere(sac.mask(1))[:, 0].mean())
    figure = Figure((10.5, 3), layout="constrained")
    for number, (axes, k) in enumerate(zip(figure.subplots(1, 3), (middle, middle, worst))):
        axes.imshow(image.array[k], cmap="gray", vmin=-220, vmax=200)
        for result, colour in ((true, "#40e060"), (found, "#ff5050")) if number else ():
            axes.contour(result.segmentation.mask(1)[k], [0.5], colors=colour, linewidths=0.8)
        axes.set(xlim=(15, 190), ylim=(160, 10), xticks=[], yticks=[])
    figure.savefig(Path(__file__).parents[2] / "docs/images/pericardium.png", dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["build", "score", "time", "clinical", "picture"])
    parser.add_argument("model", nargs="?")
    parser.add_argument("count", nargs="?", type=int, default=12)
    parser.add_argument("--invisible", type=float, default=1 / 3)
    parser.add_argument("--method", choices=list(pericardium.METHODS), default="network")
    arguments = parser.parse_args()
    globals()[arguments.part](arguments)
