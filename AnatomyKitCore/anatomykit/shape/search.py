"""The active shape search: move each point to where the image wants it, then return to a plausible shape."""

from collections.abc import Callable, Iterable

import numpy as np

from anatomykit.shape.point_model import PointModel

Proposal = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]


def active_shape_search(model: PointModel, start: np.ndarray, steps: Iterable[Proposal], noise: float) -> np.ndarray:
    """The points (n, d) after all `steps`, which run from coarse to fine.

    A step takes the current points and gives better ones, with their weights or None. For `noise` and the weights,
    see `PointModel.project`.
    """
    points = start
    for propose in steps:
        points = model.project(*propose(points), noise).points
    return points
