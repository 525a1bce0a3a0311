"""Muon (Jordan et al. 2024): convolutions step along their orthogonalised momentum, which needs fewer steps."""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
ITERATIONS = 5
STEP_SIZE = 0.3  # the root mean square of an update, in learning rates: about AdamW's


class Muon(torch.optim.AdamW):
    """Parameters that are not convolutions are left to AdamW."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.ndim > 2 and weight.grad is not None:
                    if not (state := self.state[weight]):
                        state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                    state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                    update = _orthogonalised(weight.grad.lerp(state["momentum"], MOMENTUM).flatten(1))
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * STEP_SIZE * max(update.shape) ** 0.5)
                    weight.grad = None
        return super().step(closure)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring all singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(ITERATIONS):
        square = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(square, square, square, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix
