"""Scale-space extrema with upright gradient descriptors, after SIFT (Lowe 2004) and SURF (Bay et al. 2008)."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from anatomykit.errors import InputError
from anatomykit.image import Image
from anatomykit.image.grid import Grid, apply_affine
from anatomykit.image.intensity import on_grid
from anatomykit.image.volume import Volume, blurred, depth_inside, local_maximum, points_of

GRID_VOXELS = 500_000
THINNEST_VOXELS, MOST_VOXELS = 4, 24_000_000
SIGMAS = (0.8, 1.13, 1.6, 2.26, 3.2)
CONTRAST = 0.004
VOXELS_PER_KEYPOINT = 150
CELL_STEP = 3.0
CELLS = np.array(list(itertools.product((-1.5, -0.5, 0.5, 1.5), repeat=3)))
DESCRIPTOR_LENGTH = 6 * len(CELLS)


@dataclass(frozen=True)
class Keypoints:
    """`points` (n, 3) in LPS millimetres, with `descriptors` (n, 384) of unit length."""

    points: np.ndarray
    descriptors: np.ndarray


def keypoint_spacing(grid: Grid) -> float:
    """The voxel size at which a scan's keypoints are sought."""
    return float(max(grid.voxel_mm3, grid.voxel_mm3 * grid.size / GRID_VOXELS) ** (1 / 3))


def check_extent(image: Image, spacing: float) -> None:
    """Refuse a scan that is too thin to register at this voxel size, or far too large for it."""
    size = " x ".join(f"{side:.4g}" for side in image.grid.extent[::-1])
    if min(image.grid.shape) < 3 or image.grid.extent.min() < THINNEST_VOXELS * spacing:
        raise InputError(image.source, f"at {size} mm it is too thin", "give a 3D scan, and check its voxel size")
    if image.grid.extent.prod() > MOST_VOXELS * spacing**3:
        cause = f"its field of view, {size} mm, is far larger than that of what it is matched to"
        raise InputError(image.source, cause, "crop it to the same region, and check its voxel size")


def find_keypoints(scan: Volume, spacing: float, pose: np.ndarray | None = None) -> Keypoints:
    """Keypoints of a normalised scan, described as it looks after being moved by the affine `pose`."""
    pose = np.eye(4) if pose is None else pose
    view = scan.grid.moved(pose)
    grid = Grid.covering(view.corners, spacing)
    image = on_grid(scan.moved(pose), grid).data[0]
    in_view = depth_inside(view, points_of(grid, image.device)) > 0
    levels = [blurred(image, sigma) for sigma in SIGMAS]
    points, descriptors = [np.zeros((0, 3))], [np.zeros((0, DESCRIPTOR_LENGTH), np.float32)]
    for sigma, sharp, smooth in zip(SIGMAS, levels, levels[1:]):
        response = sharp - smooth
        extreme = (response == local_maximum(response)) | (-response == local_maximum(-response))
        where = (extreme & in_view & (response.abs() > CONTRAST)).nonzero()
        strongest = response[tuple(where.T)].abs().argsort(descending=True, stable=True)
        where = where[strongest[: max(200, int(in_view.sum()) // VOXELS_PER_KEYPOINT // 3)]]
        if len(where) and min(grid.shape) > 1:
            points.append(grid.to_world(where.cpu().numpy()))
            descriptors.append(_describe(Volume(sharp[None], grid), in_view, points[-1], sigma))
    return Keypoints(apply_affine(np.linalg.inv(pose), np.concatenate(points)), np.concatenate(descriptors))


def _describe(image: Volume, in_view: torch.Tensor, points: np.ndarray, sigma: float) -> np.ndarray:
    """How much the intensity rises and falls along each axis, in 4 x 4 x 4 cells around each point."""
    slopes = torch.stack(torch.gradient(image.data[0])) * in_view
    rises = Volume(torch.cat([slopes, -slopes]).clamp_(min=0), image.grid)
    spacing = image.grid.spacing[0]
    pooled = rises.on(image.grid.coarsened(2 * spacing), blur=0.2 * CELL_STEP * sigma)
    cells = (points[:, None] + CELLS * CELL_STEP * sigma * spacing).reshape(-1, 3)
    values = torch.from_numpy(pooled.at_points(cells)).reshape(len(points), -1, 6).clamp(min=0).sqrt()
    values = (values - values.mean((1, 2), keepdim=True)) * torch.from_numpy(image.grid.contains(cells)).view(
        len(points), -1, 1
    )
    return F.normalize(values.flatten(1)).numpy()


def match(first: Keypoints, second: Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the pairs that are each other's nearest neighbour by descriptor, most alike first."""
    if not len(first.points) or not len(second.points):
        return np.zeros(0, int), np.zeros(0, int)
    ours, theirs = torch.from_numpy(first.descriptors), torch.from_numpy(second.descriptors)
    best, nearest, their_best = [], [], theirs.new_full([len(theirs)], -1.0)
    for chunk in ours.split(2048):
        similarity = chunk @ theirs.T
        values, indices = similarity.max(1)
        best.append(values)
        nearest.append(indices)
        their_best = torch.maximum(their_best, similarity.amax(0))
    likeness, partner = torch.cat(best), torch.cat(nearest)
    mutual = (likeness >= their_best[partner]).nonzero()[:, 0]
    mutual = mutual[likeness[mutual].argsort(descending=True, stable=True)]
    return mutual.numpy(), partner[mutual].numpy()
