"""Displacement fields: a `Volume` of LPS millimetres that takes a fixed point x to the moving point x + u(x)."""

import numpy as np
import torch
from torch import Tensor

from anatomykit.image.grid import Grid
from anatomykit.image.volume import Volume, blurred, local_maximum, points_of

MIN_DETERMINANT = 0.1


def no_displacement(grid: Grid, device: torch.device) -> Volume:
    return Volume(torch.zeros(3, *grid.shape, device=device), grid)


def destinations(field: Volume, grid: Grid | None = None) -> Tensor:
    """Where the field takes each voxel of `grid`, or of its own grid."""
    return points_of(grid or field.grid, field.data.device).add_((field.on(grid) if grid else field).data)


def warp(moving: Volume, field: Volume, grid: Grid) -> Volume:
    return Volume(moving.at(destinations(field, grid)), grid)


def compose(first: Volume, second: Volume) -> Volume:
    """One field that does `first` and then `second`, on the grid of `first`."""
    return Volume(first.data + second.at(destinations(first)), first.grid)


def invert(field: Volume) -> Volume:
    inverse = Volume(-field.data, field.grid)
    for _ in range(12):
        inverse.data.sub_(compose(inverse, field).data, alpha=0.6)
    return inverse


def sources(field: Volume, points: np.ndarray) -> np.ndarray:
    """The points that the field takes to `points` (n, 3)."""
    found = points.astype(float)
    for _ in range(8):
        found += 0.6 * (points - found - field.at_points(found))
    return found


def jacobian_determinant(field: Volume) -> Tensor:
    """The local change of volume in each cell of the field's upright grid; at or below 0, space is folded."""
    columns = []
    for component, axis in enumerate((3, 2, 1)):
        slope = field.data.diff(dim=axis) / float(field.grid.spacing[axis - 1])
        for other in {1, 2, 3} - {axis}:
            slope = slope.unfold(other, 2, 1).mean(-1)
        slope[component] += 1
        columns.append(slope)
    return (torch.linalg.cross(columns[0], columns[1], dim=0) * columns[2]).sum(0)


def unfold(field: Volume) -> Volume:
    """Smooth the field just where it nearly folds, until it does not."""
    for _ in range(30):
        if min(field.grid.shape) < 2 or not (tight := jacobian_determinant(field) < MIN_DETERMINANT).any():
            break
        share = blurred(local_maximum(torch.nn.functional.pad(tight.float(), [0, 1] * 3)), 0.7)
        field = Volume(torch.lerp(field.data, blurred(field.data, 0.8), share), field.grid)
    return field


def from_points(grid: Grid, moved: np.ndarray, device: torch.device) -> Volume:
    """The field that takes `grid.points()` to `moved`."""
    shifts = np.ascontiguousarray(np.moveaxis(moved - grid.points(), -1, 0), np.float32)
    return Volume(torch.from_numpy(shifts).to(device), grid)
