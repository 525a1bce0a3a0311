"""A mask's stray pieces, its holes, and where the scan's edge cuts it."""

import numpy as np

from anatomykit.image.grid import Box, Grid

STRAY_SHARE = 0.1  # of the largest piece


def stray_pieces(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """The voxels and the number of the small pieces that touch no other, not even at a corner."""
    from scipy import ndimage

    pieces, count = ndimage.label(mask, np.ones((3, 3, 3)))
    if count < 2:
        return np.zeros_like(mask), 0
    sizes = np.bincount(pieces[mask])
    stray = (sizes < STRAY_SHARE * sizes.max()) & (sizes > 0)
    return stray[pieces], int(stray.sum())


def holes(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """The voxels and the number of the cavities that the mask encloses."""
    from scipy import ndimage

    pieces, count = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return pieces[1:-1, 1:-1, 1:-1] > 1, count - 1  # the first piece holds the padding


def counts_on_faces(mask: np.ndarray, box: Box, grid: Grid) -> list[tuple[int, int]]:
    """For each face of `grid` that the mask's `box` reaches: its axis, and how many of the mask's voxels lie on it."""
    return [
        (axis, int(np.count_nonzero(np.moveaxis(mask, axis, 0)[end])))
        for axis, (side, n) in enumerate(zip(box, grid.shape))
        for end, touches in ((0, side.start == 0), (-1, side.stop == n))
        if touches
    ]
