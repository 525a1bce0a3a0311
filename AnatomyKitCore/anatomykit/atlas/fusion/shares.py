"""The outcome of a vote: the few leading classes at each voxel, and their shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from anatomykit.atlas.classes import Classes
from anatomykit.device import each
from anatomykit.image.grid import EVERYWHERE, Box, label_boxes, widened

KEPT = 3
CONTENDING = 0.25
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
        totals = totals * torch.linspace(1.0001, 1, totals.shape[1], device=totals.device).roll(1)  # breaks ties
        sums = totals.sum(1, keepdim=True)
        voted = sums[:, 0] > 0
        shares, classes = (totals / sums)[voted].topk(min(KEPT, totals.shape[1]), 1)
        self.classes.flatten(1)[: classes.shape[1], voxels[voted]] = classes.T.to(self.classes.dtype)
        self.shares.flatten(1)[: classes.shape[1], voxels[voted]] = shares.T

    def boxes(self, margin: int) -> dict[int, Box]:
        """Around where each class but the background leads, with `margin` voxels to spare."""
        leading = self.classes[0].where(self.classes[0] > 0, self.classes[1] * (self.shares[1] > CONTENDING))
        found = label_boxes(leading.cpu().numpy()).items()
        return {n: widened(box, margin) for n, box in found}

    def revised(self, revise: Callable[[int, Box, Tensor], Tensor], boxes: Mapping[int, Box]) -> Shares:
        """Replace each class's share within its box by `revise(class, box, share)`; the background gets the rest."""
        result = Shares(torch.zeros_like(self.classes), torch.zeros_like(self.shares))
        total = torch.zeros_like(self.shares[0])
        revisions = each(lambda n: revise(n, boxes[n], self.share_of([n], boxes[n])).clamp_(0, 1), boxes)
        for share, (number, box) in zip(revisions, boxes.items()):
            total[box] += share
            result._insert(number, box, share)
        result._insert(0, EVERYWHERE, (1 - total).clamp_(min=0))
        result.shares.div_(total.clamp_(min=1))
        return result

    def led_by(self, winners: np.ndarray) -> Shares:
        """With these classes in the lead. Where that is a change, the old winner comes second."""
        classes, leaders = self.classes.clone(), torch.from_numpy(winners).to(self.classes)
        changed = leaders != classes[0]
        ranked, leaders = classes[:, changed], leaders[changed]
        classes[:, changed] = torch.stack([leaders, ranked[0], ranked[2].where(ranked[2] != leaders, ranked[1])])
        return Shares(classes, self.shares)

    def renumbered(self, old: Classes, new: Classes) -> Shares:
        """A class that `new` lacks becomes the background."""
        table = self.classes.new_tensor([new.index(members) if members in new else 0 for members in old])
        return Shares(table[self.classes.int()], self.shares)

    def cpu(self) -> Shares:
        return Shares(self.classes.cpu(), self.shares.cpu())

    def _insert(self, number: int, box: Box, share: Tensor) -> None:
        entering = torch.full_like(self.classes[0][box], number)
        for classes, shares in zip(self.classes[(slice(None), *box)], self.shares[(slice(None), *box)]):
            change = (entering - classes) * (share > shares)
            classes += change
            entering -= change
            share, shares[:] = torch.minimum(share, shares), torch.maximum(share, shares)

    def share_of(self, classes: list[int], box: Box = EVERYWHERE) -> Tensor:
        ranked = (slice(None), *box)
        return torch.stack([(self.shares[ranked] * (self.classes[ranked] == n)).sum(0) for n in classes]).sum(0)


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
