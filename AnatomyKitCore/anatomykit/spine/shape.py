"""The spine's shape: a point distribution model of the centres from C1 to S1."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from anatomykit.shape import PointModel, complete_chains
from anatomykit.spine.levels import USUAL, usual_index

NOISE_MM = 2.5
FEWEST_POINTS = 4


@dataclass(frozen=True, eq=False)
class SpineShape:
    """`gaps` are the usual millimetres from each level of `USUAL` to the next."""

    model: PointModel
    gaps: np.ndarray

    @classmethod
    def train(cls, spines: Iterable[Mapping[str, ArrayLike]]) -> SpineShape:
        """From centres by name. Each spine may show any part, but together they must show all."""
        chains = []
        for spine in spines:
            for run in usual_runs(list(spine)):
                chains.append(np.full((len(USUAL), 3), np.nan))
                chains[-1][[USUAL.index(name) for name in run]] = [spine[name] for name in run]
        whole = complete_chains(np.array(chains))
        gaps = np.nanmedian(np.linalg.norm(np.diff(chains, axis=1), axis=2), 0)
        return cls(PointModel.train(whole, explained=0.998), gaps)

    def gap_below(self, name: str) -> float:
        return float(self.gaps[min(usual_index(name), len(self.gaps) - 1)])

    def misfit(self, centres: Mapping[str, np.ndarray]) -> float:
        """How unlike a spine these named centres lie: squared standard deviations for each coordinate."""
        total, count = 0.0, 0
        for run in usual_runs(list(centres)):
            if len(run) >= FEWEST_POINTS:
                fitted, scores = self._fit({name: centres[name] for name in run})
                total += sum(np.square((fitted[name] - centres[name]) / NOISE_MM).sum() for name in run)
                total += np.square(scores).sum()
                count += 3 * len(run)
        return total / max(count, 1)

    def fill(self, names: Sequence[str], centres: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A centre for each of the consecutive `names`. Missing ones, never the ends, follow the fitted shape."""
        seen = [name in centres for name in names]
        along = np.cumsum([0, *map(self.gap_below, names[:-1])])
        expected = np.zeros((len(names), 3))
        if not all(seen) and sum(seen) >= FEWEST_POINTS and usual_runs(names) == [list(names)]:
            fitted = self._fit(centres)[0]
            expected = np.array([fitted[name] for name in names])
        misses = np.array([centres[name] for name in names if name in centres]) - expected[seen]
        return dict(zip(names, expected + np.transpose([np.interp(along, along[seen], each) for each in misses.T])))

    def _fit(self, centres: Mapping[str, np.ndarray]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        points = np.array([centres.get(name, np.zeros(3)) for name in USUAL])
        radius = self.gaps.sum() / np.linalg.norm(np.diff(self.model.mean, axis=0), axis=1).sum()
        fit = self.model.project(points, np.array([name in centres for name in USUAL], float), NOISE_MM / radius)
        return dict(zip(USUAL, fit.points)), fit.scores


def usual_runs(names: Sequence[str]) -> list[list[str]]:
    """The stretches of two or more that follow each other as usual: broken at extra, absent and unseen levels."""
    runs: list[list[str]] = []
    for upper, lower in pairwise(names):
        if upper in USUAL and lower in USUAL and USUAL.index(lower) == USUAL.index(upper) + 1:
            if not runs or runs[-1][-1] != upper:
                runs.append([upper])
            runs[-1].append(lower)
    return runs
