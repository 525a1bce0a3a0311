"""Channels on a grid, in torch: the working form of images, descriptors and displacement fields."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

from anatomykit.image.grid import Box, Grid


@dataclass(frozen=True, eq=False)
class Volume:
    """`data` is (channel, k, j, i). Points are tensors (3, ...) of LPS millimetres."""

    data: Tensor
    grid: Grid

    def crop(self, box: Box) -> Volume:
        return Volume(self.data[(slice(None), *box)], self.grid.crop(box))

    def moved(self, matrix: np.ndarray) -> Volume:
        return Volume(self.data, self.grid.moved(matrix))

    def at(self, points: Tensor) -> Tensor:
        """Trilinear values (channel, ...), with the border continued outwards."""
        # Only torch's 2D sampler is vectorised: two lookups in the stacked slices take a third of the 3D one's time.
        depth, rows, columns = self.grid.shape
        batch = points.shape[1] if points.ndim > 2 else 1
        k, j, i = to_index(self.grid, points).view(3, batch, 1, -1)
        below = k.clamp_(0, depth - 1).floor()
        lookup = points.new_empty(batch, 2, k.shape[-1], 2)
        lookup[..., 0] = i.mul_(2 / max(columns - 1, 1)).sub_(1)
        step = 2 / max(depth * rows - 1, 1)
        row = j.clamp_(0, rows - 1).add_(below, alpha=rows).mul_(step).sub_(1)
        lookup[:, :1, :, 1] = row
        lookup[:, 1:, :, 1] = row.add_(rows * step)
        sheet = self.data.reshape(1, -1, depth * rows, columns).expand(batch, -1, -1, -1)
        both = F.grid_sample(sheet, lookup, "bilinear", "border", align_corners=True).transpose(0, 1)
        values = points.new_empty(both[:, :, 0].shape)
        torch.lerp(both[:, :, 0], both[:, :, 1], k.sub_(below)[:, 0], out=values)
        return values.view(-1, *points.shape[1:])

    def nearest_at(self, points: Tensor) -> Tensor:
        """The nearest voxel's values (channel, ...), of any type."""
        _, rows, columns = self.grid.shape
        indices = to_index(self.grid, points).round_().flatten(1)
        k, j, i = (index.clamp_(0, n - 1).int() for index, n in zip(indices, self.grid.shape))
        flat = i.add_(j, alpha=columns).add_(k, alpha=rows * columns)
        return torch.stack([channel.index_select(0, flat) for channel in self.data.flatten(1)]).view(
            -1, *points.shape[1:]
        )

    def at_points(self, points: np.ndarray) -> np.ndarray:
        """`at` for a list of points (n, 3), giving (n, channel)."""
        if not len(points):
            return np.zeros((0, len(self.data)))
        return self.at(self.data.new_tensor(np.ascontiguousarray(points.T))).T.cpu().numpy()

    def on(self, grid: Grid, blur: float = 0.0) -> Volume:
        """Resampled linearly. A parallel grid is also averaged where coarser, and blurred by `blur` of its voxels."""
        if matrices := resampling(self.grid, grid, self.data.device, blur):
            return Volume(along_axes(self.data, matrices), grid)
        return Volume(self.at(points_of(grid, self.data.device)), grid)


def transformed(matrix: np.ndarray, points: Tensor) -> Tensor:
    affine = points.new_tensor(matrix[:3])
    return (affine[:, :3] @ points.reshape(3, -1)).add_(affine[:, 3:]).view(points.shape)


def to_index(grid: Grid, points: Tensor) -> Tensor:
    return transformed(np.linalg.inv(grid.affine), points)


def points_of(grid: Grid, device: torch.device) -> Tensor:
    """Every voxel's centre, (3, k, j, i)."""
    affine = torch.tensor(grid.affine[:3], dtype=torch.float32, device=device)
    k, j, i = (affine[:, axis, None] * torch.arange(n, device=device) for axis, n in enumerate(grid.shape))
    return ((k + affine[:, 3:])[:, :, None] + j[:, None])[..., None] + i[:, None, None]


def depth_inside(grid: Grid, points: Tensor) -> Tensor:
    """Millimetres from each point to the nearest face of the field of view; negative outside."""
    depths = [
        index.sub_((n - 1) / 2).abs_().sub_(n / 2).mul_(-spacing)
        for index, n, spacing in zip(to_index(grid, points), grid.shape, grid.spacing.tolist())
    ]
    return functools.reduce(torch.minimum, depths)


def resampling(source: Grid, target: Grid, device: torch.device, blur: float = 0.0) -> list[Tensor] | None:
    """One matrix (new, old) per axis, or None if the grids are not parallel."""
    relation = np.linalg.inv(source.affine) @ target.affine
    steps = np.diag(relation)[:3]
    if np.abs(relation[:3, :3] - np.diag(steps)).max() > 1e-5:
        return None
    return [
        _axis_matrix(old, new, round(float(step), 7), round(float(start), 5), blur, device)
        for old, new, step, start in zip(source.shape, target.shape, steps, relation[:3, 3])
    ]


@functools.lru_cache(256)
def _axis_matrix(old: int, new: int, step: float, start: float, blur: float, device: torch.device) -> Tensor:
    distance = np.abs(np.clip(start + step * np.arange(new), 0, old - 1)[:, None] - np.arange(old))
    if blur:
        weights = np.exp(-0.5 * np.square(distance / (blur * abs(step))))
        weights[weights < 1e-4 * weights.max(1, keepdims=True)] = 0  # denormal numbers are slow
    else:
        weights = np.clip((max(abs(step), 1) + 1) / 2 - distance, 0, 1)  # the overlap of old and new voxels
    return torch.tensor(weights / weights.sum(1, keepdims=True), dtype=torch.float32, device=device)


def along_axes(data: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Apply one matrix to each of the last three axes: on a CPU, the quickest separable filter."""
    for axis in sorted(range(3), key=lambda axis: (matrices[axis].shape[0] / matrices[axis].shape[1], axis)):
        matrix, shape = matrices[axis], list(data.shape)
        if axis == 2:
            data = data @ matrix.T
        else:
            shape[axis - 3] = len(matrix)
            rows = data.reshape(-1, matrix.shape[1], math.prod(shape[axis - 2 :]))
            data = torch.bmm(matrix.expand(len(rows), -1, -1), rows).view(shape)
    return data


def blurred(data: Tensor, sigma: ArrayLike) -> Tensor:
    """A Gaussian over the last three axes; `sigma` is in voxels."""
    sigmas = np.broadcast_to(sigma, 3).tolist()
    return along_axes(data, [_axis_matrix(n, n, 1.0, 0.0, s, data.device) for n, s in zip(data.shape[-3:], sigmas)])


def local_maximum(data: Tensor, radius: ArrayLike = 1) -> Tensor:
    """The largest value within `radius` voxels along the last three axes; dilates a mask."""
    for axis, steps in zip((-3, -2, -1), np.broadcast_to(radius, 3).tolist()):
        for _ in range(steps):
            source, data, n = data, data.clone(), data.shape[axis] - 1
            for to, start in ((0, 1), (1, 0)):
                part = data.narrow(axis, to, n)
                torch.maximum(part, source.narrow(axis, start, n), out=part)
    return data
