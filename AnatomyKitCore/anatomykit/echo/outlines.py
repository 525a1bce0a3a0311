"""Closed outlines, as points (x, y): to masks and back, and their widths for Simpson's method of discs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from anatomykit.image import polygons

DISCS = 20
RAYS = 120


def filled(outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return polygons.filled(outline[:, ::-1], shape)


def largest_piece(mask: np.ndarray) -> np.ndarray:
    pieces, _ = ndimage.label(mask)
    return pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()


def outline_of(mask: np.ndarray) -> np.ndarray:
    """The outer border of the largest piece, as seen from its centre. Holes, such as papillary muscles, are filled."""
    piece = largest_piece(mask)
    points = np.argwhere(piece)[:, ::-1]
    centre = points.mean(0)
    angles = np.arange(RAYS) * 2 * np.pi / RAYS
    rays = np.stack([np.cos(angles), np.sin(angles)], 1)
    radii = np.arange(0, np.linalg.norm(points - centre, axis=1).max() + 2, 0.25)
    along = centre + radii[:, None, None] * rays
    inside = ndimage.map_coordinates(piece.astype(np.float32), along.T[::-1], order=1, mode="grid-constant") > 0.5
    return centre + ((inside * radii).max(1)[:, None] + 0.125) * rays


@dataclass(frozen=True, eq=False)
class Discs:
    """A cavity cut across its long axis, which runs from the middle of the valve to the farthest point."""

    base: np.ndarray
    apex: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, outline: np.ndarray, base: np.ndarray) -> Discs:
        distances = np.linalg.norm(outline - base, axis=1)
        length = distances.max() + 1e-9
        tip = np.average(outline - base, 0, np.exp((distances / length - 1) * 100))  # steadier than the one point
        up = tip / (np.linalg.norm(tip) + 1e-9)
        turned = (outline - base) @ np.array([[up[1], up[0]], [-up[0], up[1]]])
        crossings = _crossings(turned, (np.arange(DISCS) + 0.5) / DISCS * length)
        widths = np.nan_to_num(np.fmax.reduce(crossings, 1) - np.fmin.reduce(crossings, 1))
        return cls(base, base + length * up, widths)

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.apex - self.base))

    @property
    def diameter(self) -> float:
        """The widest disc of the basal half."""
        return float(self.widths[: DISCS // 2].max())

    def volume(self, other: Discs | None = None, scale: float = 1.0) -> float:
        """Round discs, or elliptical ones with a second view, whose unit is `scale` of this one's."""
        other = other or self
        return float(np.pi / 4 * (self.widths @ other.widths) * scale * max(self.length, other.length * scale) / DISCS)


def _crossings(outline: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Where each edge crosses each level of y: x as (levels, edges), or NaN."""
    (x0, y0), (x1, y1) = outline.T, np.roll(outline, -1, 0).T
    crosses = (y0 <= levels[:, None]) != (y1 <= levels[:, None])
    return np.where(crosses, x0 + (levels[:, None] - y0) * (x1 - x0) / np.where(y1 == y0, 1, y1 - y0), np.nan)
