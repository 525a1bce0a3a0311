"""Discrete search: try every shift of every block, then couple each to its neighbours (Heinrich et al. 2014)."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from anatomykit.image.grid import Grid, scale_and_shift
from anatomykit.image.volume import Volume, blurred

COUPLING = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
COST_BLUR = 0.8
FIELD_BLUR = 0.9


def search(fixed: Volume, moved: Tensor, radius: int) -> Volume:
    """The field, on blocks of 2 x 2 x 2 voxels, that best aligns two descriptor arrays on one upright grid."""
    even = [side for n in reversed(fixed.grid.shape) for side in (0, n % 2)]
    ours, theirs = F.pad(fixed.data, even, mode="replicate"), F.pad(moved, even, mode="replicate")
    cost = _block_costs(ours, theirs, radius)
    shape = cost.shape[1:]
    trust = blurred(F.avg_pool3d(ours[-1:] * theirs[-1:], 2), COST_BLUR) + 0.02
    cost = blurred(cost, COST_BLUR).flatten(1).T.contiguous()
    shifts = cost.new_tensor(list(itertools.product(range(-radius, radius + 1), repeat=3)))
    lengths = shifts.square().sum(1)[None]
    terms = torch.cat([-2 * shifts.T, lengths])
    field = cost.new_zeros(3, *shape)
    total = torch.empty_like(cost)
    for weight in COUPLING:
        torch.addmm(cost, F.pad(field.flatten(1).T, (0, 1), value=1.0), terms, alpha=weight, out=total)
        chosen = shifts[smallest(total)].T.reshape(3, *shape)
        field = blurred(chosen * trust, FIELD_BLUR) / blurred(trust, FIELD_BLUR)
    blocks = Grid(tuple(shape), fixed.grid.affine @ scale_and_shift(2.0, 0.5))
    return Volume(field.flip(0) * float(fixed.grid.spacing[0]), blocks)


def smallest(costs: Tensor) -> Tensor:
    """The index of each row's minimum; on a CPU, numpy's is vectorised and torch's is not."""
    return costs.argmin(1) if costs.is_cuda else torch.from_numpy(costs.numpy().argmin(1))


def _block_costs(fixed: Tensor, moving: Tensor, radius: int) -> Tensor:
    """Mean squared differences (shift, k, j, i), as matrix products between rows of blocks."""
    width = 2 * radius + 1
    weight = fixed[-1:]
    # sum w |f - m|^2 = sum [-2 w f, w] . [m, |m|^2] + a term that no shift changes
    ours = _blocks(torch.cat([-2 * weight * fixed[:-1], weight]) / 8, 2)
    theirs = torch.cat([moving[:-1], moving[:-1].square().sum(0, keepdim=True)])
    theirs = _blocks(F.pad(theirs, [radius] * 6, mode="replicate"), 1)
    depth, rows, columns, length = ours.shape
    across = theirs.shape[2]
    cost = ours.new_empty(depth, width, rows, columns, width, width)
    for k, shift in itertools.product(range(depth), range(width)):
        bands = theirs[2 * k + shift].as_strided((rows, length, width * across), (2 * across * length, 1, length))
        products = torch.bmm(ours[k], bands)
        cost[k, shift] = products.as_strided(cost.shape[2:], (products.stride(0), products.stride(1) + 2, across, 1))
    return cost.permute(1, 4, 5, 0, 2, 3).reshape(-1, depth, rows, columns)


def _blocks(data: Tensor, step: int) -> Tensor:
    windows = data.permute(1, 2, 3, 0).contiguous().unfold(0, 2, step).unfold(1, 2, step).unfold(2, 2, step)
    return windows.permute(0, 1, 2, 4, 5, 6, 3).flatten(3).contiguous()
