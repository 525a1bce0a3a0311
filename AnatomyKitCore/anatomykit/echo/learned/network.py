"""A U-Net on the first three stages of ResNet-18 (He et al. 2016), with heads for landmarks and the view."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

SIDE = 128
BACKGROUND, CAVITY, MYOCARDIUM, ATRIUM = range(4)
FOUR_CHAMBER, TWO_CHAMBER, MIRRORED_FOUR_CHAMBER, MIRRORED_TWO_CHAMBER, NOT_APICAL = range(5)


class Outputs(NamedTuple):
    tissues: torch.Tensor  # logits (n, 4, SIDE, SIDE)
    hinges: torch.Tensor  # logits of where the mitral valve's left and right ends are (n, 2, SIDE / 4, SIDE / 4)
    views: torch.Tensor  # logits (n, 5)


class Residual(nn.Module):
    """Named as in published ResNet weights, so that those load."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (change + self.downsample(features)).relu_()


class Rise(nn.Module):
    """Double the resolution and add the encoder's features."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.fine = nn.Conv2d(coarse, outputs, 1), nn.Conv2d(fine, outputs, 1)
        self.mix = nn.Sequential(
            nn.ReLU(True), nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
        )

    def forward(self, coarse: torch.Tensor, fine: torch.Tensor) -> torch.Tensor:
        return self.mix(_doubled(self.coarse(coarse)) + self.fine(fine))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Residual(64, 64), Residual(64, 64))
        self.layer2 = nn.Sequential(Residual(64, 128), Residual(128, 128))
        self.layer3 = nn.Sequential(Residual(128, 256), Residual(256, 256))
        self.rise2, self.rise1, self.rise0 = Rise(256, 128, 96), Rise(96, 64, 48), Rise(48, 64, 16)
        self.tissues, self.hinges, self.views = nn.Conv2d(16, 4, 1), nn.Conv2d(48, 2, 1), nn.Linear(256, 5)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def start_from_imagenet(self, weights: Mapping[str, torch.Tensor]) -> None:
        """Take ResNet-18's encoder. Its first filters, summed over colour, stay fixed, which saves time in training."""
        encoder = {key: weights[key] for key in self.state_dict() if key.startswith(("conv1", "bn1", "layer"))}
        self.load_state_dict({**encoder, "conv1.weight": weights["conv1.weight"].sum(1, keepdim=True)}, strict=False)
        self.conv1.requires_grad_(False)
        self.bn1.requires_grad_(False)

    def forward(self, windows: torch.Tensor) -> Outputs:
        """Of grey values (n, 1, SIDE, SIDE) on any scale."""
        spread, mean = torch.std_mean(windows, (2, 3), keepdim=True)
        half = self.bn1(self.conv1((windows - mean) / (spread + 1e-4))).relu_()
        half = half.contiguous(memory_format=torch.channels_last)
        quarter = self.layer1(functional.max_pool2d(half, 3, 2, 1))
        eighth = self.layer2(quarter)
        deepest = self.layer3(eighth)
        decoded = self.rise1(self.rise2(deepest, eighth), quarter)
        tissues = _doubled(self.tissues(self.rise0(decoded, half)).contiguous())
        return Outputs(tissues, self.hinges(decoded), self.views(deepest.mean((2, 3))))


def _doubled(features: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(features, scale_factor=2, mode="bilinear")


def centres(heat: torch.Tensor) -> torch.Tensor:
    """Each map's mean position as (x, y), from -1 to 1 across the window."""
    shares = heat.flatten(2).softmax(2).reshape(heat.shape)
    along = (torch.arange(heat.shape[2], device=heat.device) + 0.5) * 2 / heat.shape[2] - 1
    return torch.stack([shares.sum(2) @ along, shares.sum(3) @ along], 2)
