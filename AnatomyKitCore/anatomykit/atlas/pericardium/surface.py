"""The sac as a closed surface: a radius along each of a fixed set of rays from its centre."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import ConvexHull, KDTree

from anatomykit.image import Grid, Image
from anatomykit.image.volume import Volume, points_of

RAYS = 4000
FINE_RAYS = 16000  # where the scan is sampled, so that the rays' averages miss no voxel
TRACING_STEP_MM = 1.0
DISTANCE_SPACING_MM = 1.5
SLAB_SLICES = 32
MAP_ROWS = 120


@functools.cache
def directions(count: int = RAYS) -> np.ndarray:
    """Unit vectors (count, 3), evenly spread on a golden spiral."""
    height = 1 - (2 * np.arange(count) + 1) / count
    turn, ring = np.pi * (3 - np.sqrt(5)) * np.arange(count), np.sqrt(1 - height**2)
    return np.stack([ring * np.cos(turn), ring * np.sin(turn), height], 1)


@functools.cache
def triangles() -> np.ndarray:
    return ConvexHull(directions()).simplices


@functools.cache
def neighbours() -> np.ndarray:
    """Each pair (n, 2) of neighbouring rays, once."""
    sides = triangles()[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    return np.unique(np.sort(sides), axis=0)


def averaging(targets: np.ndarray, sources: np.ndarray, sigma: float) -> sparse.csr_array:
    """Gaussian means (target, source) between directions. `sigma` is in steps between neighbouring rays."""
    angle = sigma * np.sqrt(4 * np.pi / RAYS)
    count = int(np.ceil(1.6 * len(sources) * angle**2)) + 4
    distance, nearest = KDTree(sources).query(targets, count)
    weights = np.exp(-0.5 * np.square(distance / angle)).astype(np.float32)
    weights /= weights.sum(1, keepdims=True)
    starts = count * np.arange(len(targets) + 1)
    return sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (len(targets), len(sources)))


@functools.cache
def between(targets: int, sources: int, sigma: float) -> sparse.csr_array:
    return averaging(directions(targets), directions(sources), sigma)


def smoothed(values: np.ndarray, sigma: float) -> np.ndarray:
    """Values (ray, ...) averaged along the surface."""
    return between(RAYS, RAYS, sigma) @ values


@dataclass(frozen=True, eq=False)
class Surface:
    centre: np.ndarray
    radii: np.ndarray

    @classmethod
    def traced(cls, field: Volume, centre: np.ndarray) -> Surface:
        """Where a field, which is negative inside, last crosses zero. Rays also end a little beyond its grid."""
        reach = np.linalg.norm(field.grid.corners - centre, axis=1).max()
        steps = np.arange(0, reach + 12 * TRACING_STEP_MM, TRACING_STEP_MM)
        points = centre + steps[:, None] * directions()[:, None]
        values = field.at_points(points.reshape(-1, 3)).reshape(RAYS, -1)
        left = ~field.grid.contains(points)
        values[:, 8:][left[:, :-8]], values[:, 0] = 1, -1
        last = len(steps) - 1 - (values[:, ::-1] < 0).argmax(1)
        inner, outer = values[range(RAYS), last], values[range(RAYS), last + 1]
        return cls(centre, steps[last] + TRACING_STEP_MM * inner / (inner - outer))

    @property
    def points(self) -> np.ndarray:
        return self.centre + self.radii[:, None] * directions()

    @functools.cached_property
    def slant(self) -> np.ndarray:
        """Millimetres along each ray for one along the surface's normal."""
        corners = self.points[triangles()]
        areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        areas *= np.sign((areas * (corners[:, 0] - self.centre)).sum(1, keepdims=True))
        normals = np.zeros((RAYS, 3))
        np.add.at(normals, triangles(), areas[:, None])
        normals = smoothed(normals, 1.0)
        return 1 / ((normals * directions()).sum(1) / np.linalg.norm(normals, axis=1)).clip(min=0.5)

    def moved(self, offsets: np.ndarray) -> Surface:
        """Outwards, by millimetres along the normal."""
        return replace(self, radii=(self.radii + offsets * self.slant).clip(min=1))

    def layers(self, offsets: np.ndarray) -> np.ndarray:
        """Points (3, fine ray, offset) on surfaces parallel to this one."""
        radii, slant = (between(FINE_RAYS, RAYS, 0.6) @ np.stack([self.radii, self.slant], 1)).T
        along = (radii[:, None] + slant[:, None] * offsets).astype(np.float32)
        rays = directions(FINE_RAYS).T.astype(np.float32)
        return np.ascontiguousarray(self.centre.astype(np.float32)[:, None, None] + rays[..., None] * along)

    def mask_on(self, grid: Grid) -> Image:
        """The voxels inside, on the part of `grid` that holds them."""
        part = grid.crop(grid.box_around(self.points, DISTANCE_SPACING_MM))
        mask = np.zeros(part.shape, bool)
        if part.size:
            beyond = self._beyond(part.coarsened(DISTANCE_SPACING_MM))
            for start in range(0, len(mask), SLAB_SLICES):
                slab = (slice(start, start + SLAB_SLICES), slice(None), slice(None))
                mask[slab] = (beyond.on(part.crop(slab)).data[0] < 0).numpy()
        return Image(mask, part)

    def _beyond(self, grid: Grid) -> Volume:
        """How far each voxel lies beyond the surface along its ray, looked up in a map by latitude and longitude."""
        x, y, z = points_of(grid.moved(np.eye(4) - np.pad(self.centre[:, None], [(0, 1), (3, 0)])), torch.device("cpu"))
        ring = torch.hypot(x, y)
        places = torch.stack([torch.atan2(y, x) / np.pi, torch.atan2(z, ring) * (2 / np.pi)], -1)
        table = torch.from_numpy(_to_map() @ self.radii).float().view(1, 1, MAP_ROWS, -1)
        radii = torch.nn.functional.grid_sample(table, places.view(1, 1, -1, 2), align_corners=True)
        return Volume((torch.hypot(ring, z) - radii.view(grid.shape))[None], grid)


@functools.cache
def _to_map() -> sparse.csr_array:
    longitude, latitude = np.meshgrid(
        np.linspace(-np.pi, np.pi, 2 * MAP_ROWS), np.linspace(-1, 1, MAP_ROWS) * np.pi / 2
    )
    ring = np.cos(latitude)
    targets = np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)], -1)
    return averaging(targets.reshape(-1, 3), directions(), 0.5)
