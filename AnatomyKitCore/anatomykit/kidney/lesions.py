"""Deciding which regions are uptake defects: by probability, or as a reviewer has marked them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anatomykit.kidney.evidence import Kidney, Region
from anatomykit.kidney.marks import pieces, union
from anatomykit.kidney.model import Classifier

Pixel = Sequence[int]


@dataclass(frozen=True, eq=False)
class Lesion:
    """A region and its `status`.

    The model calls a region "probable", "equivocal" or "unlikely"; a reviewer, "confirmed" or "rejected". One that
    became likely only through a corrected outline is "unmarked" until the reviewer accepts it.
    """

    side: str
    region: Region
    area_share: float
    probability: float
    status: str

    @property
    def marked(self) -> bool:
        return self.status in ("probable", "equivocal", "confirmed")

    @property
    def pixel(self) -> list[int]:
        """The one nearest to its middle."""
        points = np.argwhere(self.region.mask)
        return points[np.square(points - points.mean(0)).sum(1).argmin()].tolist()

    def summary(self, pixel_mm: np.ndarray | None) -> dict[str, Any]:
        return {
            "side": self.side,
            "pole": self.region.pole,
            "status": self.status,
            "probability": round(self.probability, 4),
            "area_percent": round(100 * self.area_share, 1),
            "area_mm2": None if pixel_mm is None else round(float(self.region.mask.sum() * pixel_mm.prod())),
            "uptake_loss_percent": round(100 * self.region.loss, 1),
            "lowest_z": round(self.region.lowest_z, 1),
        }


def classified(kidneys: dict[str, Kidney], classifier: Classifier) -> list[Lesion]:
    """Every candidate, the likeliest first."""
    lesions = [
        _lesion(side, kidney, region, classifier) for side, kidney in kidneys.items() for region in kidney.candidates
    ]
    return sorted(lesions, key=lambda lesion: -lesion.probability)


def marked_in(lesions: list[Lesion], shape: tuple[int, ...]) -> np.ndarray:
    return union((lesion.region.mask for lesion in lesions if lesion.marked), shape)


def reviewed(
    kidneys: dict[str, Kidney],
    classifier: Classifier,
    found: list[Lesion],
    defects: np.ndarray,
    confirmed: Sequence[Pixel],
) -> list[Lesion]:
    """The lesions that `defects` marks, then the candidates that it does not.

    One that the model `found`, and that was neither changed nor `confirmed`, keeps the model's status.
    """
    current, marked = classified(kidneys, classifier), []
    for piece in pieces(defects):
        side = max(kidneys, key=lambda side: np.count_nonzero(piece & kidneys[side].mask))
        for mask in _split_as(piece, found) or _split_as(piece, current) or [piece]:
            before, now = (_with_mask(mask, lesions) for lesions in (found, current))
            lesion = now or _lesion(side, kidneys[side], kidneys[side].drawn(mask & kidneys[side].mask), classifier)
            untouched = before and before.marked and not any(mask[tuple(pixel)] for pixel in confirmed)
            marked.append(replace(lesion, status=before.status if before and untouched else "confirmed"))
    erased = marked_in(found, defects.shape) & ~defects
    others = [
        replace(
            lesion,
            status="rejected"
            if erased[lesion.region.mask].mean() > 0.3
            else "unmarked"
            if lesion.marked
            else "unlikely",
        )
        for lesion in current
        if defects[lesion.region.mask].mean() < 0.3
    ]
    return sorted(marked, key=lambda lesion: -lesion.probability) + others


def _lesion(side: str, kidney: Kidney, region: Region, classifier: Classifier) -> Lesion:
    probability, point = classifier.probability(region.features), classifier.point
    status = (
        "probable" if probability >= point.certain else "equivocal" if probability >= point.threshold else "unlikely"
    )
    return Lesion(side, region, float(region.mask.sum() / kidney.mask.sum()), probability, status)


def _split_as(piece: np.ndarray, lesions: list[Lesion]) -> list[np.ndarray]:
    """The masks of the lesions that make up exactly this piece, if some do."""
    masks = [lesion.region.mask for lesion in lesions if piece[lesion.region.mask].all()]
    return masks if sum(map(np.count_nonzero, masks)) == np.count_nonzero(piece) else []


def _with_mask(mask: np.ndarray, lesions: list[Lesion]) -> Lesion | None:
    return next((lesion for lesion in lesions if np.array_equal(lesion.region.mask, mask)), None)
