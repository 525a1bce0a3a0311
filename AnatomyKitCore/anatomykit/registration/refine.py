"""Continuous refinement: Gauss-Newton steps on the descriptors' squared difference, under a smoothness term."""

import torch

from anatomykit.image.volume import Volume, blurred, points_of
from anatomykit.registration.descriptors import halved

POOL_BLUR = 0.5
NEIGHBOUR_BLUR = 0.8
SWEEPS = 3
KEEP = 0.7


class Refiner:
    """One level of a fixed image. The equations use its gradient alone, so all moving images share them."""

    def __init__(self, fixed: Volume, smoothness: float) -> None:
        self.fixed = fixed
        self.nodes = halved(fixed.grid)
        self.spacing = float(fixed.grid.spacing[0])
        self.points = points_of(fixed.grid, fixed.data.device)
        self.slopes = torch.stack(torch.gradient(fixed.data[:-1], spacing=self.spacing, dim=(3, 2, 1)), 1)
        products = sum(slope[:, None] * slope for slope in self.slopes) * fixed.data[-1]
        self.normal = self._pool(products.flatten(0, 1)).unflatten(0, (3, 3))
        trace = self.normal.diagonal().mean(-1)
        self.stiffness = smoothness * float(trace.square().sum() / (trace.sum() + 1e-12)) + 1e-9
        first, second, third = self.normal + self.stiffness * torch.eye(3, device=trace.device).view(3, 3, 1, 1, 1)
        cofactors = [torch.linalg.cross(a, b, dim=0) for a, b in ((second, third), (third, first), (first, second))]
        self.inverse = torch.stack(cofactors) / (cofactors[0] * first).sum(0)

    def __call__(self, moving: Volume, field: Volume, iterations: int) -> Volume:
        shift = field.on(self.nodes).data
        detail = KEEP * (shift - blurred(shift, NEIGHBOUR_BLUR))
        for _ in range(iterations):
            moved = moving.at(Volume(shift, self.nodes).on(self.fixed.grid).data.add_(self.points))
            residuals = moved[:-1].sub_(self.fixed.data[:-1])
            pull = torch.zeros_like(self.points)
            for slope, residual in zip(self.slopes, residuals):
                pull.addcmul_(slope, residual)
            pull = self._pool(pull.mul_(moved[-1].mul_(self.fixed.data[-1])))
            wanted = (self.normal * shift).sum(1).sub_(pull).add_(detail, alpha=self.stiffness)
            start = shift
            for _ in range(SWEEPS):
                shift = (self.inverse * torch.add(wanted, blurred(shift, NEIGHBOUR_BLUR), alpha=self.stiffness)).sum(1)
            shift = shift.sub_(start).clamp_(-self.spacing, self.spacing).add_(start)
        return Volume(shift, self.nodes)

    def _pool(self, data: torch.Tensor) -> torch.Tensor:
        return Volume(data, self.fixed.grid).on(self.nodes, POOL_BLUR).data
