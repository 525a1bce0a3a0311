"""Joint label fusion with a patch search (Wang et al. 2013), on a lattice of patches along the disputed borders.

Each patch of the target finds its best match nearby in every atlas. The matches are weighted together, so that
atlases that err alike share one vote, and each votes for all the voxels of the patch.
"""

import itertools
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from anatomykit.atlas.ballots import ABSTAINS, Ballots
from anatomykit.atlas.fusion.shares import CELLS_PER_CHUNK, Shares
from anatomykit.device import each
from anatomykit.image.diffusion import Diffusion
from anatomykit.image.grid import Box
from anatomykit.image.volume import Volume, along_axes, local_maximum
from anatomykit.registration.search import smallest

# Up to a number of voxels: the patch's and the search's radius, in voxels along the finest axis.
RADII = {300_000: (1, 2), 3_000_000: (2, 3), math.inf: (2, 2)}
NOISE = 0.05  # contrast below this is not amplified when patches are normalised
BRIGHTNESS = 2.0  # the cost of a difference in mean intensity, beside that of a difference in pattern
DISTANCE = 0.003  # the cost of a shift, per squared voxel
RIDGE = 0.1
VOXEL = 1.0  # how much a vote loses where its own voxel differs from the target's
HOLD = 1.0  # against the smoothing
ODDS = 1.4  # averaging wears thin structures down; this gives them back what they lose to the background
CHUNK = 512


