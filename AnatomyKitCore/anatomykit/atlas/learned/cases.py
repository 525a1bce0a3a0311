"""What the learners and the trials keep of a rehearsal."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from anatomykit import progress
from anatomykit.atlas.ballots import Ballots
from anatomykit.atlas.classes import Classes
from anatomykit.atlas.fusion.patch import patch_fusion
from anatomykit.atlas.fusion.shape import shape_fusion
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.learned import voxel_forest
from anatomykit.atlas.learned.patches import Example
from anatomykit.atlas.learned.resemblance import with_resemblance
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.rehearsal import Rehearsal
from anatomykit.image.volume import Volume


@dataclass(frozen=True, eq=False)
class Case:
    """`labels` are those that the atlas has, and `samples` the forest's rows."""

    example: Example
    registration: str
    labels: list[int]
    samples: tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Trial(Case):
    """A held-out case keeps its shape-aware fusion too, and its ballots, with the mean of their images."""

    shape: Shares
    ballots: Ballots


def studied(rehearsal: Rehearsal, model: AtlasModel, sample_count: int, held_out: bool) -> Case:
    ballots, own = rehearsal.ballots, model.atlases[rehearsal.index].boxes
    with progress.reporting(None):
        vote = patch_fusion(ballots)
    shape = shape_fusion(ballots, rehearsal.others, rehearsal.alignment, model.classes)
    truth = _completed(rehearsal.truth, vote.classes[0], model.classes, set(own))
    scan = with_resemblance(Volume(ballots.target[None], ballots.grid), vote)
    example = Example(rehearsal.index, scan, vote, truth, rehearsal.alignment.affine)
    samples = voxel_forest.samples(scan, vote, shape, truth, sample_count)
    parts = example, rehearsal.registration, list(own), samples
    if held_out:
        return Trial(*parts, shape, replace(ballots, images=ballots.images.mean(0, keepdim=True)))
    return Case(*parts)


def _completed(truth: Tensor, voted: Tensor, classes: Classes, labels: set[int]) -> Tensor:
    """An atlas with only some `labels` does not teach that the rest are background: for them, the vote stands in."""
    numbers = {members: number for number, members in enumerate(classes)}
    as_drawn = [numbers.get(tuple(label for label in members if label in labels), -1) for members in classes]
    return voted.where(voted.new_tensor(as_drawn)[voted.int()] == truth, truth)
