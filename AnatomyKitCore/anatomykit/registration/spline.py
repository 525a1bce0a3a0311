"""The regularised thin-plate spline, in two or three dimensions (Bookstein 1989)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

CHUNK = 4096


@dataclass(frozen=True)
class ThinPlateSpline:
    """A smooth map through point pairs. Its kernel is r^2 log r in 2D and -r in 3D."""

    centre: np.ndarray
    scale: float
    knots: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, source: np.ndarray, target: np.ndarray, smoothing: float = 0.0) -> ThinPlateSpline:
        """Map `source` (n, d) to `target` (n, d).

        `smoothing` has no unit, as the points are scaled to unit spread: 0 interpolates, and infinity is affine.
        """
        centre = source.mean(0)
        scale = float(np.sqrt(np.square(source - centre).sum(1).mean()))
        knots = (source - centre) / scale
        count, dimension = knots.shape
        system = np.zeros((count + dimension + 1,) * 2)
        system[:count] = _basis(knots, knots)
        system[count:, :count] = system[:count, count:].T
        system[np.diag_indices(count)] += smoothing + 1e-10
        system[count:, count:] -= 1e-12 * np.eye(dimension + 1)  # keeps coplanar knots solvable
        return cls(centre, scale, knots, np.linalg.solve(system, np.pad(target - source, ((0, dimension + 1), (0, 0)))))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Map points (..., d)."""
        flat = (points.reshape(-1, points.shape[-1]) - self.centre) / self.scale
        shifts = [_basis(flat[n : n + CHUNK], self.knots) @ self.coefficients for n in range(0, len(flat), CHUNK)]
        return points + np.concatenate(shifts).reshape(points.shape)


def _basis(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    squared = np.square(points).sum(1)[:, None] + np.square(knots).sum(1) - 2 * points @ knots.T
    np.maximum(squared, 1e-30, out=squared)
    kernel = squared * np.log(squared) / 2 if knots.shape[1] == 2 else -np.sqrt(squared)
    return np.hstack([kernel, np.ones((len(points), 1)), points])
