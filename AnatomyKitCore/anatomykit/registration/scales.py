"""The voxel sizes of dense registration. They follow from the scan's voxels and the region's size alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anatomykit.image.grid import Grid
from anatomykit.image.volume import Volume
from anatomykit.registration.descriptors import Pyramid, describe, halved

FEWEST_VOXELS, MOST_VOXELS = 200_000, 700_000
COARSEST_VOXELS = 50_000


@dataclass(frozen=True)
class Scales:
    """In millimetres: images are sampled at `detail` and described at `spacing`, which doubles at each level."""

    detail: float
    spacing: float
    levels: int

    @classmethod
    def choose(cls, region_mm3: float, voxel_mm3: float) -> Scales:
        native = region_mm3 / voxel_mm3
        count = min(native, float(np.clip(native / 8, FEWEST_VOXELS, MOST_VOXELS)))
        spacing = (region_mm3 / count) ** (1 / 3)
        levels = max(2, 1 + int(np.ceil(np.log(count / COARSEST_VOXELS) / np.log(8))))
        return cls(max(spacing / 2, voxel_mm3 ** (1 / 3)), spacing, levels)

    def grid(self, points: np.ndarray) -> Grid:
        """The finest level's grid around the points."""
        least = 2**self.levels * self.spacing * np.array([[-1.0], [1.0]])  # room for a gradient at every level
        centre = (points.min(0) + points.max(0)) / 2
        return Grid.covering(np.vstack([points, centre + least]), self.spacing, multiple=2)

    def describe(self, scan: Volume, grid: Grid) -> Pyramid:
        return self.pyramid(describe(scan, grid, self.detail))

    def pyramid(self, finest: Volume) -> Pyramid:
        levels = [finest]
        while len(levels) < self.levels:
            levels.append(levels[-1].on(halved(levels[-1].grid)))
        return levels


def shared_region(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two opposite corners of where the bounding boxes of two point sets meet; one point if they do not."""
    low = np.maximum(first.min(0), second.min(0))
    return np.array([low, np.maximum(low, np.minimum(first.max(0), second.max(0)))])
