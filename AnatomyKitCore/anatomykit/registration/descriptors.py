"""Dense descriptors: self-similarity after MIND-SSC (Heinrich et al. 2013), intensity and local contrast."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from anatomykit.image.grid import Grid
from anatomykit.image.intensity import on_grid
from anatomykit.image.volume import Volume, blurred, depth_inside, points_of

DIAGONALS = ((0, 1, 1), (0, 1, -1), (1, 0, 1), (1, 0, -1), (1, 1, 0), (1, -1, 0))
INTENSITY_WEIGHT = 1.5
CONTRAST_WEIGHT = 0.35
NOISE = 0.02
LOWEST_LIKENESS = 0.3  # below this, two registered scans do not show the same anatomy
MIND_BLUR = 0.5
CONTRAST_BLUR = 2.0

Pyramid = list[Volume]  # finest first; the last channel of each level is the share of the voxel that is in view


def describe(scan: Volume, grid: Grid, detail: float) -> Volume:
    """Nine channels from 0 to 2 on an upright grid, from a normalised scan resampled at `detail` millimetres."""
    fine = grid.resized(np.round(grid.extent / detail))
    image = on_grid(scan, fine)
    padded = F.pad(image.data, [1] * 6, mode="replicate")[0]
    distances = padded.new_empty(len(DIAGONALS), *fine.shape)
    for distance, step in zip(distances, np.array(DIAGONALS)):
        ahead, behind = (
            padded[tuple(slice(1 + s, 1 + s + n) for s, n in zip(way, fine.shape))] for way in (step, -step)
        )
        torch.sub(ahead, behind, out=distance).square_()
    distances = Volume(distances, fine).on(grid, blur=max(MIND_BLUR, 0.8 * detail / grid.spacing[0])).data
    distances -= distances.amin(0)
    similarity = distances.div_(distances.mean(0).add_(NOISE**2).neg_()).exp_()
    intensity = image.on(grid).data
    deviation = intensity - blurred(intensity, CONTRAST_BLUR)
    contrast = deviation / blurred(deviation.square(), CONTRAST_BLUR).add_(NOISE**2).sqrt_()
    # Descriptors within a voxel of the edge describe the edge, so they count as out of view.
    in_view = depth_inside(scan.grid, points_of(grid, padded.device)).div_(grid.spacing[0]).sub_(1).clamp_(0, 1)
    channels = [similarity, INTENSITY_WEIGHT * intensity, (1 + CONTRAST_WEIGHT * contrast).clamp_(0, 2), in_view[None]]
    return Volume(torch.cat(channels), grid)


def halved(grid: Grid) -> Grid:
    """Twice the spacing, over the same field of view or half a voxel more."""
    return Grid.covering(grid.corners, 2 * float(grid.spacing[0]))


def likeness(fixed: Tensor, moved: Tensor, weights: Tensor | float = 1.0) -> float:
    """The correlation of two descriptor arrays where both are in view: near 0 for unrelated anatomy."""
    weights = (fixed[-1] * moved[-1] * weights).flatten()
    weights = weights / (weights.sum() + 1e-9)
    first, second = (data[:-1].flatten(1) for data in (fixed, moved))
    first, second = first - (first @ weights)[:, None], second - (second @ weights)[:, None]
    spread = (first.square() @ weights) * (second.square() @ weights)
    return float((((first * second) @ weights) / (spread.sqrt() + 1e-6)).mean())
