"""Registration from matched keypoints alone: a robust affine, then a thin-plate spline through its inliers."""

import numpy as np
import torch

from anatomykit.image.grid import Grid, apply_affine
from anatomykit.image.volume import Volume
from anatomykit.registration.affine import robust_affine
from anatomykit.registration.fields import from_points, no_displacement, unfold
from anatomykit.registration.locate import TOLERANCE
from anatomykit.registration.spline import ThinPlateSpline

SMOOTHING = 0.5
MAX_KNOTS = 600
MIN_KNOTS = 10


def field_from_matches(
    fixed: np.ndarray, moving: np.ndarray, spacing: float, grid: Grid, device: torch.device, spline: bool = True
) -> Volume:
    """The field on `grid` for matched points (n, 3) found at `spacing`; zero if they agree on nothing."""
    if not (fit := robust_affine(fixed, moving, TOLERANCE * spacing)):
        return no_displacement(grid, device)
    matrix, inliers = fit
    moved = apply_affine(matrix, grid.points())
    if spline and inliers.sum() >= MIN_KNOTS:
        knots = apply_affine(matrix, fixed[inliers][:MAX_KNOTS])
        moved = ThinPlateSpline.fit(knots, moving[inliers][:MAX_KNOTS], SMOOTHING)(moved)
    return unfold(from_points(grid, moved, device))
