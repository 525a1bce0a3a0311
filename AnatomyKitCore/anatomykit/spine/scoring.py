"""A result against true centres and labels, by VerSe's rule."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from anatomykit.image import Image
from anatomykit.spine.analysis import SpineResult
from anatomykit.spine.levels import LABELS, SACRUM

WITHIN_MM = 20.0


@dataclass(frozen=True)
class Scores:
    """`distances` are of the identified vertebrae, and `dice` of all. Scores of several scans add up."""

    vertebrae: int = 0
    distances: tuple[float, ...] = ()
    dice: tuple[float, ...] = ()

    def __add__(self, other: Scores) -> Scores:
        return Scores(self.vertebrae + other.vertebrae, self.distances + other.distances, self.dice + other.dice)

    def summary(self) -> dict[str, Any]:
        return {
            "vertebrae": self.vertebrae,
            "identified": len(self.distances),
            "mean_distance_mm": round(float(np.mean(self.distances)), 1) if self.distances else None,
            "mean_dice": round(float(np.mean(self.dice)), 3) if self.dice else None,
        }


def score(result: SpineResult | None, centres: Mapping[str, np.ndarray], labels: Image | None = None) -> Scores:
    """A vertebra is identified if the point with its name lies within 20 mm, and nearer to it than to any other.

    The sacrum is not scored. A scan that was refused, and so has no `result`, scores nothing.
    """
    truth = {name: centre for name, centre in centres.items() if name != SACRUM}
    distances, dice = [], []
    for name in truth:
        if result and name in result.centres:
            apart = {other: float(np.linalg.norm(result.centres[name] - centre)) for other, centre in truth.items()}
            if apart[name] == min(apart.values()) < WITHIN_MM:
                distances.append(apart[name])
    if labels:
        drawn = result.segmentation.flattened().nearest_on(labels.grid).array if result else np.zeros_like(labels.array)
        either = (drawn != 0) | (labels.array != 0)
        for name in truth:
            found, true = drawn[either] == LABELS[name], labels.array[either] == LABELS[name]
            dice.append(float(2 * (found & true).sum() / max(found.sum() + true.sum(), 1)))
    return Scores(len(truth), tuple(distances), tuple(dice))
