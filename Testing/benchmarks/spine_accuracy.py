"""Accuracy on patients that the model never saw: `python Testing/benchmarks/spine_accuracy.py DATA [MODEL]`.

VerSe's two have the data set's own masks, which give the centres. The body CTs have model-labelled centres,
which were named by counting in pictures, so they test the names alone.
"""

import json
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from measuring import print_header, print_row
from spine_model import HELD_OUT

from anatomykit import InputError, spine
from anatomykit.image import Image, read_image
from anatomykit.image.grid import scale_and_shift
from anatomykit.image.volume import Volume
from anatomykit.spine.levels import SACRUM
from anatomykit.spine.scoring import WITHIN_MM, Scores, score
from anatomykit.spine.summary import LOW_BELOW
from anatomykit.spine.training.cases import case_of
from anatomykit.spine.training.layouts import find_sources

COUNTED = Path(__file__).with_name("spine_counted.json")
CROP = 5
WRONG_HEADERS = {"Prone, stated as supine": (-1, -1, 1), "Feet first, stated as head first": (-1, 1, -1)}


class Tally:
    def __init__(self):
        self.runs, self.scores, self.sure, self.sure_and_wrong = 0, Scores(), 0, 0

    def add(self, result, truth, labels=None):
        self.runs += 1
        self.scores += score(result, truth, labels)
        for each in result.vertebrae if result else ():
            nearest = min(truth, key=lambda name: np.linalg.norm(truth[name] - each.centre))
            along = abs(truth[nearest][2] - each.centre[2])  # further out lies a vertebra that has no label
            if each.confidence >= LOW_BELOW and nearest != SACRUM and along < WITHIN_MM / 2:
                self.sure += 1
                self.sure_and_wrong += nearest != each.name


def patients(data):
    for source in find_sources(data / "spine/verse"):
        if source.name in HELD_OUT:
            masks = source.read_labels()
            case = case_of(masks.flattened().upright(), masks.structures)
            yield "VerSe", source.name, read_image(source.image), dict(zip(case.names, case.centres)), case.labels
    for name, counted in json.loads(COUNTED.read_bytes()).items():
        yield "Body CT", name, read_image(data / f"body_ct/{name}_image.nii.gz"), counted, None


def attempt(function, *arguments, **settings):
    with suppress(InputError):
        return function(*arguments, **settings)


def crops(image, truth):
    """Each run of five, cut half a vertebra beyond its outer centres."""
    names, slices = list(truth), image.grid.to_index(list(truth.values()))[:, 0]
    for first in range(len(names) - CROP + 1):
        top, second, *_, before, bottom = slices[first : first + CROP]
        box = slice(max(round(bottom - (before - bottom) / 2), 0), round(top + (top - second) / 2) + 1)
        yield image.crop((box, slice(None), slice(None))), {name: truth[name] for name in names[first : first + CROP]}


def has_anchor(truth):
    return "C2" in truth or any(upper[0] != lower[0] for upper, lower in pairwise(truth))


def thickened(image):
    grid = image.grid.resized([min(round(image.grid.extent[0] / 5), image.grid.shape[0]), *image.grid.shape[1:]])
    return Image(
        Volume(torch.from_numpy(image.array[None].astype(np.float32)), image.grid).on(grid).data[0].numpy(), grid
    )


def pinned(result, truth, name):
    return result and attempt(spine.solve, result.evidence, spine.Hints([(name, truth[name])]))


def measure(image, truth, labels, model, tallies):
    whole = attempt(spine.identify, image, model=model)
    tallies["Whole scans"].add(whole, truth, labels)
    for name in truth:
        tallies["Whole scans, each level pinned in turn"].add(pinned(whole, truth, name), truth)
    for part, inside in crops(image, truth):
        result = attempt(spine.identify, part, model=model)
        tallies["Crops of five with an anchor" if has_anchor(inside) else "Crops of five without"].add(result, inside)
        tallies["All crops, middle level pinned"].add(pinned(result, inside, list(inside)[CROP // 2]), inside)
    tallies["5 mm slices"].add(attempt(spine.identify, thickened(image), model=model), truth, labels)
    for title, signs in WRONG_HEADERS.items():
        turned = replace(image, grid=image.grid.moved(scale_and_shift(signs)))
        tallies[title].add(attempt(spine.identify, turned, model=model), {n: at * signs for n, at in truth.items()})
    return whole


def refusals(data, model):
    """MRI, and the front and side of each test body, where ribs, sternum and organs are but no spine."""
    yield "Abdominal MRI", [read_image(path) for path in sorted(data.glob("abdomen_mr/targets/*_image.*"))]
    parts = []
    for _, _, image, truth, labels in patients(data):
        if not labels:
            image = image.upright()
            indices, margins = image.grid.to_index(list(truth.values())), [0, 35, 55] / image.grid.spacing
            (_, front, _), (_, _, left) = (indices.min(0) - margins).astype(int), (indices.max(0) + margins).astype(int)
            parts += [image.crop(box) for box in (np.s_[:, :front, :], np.s_[:, :, left:])]
    yield "CT with the spine cut away", parts


def necks(data, model):
    """They have no labels, but C2 and the first rib give two counts, which must agree."""
    paths = sorted(data.glob("head_neck_ct/targets/*_image.*"))
    results = [result for path in paths if (result := attempt(spine.identify, path, model=model))]
    long = [result for result in results if "T2" in result.centres]
    agreeing = sum({"C2", "first rib"} <= set(each.trust.anchors) and not each.trust.warnings for each in long)
    print_header("Necks", "Counted from C2", "Of those that reach T2, the first rib confirms it")
    print_row(len(paths), sum("C2" in each.trust.anchors for each in results), f"{agreeing} of {len(long)}")


def main(data, folder=None):
    model, groups = spine.load_model(folder), defaultdict(lambda: defaultdict(Tally))
    print_header("Patient", "Levels", "Identified", "Lowest confidence", "Anchors")
    for group, name, image, centres, labels in patients(data):
        truth = {level: np.array(centre, float) for level, centre in centres.items()}
        result = measure(image.upright(), truth, labels, model, groups[group])
        scores, rows = score(result, truth), result.summary["vertebrae"] if result else []
        print_row(
            name,
            f"{next(iter(truth))} to {list(truth)[-1]}",
            f"{len(scores.distances)} of {scores.vertebrae}",
            min((row["confidence"] for row in rows), default="refused"),
            ", ".join(result.trust.anchors) if result else "",
        )
    for group, tallies in groups.items():
        print_header(group, "Runs", "Identified", "Mean distance (mm)", "Dice", "Wrong among the confident")
        for title, tally in tallies.items():
            scores = tally.scores.summary()
            identified = "{identified} of {vertebrae}".format(**scores)
            distance = scores["mean_distance_mm"] if group == "VerSe" else ""
            wrong = f"{tally.sure_and_wrong} of {tally.sure}"
            print_row(title, tally.runs, identified, distance, scores["mean_dice"] or "", wrong)
    necks(data, model)
    print_header("Input", "Refused")
    for title, images in refusals(data, model):
        print_row(title, f"{sum(not attempt(spine.identify, each, model=model) for each in images)} of {len(images)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
