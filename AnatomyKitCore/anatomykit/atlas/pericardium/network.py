"""A small network that reads the scan along each ray, and hears what the rays around it have seen at each depth."""

import numpy as np
import torch
from torch import Tensor, nn

from anatomykit.atlas.pericardium.features import STEP_MM
from anatomykit.atlas.pericardium.surface import FINE_RAYS, RAYS, Surface, between, directions, smoothed
from anatomykit.image.volume import Volume

REACH = 26  # steps to either side of the surface
MARGIN = 8  # steps at each end of a profile, which are read but are no candidates
OFFSETS = STEP_MM * np.arange(MARGIN - REACH, REACH - MARGIN + 1)
CHANNEL_HU = (60.0, 60.0, 300.0)  # one unit of each input channel
WIDTH, MESSAGE = 24, 8
NEIGHBOURHOODS = (0.1, 0.25)  # radians
SPEAKING_EVERY = 8  # one ray in so many is heard by the others


def profiles(scan: Volume, surface: Surface, reach: int = REACH) -> Tensor:
    """(channel, ray, depth): soft tissue, the same averaged further along the surface, and all from lung to blood."""
    values = scan.at(torch.from_numpy(surface.layers(STEP_MM * np.arange(-reach, reach + 1))))[0].numpy()
    gather = between(RAYS, FINE_RAYS, 0.55)
    soft = gather @ values.clip(-170, 130) + 50
    channels = torch.from_numpy(np.stack([soft, smoothed(soft, 1.2), gather @ values.clip(-900, 400)]))
    return channels / torch.tensor(CHANNEL_HU).view(3, 1, 1)


class RayNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = _along_rays(3, WIDTH, 7)
        self.before = nn.ModuleList(_along_rays(WIDTH, WIDTH, 3, dilation) for dilation in (2, 4))
        self.tell = _along_rays(WIDTH, MESSAGE, 1)
        self.hear = _along_rays(len(NEIGHBOURHOODS) * MESSAGE, WIDTH, 3, 2)
        self.after = nn.ModuleList(_along_rays(WIDTH, WIDTH, 3, dilation) for dilation in (6, 1))
        self.last = _along_rays(WIDTH, 1, 3)

    def forward(self, seen: Tensor, rays: Tensor, every: int = 1) -> Tensor:
        """Logits (batch, ray, candidate) from profiles (batch, channel, ray, depth) along `rays` (batch, ray, 3)."""
        hidden = self.first(seen.contiguous(memory_format=torch.channels_last)).relu()
        for layer in self.before:
            hidden = hidden + layer(hidden).relu()
        told = self.tell(hidden[:, :, ::every]).relu().permute(0, 2, 3, 1)
        nearness = rays @ rays[:, ::every].mT - 1
        weights = ((nearness / angle**2).clamp(min=-20).softmax(2) for angle in NEIGHBOURHOODS)
        heard = torch.cat([(weight @ told.flatten(2)).unflatten(2, told.shape[2:]) for weight in weights], 3)
        hidden = hidden + self.hear(heard.permute(0, 3, 1, 2)).relu()
        for layer in self.after:
            hidden = hidden + layer(hidden).relu()
        return self.last(hidden)[:, 0, :, MARGIN:-MARGIN]

    @torch.no_grad()
    def probabilities(self, scan: Volume, surface: Surface) -> np.ndarray:
        """(ray, candidate) that the sac lies at each of OFFSETS from the surface."""
        rays = torch.from_numpy(directions()).float()
        return self(profiles(scan, surface)[None], rays[None], SPEAKING_EVERY)[0].softmax(1).double().numpy()


def _along_rays(inputs: int, outputs: int, size: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, (1, size), padding=(0, dilation * (size // 2)), dilation=(1, dilation))
