"""Procrustes alignment: of one set of points to another (Umeyama 1991), and of many to their mean (Gower 1975)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

ROUNDS = 5


@dataclass(frozen=True)
class Similarity:
    """Scaling, rotation and shift. It never reflects."""

    scale: float
    rotation: np.ndarray
    shift: np.ndarray

    @classmethod
    def fit(cls, source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> Similarity:
        """The least-squares map of `source` (n, d) onto `target` (n, d)."""
        shares = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
        source_centre, target_centre = shares @ source, shares @ target
        centred = source - source_centre
        left, spread, right = np.linalg.svd((target - target_centre).T * shares @ centred)
        signs = np.ones(len(spread))
        signs[-1] = np.sign(np.linalg.det(left @ right))
        rotation = left * signs @ right
        scale = float(spread @ signs / (shares @ np.square(centred).sum(1)))
        return cls(scale, rotation, target_centre - scale * rotation @ source_centre)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.scale * points @ self.rotation.T + self.shift

    def undo(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) @ self.rotation / self.scale


def align_shapes(shapes: np.ndarray) -> np.ndarray:
    """Bring shapes (count, n, d) into one frame, in which their mean is centred and has a root-mean-square radius of 1.

    The frame keeps the shapes' average orientation.
    """
    aligned = np.array([_normalised(shape) for shape in shapes])
    mean = aligned.mean(0)
    if np.square(mean).sum(1).mean() < 0.25:  # turned every which way, so that their plain average has collapsed
        mean = aligned[0]
    for _ in range(ROUNDS):
        mean = _normalised(mean)
        aligned = np.array([Similarity.fit(mean, shape).undo(shape) for shape in aligned])
        mean = aligned.mean(0)
    return aligned


def _normalised(shape: np.ndarray) -> np.ndarray:
    centred = shape - shape.mean(0)
    return centred / np.sqrt(np.square(centred).sum(1).mean())
