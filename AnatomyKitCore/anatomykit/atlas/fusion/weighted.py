"""Fusion by one weight per atlas, or per atlas and voxel."""

import torch

from anatomykit.atlas.ballots import Ballots
from anatomykit.atlas.fusion.shares import Shares, tally
from anatomykit.image.volume import blurred

STAND_IN = 1e-4  # the weight of an atlas that counts only where all better ones abstain
LOCAL_BLUR = 1.2
LOCAL_NOISE = 0.002


def majority(ballots: Ballots) -> Shares:
    return _by_atlas(ballots, torch.ones_like(ballots.fits))


def globally_weighted(ballots: Ballots) -> Shares:
    return _by_atlas(ballots, (1.01 - ballots.fits).pow(-3))


def selection(ballots: Ballots) -> Shares:
    return _by_atlas(
        ballots, torch.where(_ranks(ballots) < len(ballots.fits) / 2, 1 + STAND_IN * ballots.fits, STAND_IN)
    )


def best(ballots: Ballots) -> Shares:
    return _by_atlas(ballots, STAND_IN ** _ranks(ballots).clamp(max=8))


def locally_weighted(ballots: Ballots) -> Shares:
    errors = torch.stack([blurred((image - ballots.target).square_(), LOCAL_BLUR) for image in ballots.images])
    return tally(ballots.votes, errors.add_(LOCAL_NOISE).pow_(-2), ballots.class_count)


def _ranks(ballots: Ballots) -> torch.Tensor:
    return ballots.fits.argsort(descending=True, stable=True).argsort()


def _by_atlas(ballots: Ballots, weights: torch.Tensor) -> Shares:
    return tally(ballots.votes, weights.view(-1, 1, 1, 1), ballots.class_count)
