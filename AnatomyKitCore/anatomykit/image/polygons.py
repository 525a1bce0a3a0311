"""Closed polygons as masks."""

import numpy as np


def filled(ring: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres lie inside a ring of (row, column) points, by the even-odd rule."""
    mask = np.zeros(shape, bool)
    (top, left), (bottom, right) = np.clip([np.floor(ring.min(0)), np.ceil(ring.max(0)) + 1], 0, shape).astype(int)
    start, end = ring, np.roll(ring, -1, 0)
    rows = np.arange(top, bottom)[:, None]
    row, edge = np.nonzero((start[:, 0] <= rows) != (end[:, 0] <= rows))
    start, along = start[edge], end[edge] - start[edge]
    column = np.ceil(start[:, 1] + (row + top - start[:, 0]) * along[:, 1] / along[:, 0])
    crossings = np.zeros((bottom - top, right - left + 1), np.uint8)
    np.add.at(crossings, (row, np.clip(column - left, 0, right - left).astype(int)), 1)
    mask[top:bottom, left:right] = crossings.cumsum(1, np.uint8)[:, :-1] % 2
    return mask
