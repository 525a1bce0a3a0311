"""What the forest sees of a candidate for the boundary: the scan across the surface, averaged along it."""

import numpy as np
import torch
from scipy import ndimage

from anatomykit.atlas.pericardium.surface import FINE_RAYS, RAYS, Surface, between, smoothed
from anatomykit.image.volume import Volume

STEP_MM = 0.5
REACH = 16  # steps to either side of a candidate
# Contrast medium and lung are clipped away, so that neither drowns the sac when the scan is averaged.
SOFT_HU, WIDE_HU = (-160.0, 60.0), (-900.0, 300.0)
NEAR = (-12, -8, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8, 12)
FAR = (-16, -8, -4, 0, 2, 4, 8, 16)
COUNT = 57


def describe(scan: Volume, surface: Surface, steps: np.ndarray) -> np.ndarray:
    """Features (ray, candidate, COUNT) of the points that lie `steps` of STEP_MM outside the surface."""
    depths = np.arange(steps.min() - REACH, steps.max() + REACH + 1)
    values = scan.at(torch.from_numpy(surface.layers(STEP_MM * depths)))[0].numpy()
    gather = between(RAYS, FINE_RAYS, 0.55)
    soft, wide = gather @ values.clip(*SOFT_HU), gather @ values.clip(*WIDE_HU)
    broad = smoothed(soft, 1.0)
    broader = smoothed(broad, 2.0)
    inwards, outwards = (_running_maximum(soft, side) for side in (-1, 1))
    ridges = [_ridge(profile, width) for profile in (soft, broad, broader) for width in (3, 5)]
    slopes = [_slope(profile) for profile in (soft, broad, wide)]
    taps = [
        (soft, NEAR),
        (broad, (-6, -3, 0, 3, 6)),
        (wide, FAR),
        *((ridge, (0,)) for ridge in ridges),
        (ridges[2], (-2, -1, 1, 2)),
        *((slope, (-2, 0, 2)) for slope in slopes),
        (_slope(ridges[0]), (0,)),
        (_slope(ridges[2]), (0,)),
        (inwards, (-3, -8)),
        (outwards, (3, 8)),
        (_running_maximum(ridges[2], -1), (-4,)),
        (_running_maximum(ridges[2], 1), (4,)),
    ]
    at = steps - depths[0]
    columns = [profile[:, at + shift] for profile, shifts in taps for shift in shifts]
    everywhere = [_fat_passed(soft)[:, at] - _fat_passed(soft)[:, at + side * REACH] for side in (-1, 1)]
    return np.stack([*columns, *everywhere], -1, dtype=np.float32)


def _ridge(profile: np.ndarray, width: int) -> np.ndarray:
    """How much brighter than on both sides."""
    line = ndimage.uniform_filter1d(profile, 3, 1)
    return line - np.maximum(np.roll(line, width, 1), np.roll(line, -width, 1))


def _slope(profile: np.ndarray) -> np.ndarray:
    return np.roll(profile, -1, 1) - np.roll(profile, 1, 1)


def _running_maximum(profile: np.ndarray, side: int) -> np.ndarray:
    return ndimage.maximum_filter1d(profile, 9, 1, origin=-4 * side)


def _fat_passed(soft: np.ndarray) -> np.ndarray:
    return np.cumsum((soft < -45) & (soft > -145), 1, dtype=np.float32)
