"""Two small U-Nets: the finder sees the whole scan coarsely, and the reader sees the straightened spine."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from anatomykit.device import quick_type
from anatomykit.spine.levels import KINDS, USUAL

FINDER_MM, READER_MM = 4.0, 1.5
WINDOW, SIDE = 64, 72  # the reader's voxels along and across the spine
BACK_MM = (np.arange(SIDE) + 0.5) * READER_MM - 30
LEFT_MM = (np.arange(SIDE) + 0.5 - SIDE / 2) * READER_MM
OFFSET_MM = 10.0


class Reading(NamedTuple):
    """Logits on [window, along, back, left], at half the input's resolution unless stated."""

    bone: Tensor  # vertebra or sacrum, at full resolution
    centre: Tensor
    offset: Tensor  # along the spine to the centre of the voxel's own vertebra, in units of OFFSET_MM
    rib: Tensor
    kind: Tensor  # (window, KINDS, along) at a quarter of the resolution
    level: Tensor  # (window, USUAL, along) likewise


def channels(hounsfield: Tensor, in_view: Tensor) -> Tensor:
    """A narrow and a wide window (n, 2, ...). What is out of view is 0 in both, as the convolutions' padding is."""
    narrow = hounsfield.clamp(-200, 500).sub_(50).div_(200)
    wide = hounsfield.clamp(-1000, 1800).div_(700).add_(0.7)
    return torch.stack([narrow.mul_(in_view), wide.mul_(in_view)], -1).movedim(-1, 1)


def second_mirrored(pair: Tensor) -> Tensor:
    """Networks are run on pairs: a mirror image is a second opinion, and torch is slow on a batch of one."""
    return torch.stack([pair[0], pair[1].flip(-1)])


def sheets(origins: np.ndarray, across: np.ndarray) -> Tensor:
    """The reader's points (3, n, SIDE, SIDE), from each section's origin (n, 3) and back and left axes (n, 2, 3)."""
    rows = origins.T[:, :, None] + across[:, 0].T[:, :, None] * BACK_MM
    columns = across[:, 1].T[:, :, None] * LEFT_MM
    return torch.from_numpy(rows).float()[..., None] + torch.from_numpy(columns).float()[:, :, None]


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv3d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(outputs, momentum=0.03), nn.ReLU(True))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = _layer(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.change(features)


class Trunk(nn.Module):
    """Features at a half, a quarter and an eighth of the input's resolution."""

    def __init__(self, deep: int) -> None:
        super().__init__()
        self.half_size = nn.Sequential(_layer(2, 16, 4, 2), Residual(16))
        self.quarter = nn.Sequential(_layer(16, 32, 2, 2), Residual(32))
        self.eighth = nn.Sequential(_layer(32, 64, 2, 2), *(Residual(64) for _ in range(deep)))
        self.rise_quarter, self.rise_half = nn.ConvTranspose3d(64, 32, 2, 2), nn.ConvTranspose3d(32, 16, 2, 2)
        self.mix_quarter, self.mix_half = Residual(32), _layer(16, 24)

    def forward(self, scan: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        quick = self.training and quick_type(scan.device) == torch.bfloat16  # results do not depend on the CPU's kind
        with torch.autocast(scan.device.type, torch.bfloat16, quick):
            half = self.half_size(scan)
            quarter = self.quarter(half)
            eighth = self.eighth(quarter)
            quarter = self.mix_quarter(quarter + self.rise_quarter(eighth))
            half = self.mix_half(half + self.rise_half(quarter))
        return half.float(), quarter.float(), eighth.float()


class Finder(nn.Module):
    """The logit of lying on the line through the vertebral bodies, at half the input's resolution."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.line = Trunk(1), nn.Linear(24, 1)
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, scan: Tensor) -> Tensor:
        return 2 * self.line(self.trunk(scan)[0].movedim(1, -1))[..., 0] - 5


class Reader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk(3)
        self.fine, self.coarse = nn.Linear(24, 8 + 3), nn.Linear(32, 8 * 3)
        self.sequence = nn.Sequential(
            nn.Conv1d(2 * (32 + 64), 96, 3, 1, 1),
            nn.GELU(),
            nn.Conv1d(96, 96, 5, 1, 2),
            nn.GELU(),
            nn.Conv1d(96, len(KINDS) + len(USUAL), 1),
        )
        self.trunk.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, strip: Tensor) -> Reading:
        half, quarter, eighth = (features.movedim(1, -1) for features in self.trunk(strip))
        fine = self.fine(half)
        centre, offset, rib = (fine[..., 8:] + _doubled(self.coarse(quarter))).unbind(-1)
        sections = torch.cat([_pooled(quarter), functional.interpolate(_pooled(eighth), scale_factor=2.0)], 1)
        kind, level = self.sequence(sections).split([len(KINDS), len(USUAL)], 1)
        return Reading(2 * _doubled(fine[..., :8])[..., 0] - 2, centre - 6, offset, rib - 4, kind, level)


def _doubled(features: Tensor) -> Tensor:
    """Each voxel's channels (n, k, j, i, 8 c) shared out between its eight parts (n, 2 k, 2 j, 2 i, c)."""
    n, k, j, i, _ = features.shape
    return features.reshape(n, k, j, i, 2, 2, 2, -1).permute(0, 1, 4, 2, 5, 3, 6, 7).reshape(n, 2 * k, 2 * j, 2 * i, -1)


def _pooled(features: Tensor) -> Tensor:
    sections = features.flatten(2, 3)
    return torch.cat([sections.mean(2), sections.amax(2) / 4], 2).transpose(1, 2)
