"""A small U-Net that corrects the fused labels: it sees the scan and the vote, and adds to the vote's log-odds."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from anatomykit.device import quick_type

WIDTHS = (16, 32, 48, 64)
CODE_LENGTH = 6  # each class's share enters as a learned code, so that the cost hardly grows with their number
FLOOR = 0.03  # the share that every class has everywhere, so that the network can overrule a unanimous vote
EVERY = slice(None)
LAYOUT = torch.channels_last_3d


class Corrector(nn.Module):
    """Axes much coarser than the finest are neither convolved nor halved until the others have caught up."""

    def __init__(self, class_count: int, spacing: np.ndarray, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.codes = nn.Parameter(torch.randn(class_count, CODE_LENGTH))
        self.trust = nn.Parameter(torch.tensor(0.7))
        self.head = nn.Linear(WIDTHS[0], class_count)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.encoders, self.decoders, self.ups = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        self.multiple = np.ones(3, int)  # of which the input's sides must be
        self.strides: list[tuple[int, ...]] = []
        for level, width in enumerate(WIDTHS):
            fine = spacing * self.multiple < 2 * (spacing * self.multiple).min()
            kernel = tuple(np.where(spacing * self.multiple < 1.5 * (spacing * self.multiple).min(), 3, 1).tolist())
            if level:
                entry = _Layer(WIDTHS[level - 1], width, self.strides[-1], self.strides[-1])
                self.encoders.append(nn.Sequential(entry, _Layer(width, width, kernel)))
                self.ups.append(_Layer(width, WIDTHS[level - 1], (1, 1, 1)))
            else:
                self.encoders.append(_Layer(2 + CODE_LENGTH, width, kernel))
            self.decoders.append(_Layer(width, width, kernel))
            if level < len(WIDTHS) - 1:
                self.strides.append(tuple((1 + fine).tolist()))
                self.multiple = self.multiple * (1 + fine)

    def features(self, scan: Tensor, codes: Tensor) -> Tensor:
        """From the scan with its resemblance (n, 2, k, j, i) and codes (n, k, j, i, code) to (n, k, j, i, feature)."""
        data = (
            torch.cat([4 * (scan.movedim(1, -1) - 0.5), codes], -1).to(quick_type(scan.device)).permute(0, 4, 1, 2, 3)
        )
        skips = []
        for encoder in self.encoders:
            skips.append(data := encoder(data))
        for level in reversed(range(len(WIDTHS))):
            data = self.decoders[level](F.dropout3d(data, self.dropout, self.training) if level else data)
            if level:
                data = F.interpolate(self.ups[level - 1](data), scale_factor=self.strides[level - 1])
                data = data.add_(skips[level - 1])
        return data.permute(0, 2, 3, 4, 1)

    def logits(self, features: Tensor, vote: Tensor, classes: Tensor | slice = EVERY) -> Tensor:
        """From features (voxel, feature) and a vote (class, voxel). A softmax across such rows is vectorised."""
        own = torch.addmm(self.head.bias[classes, None], self.head.weight[classes], features.float().T)
        return own + self.trust * (vote + FLOOR).log()

    def forward(self, scan: Tensor, vote: Tensor, classes: Tensor) -> Tensor:
        """The logits (class, voxel) of some `classes`, from their vote (n, class, k, j, i)."""
        features = self.features(scan, vote.movedim(1, -1) @ self.codes[classes])
        return self.logits(features.flatten(0, 3), vote.transpose(0, 1).flatten(1), classes)


class _Layer(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, ...], stride: tuple[int, ...] = (1, 1, 1)) -> None:
        super().__init__()
        self.stride, self.padding = stride, [(side - 1) // 2 for side in kernel]
        self.weight = nn.Parameter(torch.randn(outputs, inputs, *kernel) / np.sqrt(3 * inputs * np.prod(kernel)))
        self.norm = nn.BatchNorm3d(outputs)

    def forward(self, data: Tensor) -> Tensor:
        data, norm = data.contiguous(memory_format=LAYOUT), self.norm
        if self.training:
            safe = torch.float32 if 2 in data.shape[2:] else data.dtype  # torch's bfloat16 gradients are wrong there
            convolved = F.conv3d(data.to(safe), self.weight.to(safe), None, self.stride, self.padding)
            return norm(convolved.to(data.dtype)).relu_()
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight = (self.weight * scale.view(-1, 1, 1, 1, 1)).to(data.dtype)
        bias = (norm.bias - norm.running_mean * scale).to(data.dtype)
        if data.is_cpu and torch.backends.mkldnn.is_available():
            # Left to choose, torch gives a single small volume to a kernel ten times slower.
            return torch.mkldnn_convolution(data, weight, bias, self.padding, self.stride, (1, 1, 1), 1).relu_()
        return F.conv3d(data, weight, bias, self.stride, self.padding).relu_()
