"""Patches of rays for the network to learn from, disguised so that it cannot tell a few atlases apart by heart."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from anatomykit.atlas.pericardium.features import STEP_MM
from anatomykit.atlas.pericardium.network import CHANNEL_HU, REACH
from anatomykit.atlas.pericardium.surface import RAYS, directions

VIEW_REACH = REACH + 8  # steps, so that a patch can be moved and stretched
PATCH_RAYS, PATCH_SPREAD = 64, 8  # a patch has one in PATCH_SPREAD of the rays near its middle
SHIFT_MM, STRETCH, RIPPLE_MM = 3.0, 0.15, 1.0
LEVEL_HU, NOISE_HU = 10.0, 10.0
SOFT_GAIN, WIDE_GAIN = 0.12, 0.2
DEPTHS = STEP_MM * np.arange(-REACH, REACH + 1)

View = tuple[Tensor, np.ndarray]  # profiles from one surface, and the sac's offset on each ray, NaN out of view


def patch(view: View, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Profiles, their rays and the sac's offsets. Depth is warped, so layers of fat get other thicknesses."""
    seen, offsets = view
    rays = directions()
    around = PATCH_SPREAD * PATCH_RAYS
    near = random.choice(np.argpartition(-rays @ rays[random.integers(RAYS)], around)[:around], PATCH_RAYS, False)
    ripple = random.uniform(0, RIPPLE_MM) * np.sin(DEPTHS / 3 + random.uniform(0, 2 * np.pi))
    read = random.uniform(-SHIFT_MM, SHIFT_MM) + DEPTHS * np.exp(random.normal(0, STRETCH)) + ripple
    steps = (read / STEP_MM).clip(-VIEW_REACH, VIEW_REACH)
    linear = (1 - np.abs(steps - np.arange(-VIEW_REACH, VIEW_REACH + 1)[:, None])).clip(min=0)
    parts = _rescanned(seen.numpy()[:, near] @ linear, random), rays[near], np.interp(offsets[near], read, DEPTHS)
    profiles, along, wanted = (torch.from_numpy(part).float() for part in parts)
    return profiles, along, wanted


def _rescanned(seen: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With another contrast, level and noise. The second channel is an average, and so has less noise."""
    own, averaged = noise = ndimage.gaussian_filter1d(random.standard_normal((2, *seen.shape[1:])), 1.6, 2)
    added = np.stack([own, 0.3 * averaged, own]) * (random.uniform(0, NOISE_HU) / noise.std())
    soft, wide = np.exp(random.normal(0, (SOFT_GAIN, WIDE_GAIN)))
    gains, units = np.reshape([(soft, soft, wide), CHANNEL_HU], (2, 3, 1, 1))
    return gains * seen + (added + random.normal(0, LEVEL_HU)) / units
