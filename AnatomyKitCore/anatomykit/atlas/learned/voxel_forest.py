"""Refinement by one random forest, which decides for every class which voxels near its border are inside."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from anatomykit.atlas.fusion.shares import Shares
from anatomykit.image.grid import Box
from anatomykit.image.volume import Volume, blurred, local_maximum, points_of
from anatomykit.learning.forest import Forest

FEATURE_COUNT = 21
SAMPLES = 120_000
MARGIN_VOXELS = 4
CERTAIN = 0.98


def samples(scan: Volume, vote: Shares, shape: Shares, truth: Tensor, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About `count` rows of features, shared evenly between the classes, and whether each is inside."""
    rows, answers, boxes = [np.zeros((0, FEATURE_COUNT), np.float32)], [np.zeros(0, bool)], vote.boxes(MARGIN_VOXELS)
    for number, box in boxes.items():
        band, features = _features(scan.crop(box), vote.share_of([number], box), shape.share_of([number], box), number)
        chosen = np.random.default_rng(number).permutation(len(features))[: count // len(boxes)]
        rows.append(features.cpu().numpy()[chosen])
        answers.append((truth[box][band] == number).cpu().numpy()[chosen])
    return np.vstack(rows), np.concatenate(answers)


def fit(sampled: Sequence[tuple[np.ndarray, np.ndarray]]) -> Forest:
    extremes = np.array([[0] * FEATURE_COUNT, [1] * FEATURE_COUNT], np.float32), np.array([False, True])
    rows, answers = zip(*sampled, extremes)  # fusion may have found nothing to sample
    return Forest.fit(np.vstack(rows), np.concatenate(answers), trees=20, depth=14)


def classified(forest: Forest, scan: Volume, vote: Shares, shape: Shares) -> Shares:
    """`shape` is the outcome of shape-aware fusion."""

    def classify(number: int, box: Box, share: Tensor) -> Tensor:
        band, features = _features(scan.crop(box), share, shape.share_of([number], box), number)
        return share.masked_scatter(band, forest.predict(features))

    return vote.revised(classify, vote.boxes(MARGIN_VOXELS))


def _features(scan: Volume, share: Tensor, shape: Tensor, number: int) -> tuple[Tensor, Tensor]:
    """The band around a class's border, and its voxels' features. Blurs of a mask stand in for distances to it."""
    image, unit = scan.data[0], scan.grid.voxel_mm3 ** (1 / 3) / scan.grid.spacing
    band = local_maximum(share > 0.1) & local_maximum(share < CERTAIN)
    core = share.square() / (share.square().sum() + 1e-6)
    mean = (core * image).sum()
    spread = (core * (image - mean).square()).sum().sqrt() + 0.02
    stack = torch.stack([image, share, shape, share * image])
    near, far = (blurred(stack, sigma * unit)[:, band] for sigma in (1.0, 2.5))
    value = image[band]
    inner, outer = far[3] / (far[1] + 1e-3), (far[0] - far[3]) / (1.001 - far[1])
    places = points_of(scan.grid, image.device)
    places = places[:, band] - (places * core).sum((1, 2, 3))[:, None]
    contrasts = [value - near[0], near[0] - far[0], (value - mean) / spread, (near[0] - mean) / spread]
    sides = [value - inner, value - outer, (value - outer).abs() - (value - inner).abs(), inner - outer]
    columns = [value, share[band], shape[band], *near[:3], *far[:3], *contrasts, *sides, *places]
    return band, torch.stack([*columns, torch.full_like(value, number)], 1)
