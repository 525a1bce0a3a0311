"""Training the corrector, and applying it to a vote of any size, voxel size and orientation."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from anatomykit.atlas.fusion.shares import KEPT, Shares
from anatomykit.atlas.learned.network import Corrector
from anatomykit.atlas.learned.patches import Patches
from anatomykit.device import each
from anatomykit.learning.loop import Checkpoint, Schedule, train
from anatomykit.learning.muon import Muon

SLAB_VOXELS = 1_000_000
OVERLAP_VOXELS = 8
VOTES_PART = 0.4  # of the outcome: the network is sure of itself, also where a scan is unlike any that it saw


def fit(
    network: Corrector, patches: Patches, among: Sequence[int], schedule: Schedule, checkpoint: Checkpoint | None
) -> list[float]:
    """Minimise cross-entropy and Dice loss on the examples numbered `among`."""

    def loss(random: np.random.Generator) -> Tensor:
        batch = patches.batch(random, among)
        logs, truth = (
            network(batch.scan, batch.vote, batch.classes).log_softmax(0),
            batch.truth.transpose(0, 1).flatten(1),
        )
        shares, wanted = logs[1:].exp(), truth[1:].sum(1)
        dice = (2 * (shares * truth[1:]).sum(1) + 1) / (shares.sum(1) + wanted + 1)
        present = wanted / (wanted + 50)
        return ((1 - dice) * present).sum() / (present.sum() + 1e-3) - (logs * truth).sum() / truth.shape[1]

    return train(network, loss, schedule, checkpoint, Muon)


@torch.no_grad()
def corrected(network: Corrector, scan: Tensor, vote: Shares) -> Shares:
    """For a scan with its resemblance (2, k, j, i) and its vote, on about the network's own voxels."""
    result = Shares(torch.zeros_like(vote.classes), torch.zeros_like(vote.shares))
    (depth, *plane_shape), multiple = scan.shape[1:], int(network.multiple[0])
    step = multiple * math.ceil(max(depth / math.ceil(scan[0].numel() / SLAB_VOXELS), 2 * OVERLAP_VOXELS) / multiple)
    count = len(network.codes)
    for start in range(0, depth, step):
        first, stop = max(start - OVERLAP_VOXELS, 0), min(start + step, depth)
        features = _features(network, scan, vote, slice(first, stop + OVERLAP_VOXELS))[start - first : stop - first]

        def decide(plane: int, features: Tensor = features, start: int = start) -> None:
            classes, shares = (part[:, plane].flatten(1) for part in (vote.classes, vote.shares))
            dense = shares.new_zeros(count, shares.shape[1]).scatter_add_(0, classes.long(), shares)
            shares = network.logits(features[plane - start].flatten(0, 1), dense).softmax(0)
            shares, classes = shares.lerp_(dense, VOTES_PART).T.topk(min(KEPT, count), 1)
            result.shares[:count, plane] = shares.T.view(-1, *plane_shape)
            result.classes[:count, plane] = classes.T.view(-1, *plane_shape)

        list(each(decide, range(start, stop)))
    return result


def _features(network: Corrector, scan: Tensor, vote: Shares, planes: slice) -> Tensor:
    scan = scan[:, planes]
    shape = scan.shape[1:]
    padding = [amount for extra in (-np.array(shape) % network.multiple)[::-1] for amount in (0, int(extra))]
    classes, shares = (part[:, planes].flatten(1).T for part in (vote.classes, vote.shares))
    codes = F.embedding_bag(classes.int(), network.codes, per_sample_weights=shares, mode="sum")
    codes = F.pad(codes.view(1, *shape, -1).movedim(-1, 1), padding, mode="replicate").movedim(1, -1)
    features = network.features(F.pad(scan[None], padding, mode="replicate"), codes)[0]
    return features[tuple(map(slice, shape))]
