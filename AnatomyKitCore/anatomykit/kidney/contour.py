"""Kidney outlines as rings of (row, column) landmarks that correspond from kidney to kidney.

A ring starts at the upper pole and runs down the lateral border, so a right kidney's is a mirrored left one's.
"""

import numpy as np
from scipy import ndimage

LANDMARKS = 48
UPRIGHT_BIAS = 0.3  # of the variance across: a round kidney has no axis of its own


def mirrored(points: np.ndarray, side: str) -> np.ndarray:
    """A right kidney's points as a left one's, and back."""
    return points * [1, -1] if side == "right" else points


def signed_area(ring: np.ndarray) -> float:
    following = np.roll(ring, -1, 0)
    return float(ring[:, 0] @ following[:, 1] - ring[:, 1] @ following[:, 0]) / 2


def size(ring: np.ndarray) -> float:
    """The unit in which everything near a kidney is laid out: about its length, but steadier, as it follows area."""
    return 1.5 * float(np.sqrt(abs(signed_area(ring))))


def length(ring: np.ndarray) -> float:
    return float(np.linalg.norm(ring[:, None] - ring, axis=-1).max())


def normals(ring: np.ndarray) -> np.ndarray:
    """Outward unit vectors."""
    tangents = np.roll(ring, -1, 0) - np.roll(ring, 1, 0)
    outward = tangents[:, ::-1] * [1, -1] * np.sign(signed_area(ring))
    return outward / np.maximum(np.linalg.norm(outward, axis=1, keepdims=True), 1e-9)


def evenly(path: np.ndarray, count: int) -> np.ndarray:
    """`count` points at equal steps along a path, from its start to one step short of its end."""
    travelled = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    steps = np.linspace(0, travelled[-1], count, endpoint=False)
    return np.column_stack([np.interp(steps, travelled, axis) for axis in path.T])


def closed(ring: np.ndarray) -> np.ndarray:
    return np.vstack([ring, ring[:1]])


def landmarks(polygon: np.ndarray, side: str) -> np.ndarray:
    """The ring of a closed polygon: half of the landmarks on each border, between the ends of the long axis."""
    dense = evenly(closed(mirrored(polygon, side)), 8 * LANDMARKS)
    dense = dense if signed_area(dense) > 0 else dense[::-1]
    centred = dense - dense.mean(0)
    spread = centred.T @ centred
    axis = np.linalg.eigh(spread + np.diag([UPRIGHT_BIAS * spread[1, 1], 0]))[1][:, 1]
    along = centred @ axis * (1 if axis[0] >= 0 else -1) / np.linalg.norm(centred, axis=1)
    top, bottom = int(along.argmin()), int(along.argmax())
    ring, turn = closed(np.roll(dense, -top, 0)), (bottom - top) % len(dense)
    return mirrored(np.vstack([evenly(ring[: turn + 1], LANDMARKS // 2), evenly(ring[turn:], LANDMARKS // 2)]), side)


def borders(mask: np.ndarray) -> list[np.ndarray]:
    """The smoothed borders of a mask's regions and holes, the largest first.

    Traced here, as Slicer measures edits in its own process, where no contouring library may be installed.
    """
    padded = np.pad(mask, 1)
    edges: dict[tuple[int, int], list[tuple[int, int]]] = {}
    corners = ((0, 0), (1, 0), (1, 1), (0, 1))
    for start, end, outward in zip(corners, corners[1:] + corners[:1], ((0, 1), (-1, 0), (0, -1), (1, 0))):
        for row, column in np.argwhere(padded & ~np.roll(padded, outward, (0, 1))).tolist():
            edges.setdefault((row + start[0], column + start[1]), []).append((row + end[0], column + end[1]))
    lines = []
    for first in edges:
        line = [first]
        while edges[line[-1]]:
            line.append(edges[line[-1]].pop())
        if len(line) > 1:
            sigma = np.clip(len(line) / 80, 0.7, 4)
            lines.append(ndimage.gaussian_filter1d(np.array(line[1:]) - 1.5, sigma, axis=0, mode="wrap"))
    return sorted(lines, key=lambda line: -abs(signed_area(line)))


def ring_of(mask: np.ndarray, side: str) -> np.ndarray:
    """The ring around a drawn kidney. One in several pieces, as when a scar was left out, is bridged."""
    pieces, _ = ndimage.label(mask)
    areas = np.bincount(pieces[mask])
    large = np.flatnonzero(areas > 0.1 * areas.max())
    if len(large) == 1:
        return landmarks(borders(pieces == large[0])[0], side)
    from scipy.spatial import ConvexHull

    points = np.vstack(borders(np.isin(pieces, large)))
    return landmarks(points[ConvexHull(points).vertices], side)


def sample(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Bilinear values at points (..., 2)."""
    return ndimage.map_coordinates(pixels, np.moveaxis(points, -1, 0), np.float32, order=1, mode="nearest")


def binned(pixels: np.ndarray, factor: int) -> np.ndarray:
    """The means of square blocks, whose centres lie at `factor * index + (factor - 1) / 2`."""
    rows, columns = (side // factor for side in pixels.shape)
    return pixels[: rows * factor, : columns * factor].reshape(rows, factor, columns, factor).mean((1, 3))
