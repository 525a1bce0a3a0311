"""The line down the spine, and the straightened frame around it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

DOWN, LEFT = np.array([0.0, 0.0, -1.0]), np.array([1.0, 0.0, 0.0])
SMOOTHING_MM, TURNING_MM = 10.0, 20.0
TILT = 0.75  # cross-sections that followed a lordosis fully would cross each other within the spinous processes


@dataclass(frozen=True, eq=False)
class Curve:
    """`points` (n, 3) lie 1 mm apart from the head down. `axes` (n, 3, 3) are their down, back and left directions.

    A *place* is (along, back, left) in millimetres.
    """

    points: np.ndarray
    axes: np.ndarray

    @classmethod
    def through(cls, points: np.ndarray, above: float = 60.0, below: float = 60.0) -> Curve:
        """A smooth line near `points` (n, 3), continued by so many millimetres at its ends."""
        line = _evenly(points)
        reach = min(30, len(line) - 1)
        top, bottom = (
            _unit(run + DOWN * (0.5 * reach + 1)) for run in (line[reach] - line[0], line[-1] - line[~reach])
        )
        line = _evenly(np.vstack([line[0] - top * (above + 20), line, line[-1] + bottom * (below + 20)]))
        line = _evenly(ndimage.gaussian_filter1d(line, SMOOTHING_MM, 0, mode="nearest")[20:-20])
        tangent = ndimage.gaussian_filter1d(np.gradient(line, axis=0), TURNING_MM, 0, mode="nearest")
        down = _unit(TILT * _unit(tangent) + (1 - TILT) * DOWN)
        left = _unit(LEFT - down * down[:, :1])
        return cls(line, np.stack([down, np.cross(left, down), left], 1))

    @property
    def length(self) -> int:
        return len(self.points) - 1

    def frames(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points (..., 3) and axes (..., 3, 3) at these distances, straight on past the ends."""
        below = np.clip(np.floor(along), 0, self.length - 1).astype(int)
        share = (along - below)[..., None]
        points = self.points[below] + share * (self.points[below + 1] - self.points[below])
        return points, self.axes[below] + share.clip(0, 1)[..., None] * (self.axes[below + 1] - self.axes[below])

    def to_world(self, places: np.ndarray) -> np.ndarray:
        points, axes = self.frames(places[..., 0])
        return points + places[..., 1:2] * axes[..., 1, :] + places[..., 2:] * axes[..., 2, :]

    def to_places(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_world`, from the nearest part of the line."""
        sparse = self.points[::8]
        along = 8.0 * (np.square(sparse).sum(1) - 2 * points @ sparse.T).argmin(-1)
        for _ in range(8):
            origins, axes = self.frames(along)
            places = np.einsum("...ij,...j->...i", axes, points - origins)
            along = along + 0.9 * places[..., 0]
        places[..., 0] = along
        return places


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _evenly(points: np.ndarray) -> np.ndarray:
    distances = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    return np.stack([np.interp(np.arange(distances[-1] + 1e-6), distances, column) for column in points.T], 1)
