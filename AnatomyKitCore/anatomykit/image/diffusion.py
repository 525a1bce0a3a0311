"""Spreading values between neighbouring voxels, but hardly across the image's edges (Grady 2006)."""

import torch
from torch import Tensor

from anatomykit.image.volume import Volume

EDGE_CONTRAST = 0.06
LEAK = 0.02


class Diffusion:
    """The graph of a normalised scan's six-neighbourhoods."""

    def __init__(self, scan: Volume) -> None:
        closeness = (scan.grid.spacing.min() / scan.grid.spacing).tolist()
        self.links = [
            scan.data[0].diff(dim=axis).square_().mul_(-0.5 / EDGE_CONTRAST**2).exp_().add_(LEAK).mul_(closeness[axis])
            for axis in range(3)
        ]
        self.degree = self._from_neighbours(torch.ones_like(scan.data[0]))

    def relax(self, values: Tensor, hold: Tensor | float, steps: int) -> Tensor:
        """Jacobi steps towards the least `hold * (x - values)^2` plus the weighted differences between neighbours."""
        held, scale = values * hold, (self.degree + hold).reciprocal_()
        for _ in range(steps):
            values = self._from_neighbours(values).add_(held).mul_(scale)
        return values

    def _from_neighbours(self, values: Tensor) -> Tensor:
        total = torch.zeros_like(values)
        for axis, link in enumerate(self.links):
            n = link.shape[axis]
            total.narrow(axis, 0, n).addcmul_(values.narrow(axis, 1, n), link)
            total.narrow(axis, 1, n).addcmul_(values.narrow(axis, 0, n), link)
        return total
