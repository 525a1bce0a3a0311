"""Kidneys and defects as masks on a scan, to and from a segmentation on the input's grid."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from anatomykit.errors import InputError
from anatomykit.image import Image, Segmentation, Structure
from anatomykit.image.segmentation import ANATOMY, terminology_entry
from anatomykit.kidney.scan import SIDES, Scan

ORGAN = (ANATOMY, "SCT^64033007^Kidney")
ALTERED = ("SCT^49755003^Morphologically Altered Structure", "SCT^52988006^Lesion")
STRUCTURES = {
    "left": Structure(1, "Left kidney", (0.2, 0.75, 1.0), terminology_entry(*ORGAN, "SCT^7771000^Left")),
    "right": Structure(2, "Right kidney", (0.35, 0.9, 0.45), terminology_entry(*ORGAN, "SCT^24028007^Right")),
    "defect": Structure(3, "Uptake defect", (1.0, 0.3, 0.25), terminology_entry(*ALTERED)),
}
ROLE_WORDS = {"defect": "defect|lesion|scar", "left": r"left|\bl\b.*kidney", "right": r"right|\br\b.*kidney"}
UNNAMED = re.compile(r"(label|segment)[ _]?\d+", re.IGNORECASE)
SMALLEST_KIDNEY = 20  # pixels
TOUCHING = np.ones((3, 3))


@dataclass(frozen=True)
class Marks:
    """Each of `kidneys` is whole: it includes its `defects`."""

    kidneys: dict[str, np.ndarray]
    defects: np.ndarray

    @classmethod
    def read(cls, segmentation: Segmentation, scan: Scan) -> Marks:
        """Segments are known by name, or if unnamed by value. A defect is part of the kidney that it touches."""
        masks = {role: np.zeros(scan.pixels.shape, bool) for role in STRUCTURES}
        segmentation = _on_input(segmentation, scan)
        for structure in segmentation.structures:
            if role := _role(structure):
                masks[role] |= scan.from_input(Image(segmentation.mask(structure.label), segmentation.grid))
        kidneys = {side: masks[side] for side in SIDES if masks[side].any()}
        for piece in pieces(masks["defect"]):
            around = ndimage.binary_dilation(piece, TOUCHING)
            side = max(kidneys, key=lambda side: np.count_nonzero(around & kidneys[side]), default="")
            if not side or not (around & kidneys[side]).any():
                raise InputError(
                    segmentation.source, "a defect is marked outside the kidneys", "erase it, or outline its kidney"
                )
            kidneys[side] |= piece
        _check(kidneys, segmentation.source)
        return cls(kidneys, masks["defect"])

    @property
    def any_kidney(self) -> np.ndarray:
        return union(self.kidneys.values(), self.defects.shape)

    def segmentation(self, scan: Scan) -> Segmentation:
        masks = [*(self.kidneys.get(side, np.zeros_like(self.defects)) for side in SIDES), self.defects]
        on_input = (scan.to_input(mask).array for mask in masks)
        return Segmentation.from_masks(scan.frame.image.grid, STRUCTURES.values(), on_input)


def union(masks: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    return np.logical_or.reduce([np.zeros(shape, bool), *masks])


def pieces(mask: np.ndarray) -> list[np.ndarray]:
    numbers, count = ndimage.label(mask, TOUCHING)
    return [numbers == number for number in range(1, count + 1)]


def unknown_segments(segmentation: Segmentation) -> int:
    """How many have something drawn, and are neither a kidney nor a defect."""
    return sum(not _role(each) and each.label in segmentation.places for each in segmentation.structures)


def _role(structure: Structure) -> str | None:
    if UNNAMED.fullmatch(structure.name):
        return next((role for role, known in STRUCTURES.items() if known.label == structure.label), None)
    name = structure.name.lower().replace("_", " ")
    named = (role for role, words in ROLE_WORDS.items() if re.search(words, name))
    coded = (role for role, known in STRUCTURES.items() if known.terminology == structure.terminology)
    return next(named, None) or next(coded, None)


def _on_input(segmentation: Segmentation, scan: Scan) -> Segmentation:
    placed = segmentation.on(scan.frame.image.grid)
    if any(placed.volume_ml(label) < 0.5 * segmentation.volume_ml(label) for label in segmentation.places):
        raise InputError(segmentation.source, f"it does not lie on {scan.source}", "give the labels of this scan")
    return placed


def _check(kidneys: dict[str, np.ndarray], source: str) -> None:
    for side, mask in kidneys.items():
        if mask.sum() < SMALLEST_KIDNEY or min(np.ptp(np.argwhere(mask), axis=0)) < 2:
            raise InputError(source, f"the {side} kidney is only a few pixels", "draw all of it, or erase it")
    if len(kidneys) == 2:
        left, right = (np.argwhere(kidneys[side]) for side in SIDES)
        if (
            left[:, 1].mean() > right[:, 1].max()
            and abs(left[:, 0].mean() - right[:, 0].mean()) < np.ptp(left[:, 0]) / 2
        ):
            raise InputError(source, "the left kidney is marked on the patient's right", "check the view and the names")
