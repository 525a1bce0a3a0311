"""Predicting each structure's Dice without a reference."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from anatomykit.atlas.ballots import Ballots
from anatomykit.atlas.classes import Classes, holding
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.image.grid import enclosing, label_boxes, widened
from anatomykit.image.volume import local_maximum

# Fitted on abdomens, necks and hippocampi. The last weight is for a structure that is simply not there.
WEIGHTS, BIAS = (0.85, 0.18, 0.7, -6.0), -0.3
LEAST_LIKENESS, MOST_OFFSET = 0.4, 0.15
RIM_VOXELS = 2
LOST_BELOW, MOST_SHIFT = 0.2, 0.7  # a lost structure calibrates nothing, and nothing moves the log-odds further
REVIEW_BELOW = 0.78
THINNED_VOXELS = 300_000

# All by label.
Scores = dict[int, float]
Signs = dict[int, np.ndarray]
Calibration = Mapping[int, float]


def overlaps(first: Tensor, second: Tensor, classes: Classes, labels: Iterable[int]) -> Scores:
    """The Dice of each label between two maps of classes, leaving out where the second abstains."""
    count = len(classes)
    pairs = torch.add(first.int(), second.int() + 1, alpha=count).flatten()
    joint = torch.bincount(pairs, minlength=count * (count + 1)).view(-1, count)[1:].numpy()
    parts = {label: holding(classes, label) for label in labels}
    return {
        label: float(2 * joint[n][:, n].sum() / (joint[n].sum() + joint[:, n].sum() + 1e-9))
        for label, n in parts.items()
    }


def expected_dice(shares: Shares, classes: Classes, labels: Iterable[int]) -> Scores:
    """The Dice to expect of each label if the shares were probabilities."""
    count = len(classes)
    winners = shares.classes[0].flatten().int()
    won = torch.bincount(winners, minlength=count)
    right = torch.bincount(winners, shares.shares[0].flatten().double(), count)
    expected = torch.bincount(shares.classes.flatten().int(), shares.shares.flatten().double(), count)
    parts = {label: holding(classes, label) for label in labels}
    return {label: float(2 * right[n].sum() / (won[n].sum() + expected[n].sum() + 1e-9)) for label, n in parts.items()}


def signs_of_error(shares: Shares, ballots: Ballots, classes: Classes, labels: Sequence[int]) -> Signs:
    """The log-odds of the Dice to expect and of the mean Dice with the atlases, and how like theirs the image is."""
    step = 1 + (ballots.grid.size > THINNED_VOXELS)
    thinned = np.s_[..., ::step, ::step, ::step]
    winners, target, images = shares.classes[0][thinned], ballots.target[thinned], ballots.images[thinned]
    pair, expected = torch.stack([target, images.mean(0)]).cpu(), expected_dice(shares, classes, labels)
    with_each = [overlaps(winners, ballot, classes, labels) for ballot in ballots.votes[thinned].cpu()]
    boxes, signs = label_boxes(winners.numpy()), {}
    for label in labels:
        agreement = float(np.mean([row[label] for row in with_each if row[label]] or [0]))
        numbers, likeness, offset = holding(classes, label), 0.0, 0.0
        if box := enclosing([boxes[number] for number in numbers if number in boxes]):
            box = widened(box, RIM_VOXELS)
            inside, both = torch.isin(winners[box], winners.new_tensor(numbers)), pair[:, *box]
            likeness = float(torch.corrcoef(both[:, local_maximum(inside, RIM_VOXELS)])[0, 1].nan_to_num())
            offset = float(both[:, inside].mean(1).diff().abs())
        strangeness = max(0, LEAST_LIKENESS - likeness) + max(0, offset - MOST_OFFSET)
        signs[label] = np.array([*_odds([expected[label], agreement]), likeness, strangeness])
    return signs


def predicted_dice(signs: Signs, calibration: Calibration) -> Scores:
    return {label: float(1 / (1 + np.exp(-_guess(own) - calibration.get(label, 0)))) for label, own in signs.items()}


def calibrated(signs: Sequence[Signs], scores: Sequence[Scores]) -> Calibration:
    """How far each structure's held-out Dice lay from its prediction. Few cases say little, so all structures share."""
    misses: dict[int, list[float]] = {}
    for own, true in zip(signs, scores):
        for label in (label for label, dice in true.items() if dice > LOST_BELOW):
            misses.setdefault(label, []).append(float(_odds(true[label]) - _guess(own[label])))
    usual = float(np.median([miss for own in misses.values() for miss in own] or [0]))
    offsets = {label: usual + len(own) / (len(own) + 2) * (np.median(own) - usual) for label, own in misses.items()}
    return {label: float(np.clip(offset, -MOST_SHIFT, MOST_SHIFT)) for label, offset in offsets.items()}


def after_edits(predicted: Scores, before: Shares, after: Shares, classes: Classes) -> Scores:
    """The predicted error shrinks as the doubt in the shares has."""
    old, new = (expected_dice(shares, classes, predicted) for shares in (before, after))
    return {
        label: 1 - (1 - dice) * min(1, (1.001 - new[label]) / (1.001 - old[label])) for label, dice in predicted.items()
    }


def _guess(signs: np.ndarray) -> float:
    return float(signs @ WEIGHTS + BIAS)


def _odds(dice: ArrayLike) -> np.ndarray:
    dice = np.clip(dice, 0.02, 0.99)
    return np.log(dice / (1 - dice))
