"""Bringing intensities of any scale to about 0 to 1."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch

from anatomykit.errors import InputError
from anatomykit.image.grid import Grid
from anatomykit.image.image import Image
from anatomykit.image.volume import Volume, along_axes, resampling

AIR_HU, DENSE_BONE_HU = -1000.0, 1500.0
SOFT_TISSUE_HU = (-150.0, 250.0)
SAMPLES = 200_000
SLAB_VOXELS = 8_000_000


@dataclass(frozen=True)
class Window:
    """The intensities that matter in a scan: fixed for CT, and from its own histogram for anything else."""

    low: float
    high: float
    hounsfield: bool

    @classmethod
    def of(cls, image: Image) -> Window:
        values = _sample(image)
        if not len(values) or values.min() == values.max():
            raise InputError(image.source, "the image is blank", "give a scan that shows the anatomy")
        inner = values[values > values.min()]  # padding says nothing about the modality
        air = -3100 < values.min() < -900 and (inner < -10).mean() > 0.01
        if air or ((inner < -30).mean() > 0.02 and inner.min() > -3100 and np.median(inner) < 200):
            return cls(AIR_HU, DENSE_BONE_HU, True)
        return cls.from_histogram(values)

    @classmethod
    def from_histogram(cls, values: np.ndarray) -> Window:
        if values.min() < 0 <= values[values > values.min()].min():
            values = np.maximum(values, 0)  # negative padding
        low, ceiling = np.percentile(values[values > values.min()], [0.5, 99.5])
        low = values.min() if np.mean(values <= low) > 0.05 or low == ceiling else low
        tissue = values[values > low + 0.1 * (ceiling - low)]
        return cls(float(low), float(np.percentile(tissue, 98)), False)

    @property
    def display_range(self) -> tuple[float, float]:
        return (-250.0, 450.0) if self.hounsfield else (self.low, self.high)

    def within(self, part: Image) -> Window:
        """The window for a part of the scan, so that what else is in view does not matter."""
        values = _sample(part)
        return self if self.hounsfield or len(np.unique(values)) < 16 else self.from_histogram(values)

    def check_modality(self, other: Window, source: str, owner: str) -> None:
        """Refuse a scan whose window is `other`, if it is of another kind than this one, which is `owner`'s."""
        if self.hounsfield and not other.hounsfield:
            raise InputError(source, f"it is not CT in Hounsfield units, as {owner} is", "give a CT in those units")
        if other.hounsfield and not self.hounsfield:
            raise InputError(source, f"it is CT, and {owner} is not", "use atlases of the same modality")

    def normalise(self, data: torch.Tensor) -> torch.Tensor:
        """CT's soft tissue gets most of the range, while air and bone keep some contrast."""
        if self.hounsfield:
            return (
                data.clamp(*SOFT_TISSUE_HU).mul_(1 / 800).add_(data.clamp(self.low, self.high), alpha=1 / 4000) + 0.4375
            )
        return data.sub(self.low).div_(self.high - self.low).clamp_(0, 1.25)

    def reduce(self, image: Image, spacing: float, device: torch.device) -> Volume:
        """The scan in its own units, free of NaN and padding, averaged down to `spacing` where it is finer."""
        grid = image.grid.coarsened(spacing)
        matrices = resampling(image.grid, grid, device)
        assert matrices
        top = self.high + 2 * (self.high - self.low)
        bottom = self.low if self.hounsfield else self.low - 0.1 * (self.high - self.low)
        data = torch.zeros(1, *grid.shape, device=device)
        step = max(1, SLAB_VOXELS // math.prod(image.grid.shape[1:]))
        for start in range(0, image.grid.shape[0], step):
            slab = torch.from_numpy(image.array[start : start + step].astype(np.float32, order="C")).to(device)
            slab.nan_to_num_(self.low).clamp_(bottom, top)
            if grid.shape == image.grid.shape:
                data[0, start : start + step] = slab
            else:
                weights = matrices[0][:, start : start + step]
                rows = weights.any(1)
                data[0, rows] += along_axes(slab, [weights[rows], *matrices[1:]])
        return Volume(data, grid)

    def working_copy(self, image: Image, spacing: float, device: torch.device) -> Volume:
        reduced = self.reduce(image, spacing, device)
        return Volume(self.normalise(reduced.data), reduced.grid)


def on_grid(scan: Volume, grid: Grid) -> Volume:
    """A scan on a grid of any orientation, averaged first where that is coarser."""
    return scan.on(scan.grid.coarsened(float(grid.spacing.min()))).on(grid)


def _sample(image: Image) -> np.ndarray:
    step = max(1, round((image.grid.size / SAMPLES) ** (1 / 3)))
    values = image.array[tuple(slice(None, None, min(step, max(n // 8, 1))) for n in image.grid.shape)]
    return values[np.isfinite(values)].astype(np.float64)
