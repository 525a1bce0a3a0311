"""Where voxels lie in the patient."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]
EVERYWHERE: Box = (slice(None),) * 3

FLIP_RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
REVERSE_AXES = np.eye(4)[[2, 1, 0, 3]]


def apply_affine(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Map points (..., d) by a homogeneous matrix (d + 1, d + 1)."""
    return np.asarray(points) @ matrix[:-1, :-1].T + matrix[:-1, -1]


def scale_and_shift(scale: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3] *= np.asarray(scale)
    matrix[:3, 3] = shift
    return matrix


def bounding_box(mask: np.ndarray) -> Box | None:
    """The smallest box around the non-zero voxels, or None if there are none."""
    axes = range(mask.ndim)
    used = [np.flatnonzero(mask.any(axis=tuple(a for a in axes if a != axis))) for axis in axes]
    return tuple(slice(int(u[0]), int(u[-1]) + 1) for u in used) if len(used[0]) else None


def label_boxes(labels: np.ndarray) -> dict[int, Box]:
    """The bounding box of each non-zero value, found from the ends of its runs along the rows."""
    ends = []
    for k, plane in enumerate(labels):
        edge = plane != 0
        edge[:, 1:-1] &= (plane[:, 1:-1] != plane[:, :-2]) | (plane[:, 1:-1] != plane[:, 2:])
        j, i = np.divmod(np.flatnonzero(edge), plane.shape[1])
        ends.append(np.array([plane[j, i], np.full(len(j), k), j, i], np.int32))
    table = np.hstack(ends)
    table = table[:, table[0].argsort(kind="stable")]
    starts = np.flatnonzero(np.diff(table[0], prepend=0))
    lows, highs = (extreme.reduceat(table, starts, axis=1).T.tolist() for extreme in (np.minimum, np.maximum))
    return {low[0]: tuple(slice(a, b + 1) for a, b in zip(low[1:], high[1:])) for low, high in zip(lows, highs)}


def widened(box: Box, voxels: int) -> Box:
    """It may reach past the array's far ends, which slicing ignores."""
    return tuple(slice(max(side.start - voxels, 0), side.stop + voxels) for side in box)


def enclosing(boxes: Sequence[Box]) -> Box | None:
    return tuple(slice(min(s.start for s in sides), max(s.stop for s in sides)) for sides in zip(*boxes)) or None


@dataclass(frozen=True, eq=False)
class Grid:
    """The voxel lattice of an array indexed [k, j, i], as Slicer and SimpleITK order it.

    `affine` takes an index *in that array order* to the voxel's centre in LPS millimetres. It may shear and reflect.
    """

    shape: tuple[int, ...]
    affine: np.ndarray

    @classmethod
    def from_ijk(cls, shape: tuple[int, ...], ijk_to_lps: np.ndarray) -> Grid:
        """From the array's shape and the matrix that files and Slicer use, which takes (i, j, k)."""
        return cls(tuple(map(int, shape)), np.asarray(ijk_to_lps, float) @ REVERSE_AXES)

    @classmethod
    def upright(cls, shape: tuple[int, ...], spacing: ArrayLike = 1.0, origin: ArrayLike = 0.0) -> Grid:
        """Array axes run superior, posterior, left. `spacing` is in array order, `origin` in LPS."""
        return cls(tuple(map(int, shape)), scale_and_shift(shift=origin) @ REVERSE_AXES @ scale_and_shift(spacing))

    @classmethod
    def covering(cls, points: np.ndarray, spacing: float, multiple: int = 1) -> Grid:
        """The upright grid centred on the points' bounding box, with each side a `multiple` of voxels."""
        low, high = points.min(0), points.max(0)
        size = multiple * np.maximum(np.ceil((high - low) / spacing / multiple - 1e-6), 1)
        return cls.upright(tuple(size[::-1]), spacing, (low + high) / 2 - (size - 1) / 2 * spacing)

    @property
    def ijk_to_lps(self) -> np.ndarray:
        return self.affine @ REVERSE_AXES

    @property
    def spacing(self) -> np.ndarray:
        """Millimetres between neighbours, in array order."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3])))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def extent(self) -> np.ndarray:
        """The field of view's sides in millimetres, in array order."""
        return self.spacing * self.shape

    @property
    def centre(self) -> np.ndarray:
        return self.to_world((np.array(self.shape) - 1) / 2)

    @property
    def corners(self) -> np.ndarray:
        """The eight outer corners of the field of view."""
        return self.to_world(list(itertools.product(*[(-0.5, n - 0.5) for n in self.shape])))

    def to_world(self, indices: ArrayLike) -> np.ndarray:
        return apply_affine(self.affine, indices)

    def to_index(self, points: ArrayLike) -> np.ndarray:
        return apply_affine(np.linalg.inv(self.affine), points)

    def points(self) -> np.ndarray:
        """Every voxel's centre, (*shape, 3)."""
        return self.to_world(np.moveaxis(np.indices(self.shape), 0, -1))

    def contains(self, points: ArrayLike) -> np.ndarray:
        indices = self.to_index(points)
        return ((indices >= -0.5) & (indices <= np.array(self.shape) - 0.5)).all(-1)

    def matches(self, other: Grid) -> bool:
        """The same voxels, up to the rounding that file formats cause."""
        tolerance = 0.01 * self.spacing.min()
        return self.shape == other.shape and bool(np.abs(self.corners - other.corners).max() < tolerance)

    def moved(self, matrix: np.ndarray) -> Grid:
        return Grid(self.shape, matrix @ self.affine)

    def crop(self, box: Box) -> Grid:
        """The grid of `array[box]`; steps may be negative."""
        ranges = [range(*part.indices(n)) for part, n in zip(box, self.shape)]
        step = scale_and_shift([r.step for r in ranges], [r.start for r in ranges])
        return Grid(tuple(map(len, ranges)), self.affine @ step)

    def box_around(self, points: np.ndarray, margin_mm: float = 0.0) -> Box:
        """The voxels within the points' bounding box and a margin; empty where that lies out of view."""
        indices, margin = self.to_index(points), margin_mm / self.spacing
        low = np.clip(np.ceil(indices.min(0) - margin - 1e-3), 0, self.shape).astype(int)
        high = np.clip(np.floor(indices.max(0) + margin + 1e-3) + 1, low, self.shape).astype(int)
        return tuple(slice(a, b) for a, b in zip(low.tolist(), high.tolist()))

    def resized(self, shape: ArrayLike) -> Grid:
        """The same field of view in another number of voxels."""
        size = np.maximum(np.asarray(shape), 1).astype(int)
        scale = np.array(self.shape) / size
        return Grid(tuple(size.tolist()), self.affine @ scale_and_shift(scale, (scale - 1) / 2))

    def coarsened(self, spacing: float) -> Grid:
        """The same field of view, with voxels enlarged to `spacing` along the axes where they are smaller."""
        return self.resized(np.minimum(np.round(self.extent / spacing), self.shape))

    def axes_like(self, other: Grid) -> tuple[tuple[int, ...], Box]:
        """The transposition and then the flips that point this grid's axes most nearly along `other`'s."""
        cosines = (other.affine[:3, :3] / other.spacing).T @ (self.affine[:3, :3] / self.spacing)
        order = max(itertools.permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
        return order, tuple(slice(None, None, 1 if cosine >= 0 else -1) for cosine in cosines[range(3), order])
