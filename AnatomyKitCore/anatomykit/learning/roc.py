"""How well scores detect things, counting those that were never proposed as missed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

NEVER_PROPOSED = -np.inf


@dataclass(frozen=True)
class Roc:
    """The best score given to each true object, or `NEVER_PROPOSED`, and the score of each false proposal."""

    true: np.ndarray
    false: np.ndarray

    @property
    def auc(self) -> float:
        ranked = np.sort(self.false)
        beaten = np.searchsorted(ranked, self.true, "left") + np.searchsorted(ranked, self.true, "right")
        return float(beaten.mean() / 2 / len(ranked))

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The false-positive rate and the sensitivity at falling thresholds."""
        scores = np.concatenate([self.true[self.true > NEVER_PROPOSED], self.false, [np.inf]])
        thresholds = np.unique(scores)[::-1]
        false, true = (1 - np.searchsorted(np.sort(part), thresholds) / len(part) for part in (self.false, self.true))
        return false, true

    def sensitivity(self, threshold: float) -> float:
        return float(np.mean(self.true >= threshold))

    def misclassified_at(self, sensitivity: float) -> float | None:
        """The share of all objects and false proposals, or None if too few objects were proposed to get there."""
        threshold = np.sort(self.true)[::-1][int(np.ceil(sensitivity * len(self.true) - 1e-9)) - 1]
        if threshold == NEVER_PROPOSED:
            return None
        wrong = np.count_nonzero(self.true < threshold) + np.count_nonzero(self.false >= threshold)
        return float(wrong / (len(self.true) + len(self.false)))

    def threshold_allowing(self, false_count: float) -> float:
        """The lowest threshold that at most this many false proposals reach."""
        if int(false_count) >= len(self.false):
            return float(np.finfo(float).min)
        return float(np.nextafter(np.sort(self.false)[::-1][int(false_count)], np.inf))
