"""The outcome of a vote: the few leading classes at each voxel, and their shares."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

KEPT = 3
CELLS_PER_CHUNK = 8_000_000


@dataclass(frozen=True)
class Shares:
    """`classes` and `shares` are (rank, k, j, i), the winner first."""

    classes: Tensor
    shares: Tensor

    @classmethod
    def certain(cls, winners: Tensor) -> Shares:
        classes, shares = (
            winners.new_zeros(KEPT, *winners.shape),
            torch.zeros(KEPT, *winners.shape, device=winners.device),
        )
        classes[0], shares[0] = winners.clamp(min=0), 1
        return cls(classes, shares)

    def record(self, voxels: Tensor, totals: Tensor) -> None:
        """Enter the summed votes (voxel, class) at flat indices. Where nobody voted, nothing changes."""
        totals = totals.clamp(min=0)
        sums = totals.sum(1, keepdim=True)
        voted = sums[:, 0] > 0
        shares, classes = (totals / sums)[voted].topk(min(KEPT, totals.shape[1]), 1)
        self.classes.flatten(1)[: classes.shape[1], voxels[voted]] = classes.T.to(self.classes.dtype)
        self.shares.flatten(1)[: classes.shape[1], voxels[voted]] = shares.T

    def share_of(self, classes: list[int], box: tuple[slice, ...] = (slice(None),) * 3) -> Tensor:
        ranked = (slice(None), *box)
        return sum((self.shares[ranked] * (self.classes[ranked] == number)).sum(0) for number in classes)


def disputed(votes: Tensor) -> Tensor:
    """Where the atlases that vote do not all agree."""
    highest = votes.amax(0)
    return ((votes != highest) & (votes >= 0)).any(0)


def tally(votes: Tensor, weights: Tensor, class_count: int) -> Shares:
    """Count votes (atlas, k, j, i), with weights that broadcast to them."""
    result = Shares.certain(votes.amax(0))
    weights = weights.expand(votes.shape)
    for where in disputed(votes).nonzero().split(CELLS_PER_CHUNK // class_count):
        k, j, i = where.T
        cast = votes[:, k, j, i].T
        totals = weights.new_zeros(len(cast), class_count)
        totals.scatter_add_(1, cast.clamp(min=0).long(), weights[:, k, j, i].T * (cast >= 0))
        result.record((k * votes.shape[2] + j) * votes.shape[3] + i, totals)
    return result
