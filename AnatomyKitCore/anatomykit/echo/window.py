"""The square of a frame in which all work is done: square pixels, apex up, septum on the left."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import PIL.Image
from scipy import ndimage

SIZE = 256
MIDDLE = (SIZE - 1) / 2


@dataclass(frozen=True, eq=False)
class Window:
    """`centre` is (column, row) in the frame; `step` is the frame's pixels per window pixel, negative if flipped."""

    centre: np.ndarray
    step: np.ndarray

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return self.centre + (points - MIDDLE) * self.step

    def from_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.step + MIDDLE

    def zoomed(self, centre: np.ndarray, side: float) -> Window:
        """A square given in this window's pixels."""
        return Window(self.to_frame(centre), self.step * side / SIZE)

    def picture(self, frame: np.ndarray) -> np.ndarray:
        """Of a uint8 frame; black beyond its edges."""
        left, top = self.to_frame(np.array([-0.5, -0.5])) + 0.5
        matrix = (self.step[0], 0, left, 0, self.step[1], top)
        affine, bilinear = PIL.Image.Transform.AFFINE, PIL.Image.Resampling.BILINEAR
        return np.asarray(PIL.Image.fromarray(frame).transform((SIZE, SIZE), affine, matrix, bilinear))


def sample(maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each frame's map (frames, n, n), which covers the window at any resolution, at its points (frames, ..., 2)."""
    count, side, _ = maps.shape
    x, y = np.moveaxis(np.clip((points + 0.5) * side / SIZE - 0.5, 0, side - 1), -1, 0)
    rows = y + side * np.arange(count).reshape(-1, *[1] * (y.ndim - 1))
    return ndimage.map_coordinates(maps.reshape(-1, side), [rows, x], np.float32, order=1, mode="nearest")
