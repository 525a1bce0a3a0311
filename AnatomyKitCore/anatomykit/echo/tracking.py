"""Following anchors through a cine (Landgren et al. 2013): by resemblance, short steps and a prior on their motion."""

from collections.abc import Mapping

import numpy as np
import scipy
from scipy import ndimage

from anatomykit.echo.window import sample
from anatomykit.graph.shortest_path import between_nodes, shortest_paths

PATCH = 13  # half sides, in window pixels of about 0.5 mm
SEARCH = 14
PRIOR_COST = 0.25  # at the edge of the search, against a correlation from -1 to 1
STEP_COST = 0.006
REACH = 5


def track(pictures: np.ndarray, pins: Mapping[int, np.ndarray], prior: np.ndarray) -> np.ndarray:
    """Points (frames, n, 2) that pass through the `pins` and otherwise move about as `prior` does.

    Every frame is compared with a pinned frame itself, never with its neighbour, so errors do not add up.
    Between two pins, their tracks are blended.
    """
    pinned = sorted(pins)
    tracked = np.zeros_like(prior)
    for number, frame in enumerate(pinned):
        weights = np.interp(np.arange(len(prior)), pinned, np.arange(len(pinned)) == number)
        first, last = np.flatnonzero(weights)[[0, -1]]
        span = slice(first, last + 1)
        expected = prior[span] - prior[frame] + pins[frame]
        tracked[span] += weights[span, None, None] * _follow(pictures[span], expected, frame - first)
    return tracked


def _follow(pictures: np.ndarray, expected: np.ndarray, pinned: int) -> np.ndarray:
    offsets = _square(SEARCH)
    costs = np.stack([-_resemblance(pictures, points, pinned) for points in expected.swapaxes(0, 1)])
    costs += PRIOR_COST * np.square(offsets / SEARCH).sum(2)
    costs[:, pinned] = 1e3 * np.square(offsets).sum(2)
    moves = between_nodes(costs, shortest_paths(costs, STEP_COST, REACH)) - SEARCH
    return expected + moves.swapaxes(0, 1)[..., ::-1]


def _resemblance(pictures: np.ndarray, points: np.ndarray, pinned: int) -> np.ndarray:
    """Normalised correlation with the pinned frame's patch, at each offset from each frame's point."""
    around = np.stack(
        [sample(each[None], (at + _square(SEARCH + PATCH))[None])[0] for each, at in zip(pictures, points)]
    )
    around = ndimage.gaussian_filter(np.sqrt(around), (0, 1, 1))
    weight = np.exp(-np.square(_square(PATCH) / PATCH).sum(2)).astype(np.float32)
    weight /= weight.sum()
    patch = around[pinned, SEARCH:-SEARCH, SEARCH:-SEARCH]
    patch = patch - (weight * patch).sum()

    def sums(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        return scipy.signal.fftconvolve(values, kernel[None, ::-1, ::-1], "valid", axes=(1, 2))

    variance = (sums(around**2, weight) - sums(around, weight) ** 2).clip(0)
    return sums(around, weight * patch) / np.sqrt(variance * (weight * patch**2).sum() + 1e-3)


def _square(half: int) -> np.ndarray:
    return np.stack(np.meshgrid(*[np.arange(-half, half + 1)] * 2), -1)