def patch_fusion(ballots: Ballots) -> Shares:
    highest = ballots.votes.amax(0)
    lowest = torch.where(ballots.votes >= 0, ballots.votes, highest).amin(0)
    result = Shares.certain(highest)
    patches = _Patches(ballots)
    band = local_maximum(highest, patches.reach) > (-local_maximum(-lowest, patches.reach)).clamp_(min=0)
    lattice = band[tuple(slice(None, None, step) for step in patches.stride)].nonzero()
    centres = patches.flat(lattice * lattice.new_tensor(patches.stride))
    voxels = band.nonzero()
    inside = patches.flat(voxels)
    rows = torch.full_like(patches.target, len(inside), dtype=torch.int32)
    rows[inside] = torch.arange(len(inside), dtype=torch.int32, device=inside.device)
    plain = band.flatten().nonzero()[:, 0]
    extent = int(patches.patch.max())

    def fuse(part: slice) -> None:
        """One slab of the band, from all the patches that touch it."""
        count = len(plain[part])
        totals = torch.zeros((count + 1) * ballots.class_count, device=rows.device)
        near = centres[(centres >= inside[part][0] - extent) & (centres <= inside[part][-1] + extent)]
        for chunk in near.split(CHUNK) if len(near) else ():
            votes, weights = patches.vote(chunk)
            row = _take(rows, chunk[:, None] + patches.patch) - part.start
            cells = torch.where((row >= 0) & (row < count), row, count).long() * ballots.class_count
            totals.scatter_add_(0, (cells[:, None] + votes).flatten(), weights.flatten())
        result.record(plain[part], totals.view(count + 1, -1)[:-1])

    size = min(4 * CELLS_PER_CHUNK // ballots.class_count, max(1, -(-len(inside) // 2)))
    slabs = [slice(start, start + size) for start in range(0, len(inside), size)]
    list(each(fuse, slabs, "Fusing the labels"))
    return _smoothed(result, Volume(ballots.target[None], ballots.grid))


def _smoothed(shares: Shares, scan: Volume) -> Shares:
    gain = ODDS / (ODDS + (1 - ODDS) * shares.share_of([0]))

    def smooth(_: int, box: Box, share: Tensor) -> Tensor:
        return Diffusion(scan.crop(box)).relax(share * gain[box], HOLD, steps=5)

    return shares.revised(smooth, shares.boxes(margin=3))


class _Patches:
    """The ballots padded and flattened, so that a neighbourhood is a list of offsets."""

    def __init__(self, ballots: Ballots) -> None:
        spacing = ballots.grid.spacing
        thinness = spacing.min() / spacing
        radii = next(radii for most, radii in RADII.items() if ballots.grid.size <= most)
        radius, search = (np.maximum(np.round(r * thinness**0.5), 1).astype(int) for r in radii)
        self.stride = radius.tolist()
        self.reach = np.where(thinness > 0.5, 1, 0)
        self.margin = radius + search
        self.sides, self.wide_sides = (2 * radius + 1).tolist(), (2 * self.margin + 1).tolist()
        padding = np.repeat(self.margin[::-1], 2).tolist()
        images = F.pad(torch.cat([ballots.target[None], ballots.images]), padding, mode="replicate")
        self.steps = np.array(images[0].stride())
        device = images.device
        self.patch, self.search, self.wide = (
            torch.tensor(_offsets(r) @ self.steps, dtype=torch.int32, device=device)
            for r in (radius, search, self.margin)
        )
        means, scales = torch.empty_like(images), torch.empty_like(images)
        boxes = [
            images.new_tensor(np.abs(np.subtract.outer(*[np.arange(n)] * 2)) <= r) / (2 * r + 1)
            for n, r in zip(images.shape[1:], radius)
        ]
        for image, mean, scale in zip(images, means, scales):
            mean[:] = along_axes(image, boxes)
            scale[:] = along_axes(image.square(), boxes).sub_(mean.square()).clamp_(min=0).add_(NOISE**2).rsqrt_()
        self.target, self.images = images[0].flatten(), images[1:].flatten(1)
        self.means, self.scales = means.flatten(1), scales.flatten(1)
        self.votes = F.pad(ballots.votes, padding, value=ABSTAINS).flatten(1)
        self.penalty = images.new_tensor(DISTANCE * np.square(_offsets(search) / thinness**0.5).sum(1))[:, None]
        self.window = images.new_tensor(np.exp(-np.square(_offsets(radius) / radius).sum(1)))

    def flat(self, voxels: Tensor) -> Tensor:
        return ((voxels + voxels.new_tensor(self.margin)) * voxels.new_tensor(self.steps)).sum(1).int()

    def vote(self, centres: Tensor) -> tuple[Tensor, Tensor]:
        """The classes and weights (patch, atlas, voxel) that the atlases give the patches around `centres`."""
        here = centres[:, None] + self.patch
        mean = _take(self.means[0], centres)
        target = (_take(self.target, here) - mean[:, None]) * _take(self.scales[0], centres)[:, None]
        found = self._search(centres, target, mean)

        atlases = torch.arange(len(self.images), dtype=torch.int32, device=centres.device) * len(self.target)
        matches = found + atlases
        there = matches[:, :, None] + self.patch
        means, scales = _take(self.means[1:], matches)[..., None], _take(self.scales[1:], matches)[..., None]
        errors = _take(self.images, there).sub_(means).mul_(scales).sub_(target[:, None])
        errors, offsets = errors.abs_(), (means - mean[:, None, None]).abs_()
        votes = _take(self.votes, there)
        absent = _take(self.votes, centres[:, None] + atlases) < 0
        joint = (errors @ errors.mT).div_(len(self.patch)).add_(offsets @ offsets.mT, alpha=BRIGHTNESS).square_()
        joint.diagonal(dim1=1, dim2=2).add_(RIDGE + 1e4 * absent)
        weights = torch.linalg.solve(joint, torch.ones_like(means)).clamp_(min=0)
        weights = weights / weights.sum(1, keepdim=True) * ~absent[..., None]
        weights = errors.square_().mul_(-VOXEL).clamp_(min=-20).exp_().mul_(weights).mul_(self.window)
        return votes.clamp(min=0), weights.masked_fill_(votes < 0, 0)

    def _search(self, centres: Tensor, target: Tensor, mean: Tensor) -> Tensor:
        """The centre of each patch's best match in each atlas, (patch, atlas)."""
        count = len(centres)
        wide, candidates = self.wide[:, None] + centres, self.search[:, None] + centres
        around = torch.stack([_take(image, wide) for image in self.images])
        around = around.view(-1, *self.wide_sides, count).permute(0, 4, 1, 2, 3)
        kernels = (target * (-2 / len(self.patch))).view(count, 1, *self.sides)
        products = F.conv3d(around, kernels, groups=count).permute(0, 2, 3, 4, 1).flatten(1, 3)
        found = []
        for product, means, scales in zip(products, self.means[1:], self.scales[1:]):
            scale, offset = _take(scales, candidates), _take(means, candidates).sub_(mean)
            cost = torch.addcmul(self.penalty, product.sub_(scale, alpha=NOISE**2), scale)
            found.append(self.search[smallest(cost.addcmul_(offset, offset, value=BRIGHTNESS).T.contiguous())])
        return torch.stack(found, 1) + centres[:, None]


def _offsets(radius: np.ndarray) -> np.ndarray:
    return np.array(list(itertools.product(*[range(-r, r + 1) for r in radius])))


def _take(values: Tensor, indices: Tensor) -> Tensor:
    return values.flatten().index_select(0, indices.flatten()).view(indices.shape)
