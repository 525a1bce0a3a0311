"""How much each voxel looks like the structure nearest to it, as that structure looks in this very scan.

Ten atlases cannot show every way that an organ may look. The vote mostly covers the right tissue, so it can.
"""

import torch
from torch import Tensor

from anatomykit.atlas.fusion.shares import Shares
from anatomykit.device import each
from anatomykit.image.volume import Volume, blurred

BINS, BRIGHTEST = 40, 1.25
REACH = 3.0  # in voxels


def with_resemblance(scan: Volume, vote: Shares) -> Volume:
    """The normalised scan, and a channel from 0 (like the structure's surroundings) to 1 (like the structure)."""
    image, boxes = scan.data[0], vote.boxes(margin=round(3 * REACH))
    sigmas = REACH * scan.grid.voxel_mm3 ** (1 / 3) / scan.grid.spacing
    bins = (blurred(image, 0.2 * sigmas) * (BINS / BRIGHTEST)).clamp_(0, BINS - 1).int()
    levels = torch.arange(BINS, device=image.device)
    smoothing = (levels[:, None] - levels).square().clamp(max=50).div(-2).exp()

    def judge(number: int) -> tuple[Tensor, Tensor]:
        share, own = vote.share_of([number], boxes[number]), bins[boxes[number]].flatten()
        near = blurred(share, sigmas)
        inside, around = (
            smoothing @ torch.bincount(own, weights.flatten() / (weights.sum() + 1e-6), BINS)
            for weights in (share.square() * near, near * (1 - share).square())
        )
        return (inside / (inside + around + 0.01)).index_select(0, own).view(share.shape).mul_(near), near

    total, weight = torch.zeros_like(image), torch.full_like(image, 0.003)
    for box, (likeness, near) in zip(boxes.values(), each(judge, boxes)):
        total[box] += likeness
        weight[box] += near
    return Volume(torch.stack([image, total.div_(weight)]), scan.grid)
