"""The point distribution model (Cootes, Taylor, Cooper and Graham 1995)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anatomykit.shape.procrustes import Similarity, align_shapes

LIMIT_SD = 3.0
ROUNDS = 3


@dataclass(frozen=True)
class ShapeFit:
    """A shape of the model: its `points` (n, d), their `pose`, and each mode's score in standard deviations."""

    points: np.ndarray
    pose: Similarity
    scores: np.ndarray


@dataclass(frozen=True)
class PointModel:
    """Shapes are `mean` (n, d) plus a sum of `modes` (k, n, d), each one standard deviation long."""

    mean: np.ndarray
    modes: np.ndarray

    @classmethod
    def train(cls, shapes: np.ndarray, explained: float = 0.99) -> PointModel:
        """From shapes (count, n, d) in any pose, keeping the modes that hold the share `explained` of the variance."""
        aligned = align_shapes(shapes)
        mean = aligned.mean(0)
        _, spread, axes = np.linalg.svd((aligned - mean).reshape(len(shapes), -1), full_matrices=False)
        variance = np.square(spread) / max(len(shapes) - 1, 1)
        count = int(np.searchsorted(np.cumsum(variance), explained * variance.sum())) + 1
        return cls(mean, (np.sqrt(variance)[:count, None] * axes[:count]).reshape(-1, *mean.shape))

    def shape(self, scores: np.ndarray) -> np.ndarray:
        return self.mean + np.tensordot(scores, self.modes, 1)

    def project(self, points: np.ndarray, weights: np.ndarray | None = None, noise: float = 1e-4) -> ShapeFit:
        """The likeliest shape given `points` (n, d), with every score within three standard deviations.

        A point of weight 1 is off by about `noise`, in units of the shape's radius. One of weight 0 is unseen, may
        be NaN, and is filled in by the model.
        """
        weights = np.ones(len(points)) if weights is None else weights
        points = np.where(weights[:, None] > 0, points, 0.0)
        modes = self.modes.reshape(len(self.modes), -1)
        weighted = modes * np.repeat(weights, points.shape[1])
        solver = np.linalg.solve(weighted @ modes.T + noise**2 * np.eye(len(modes)), weighted)
        shape = self.mean
        for _ in range(ROUNDS):
            pose = Similarity.fit(shape, points, weights)
            scores = np.clip(solver @ (pose.undo(points) - self.mean).ravel(), -LIMIT_SD, LIMIT_SD)
            shape = self.shape(scores)
        return ShapeFit(pose(shape), pose, scores)
