"""Training a model's learned stages, and finding out on held-out atlases which of them help."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from anatomykit import progress
from anatomykit.atlas.classes import Classes
from anatomykit.atlas.finishing import solid_classes
from anatomykit.atlas.fusion.patch import patch_fusion
from anatomykit.atlas.fusion.shape import shape_fusion
from anatomykit.atlas.learned import correcting, voxel_forest
from anatomykit.atlas.learned.network import Corrector
from anatomykit.atlas.learned.patches import Example, Patches
from anatomykit.atlas.learned.refiner import NAME, Refiner
from anatomykit.atlas.learned.resemblance import with_resemblance
from anatomykit.atlas.learned.trials import Trial, hold_trials
from anatomykit.atlas.model import AtlasModel, Stage
from anatomykit.atlas.pericardium.training import learn as learn_sac
from anatomykit.atlas.rehearsal import Rehearsal, rehearsals
from anatomykit.atlas.settings import FEWEST_TO_LEARN
from anatomykit.image import Grid
from anatomykit.image.volume import Volume
from anatomykit.learning.loop import Checkpoint, Schedule

LEARNED = (NAME, "pericardium")
MOST_EXAMPLES, MOST_VOXELS = 32, 30_000_000
HELD_OUT_EVERY = 4
FIRST_SHARE = 0.6  # of the steps are taken before the trials, without the held-out atlases
FIRST_RATE, SECOND_RATE = 6e-3, 3e-3
TOO_FEW = (
    f"With fewer than {FEWEST_TO_LEARN} atlases there is too little to learn from, so their labels are only fused."
)


def trained(model: AtlasModel, steps: int, device: torch.device, checkpoints: Path | None = None) -> AtlasModel:
    """The model with its learned stages made anew. With no `steps`, only a pericardium's forests are trained."""
    stages = {name: stage for name, stage in model.stages.items() if name not in LEARNED}
    model, names = replace(model, stages=stages), tuple(atlas.name for atlas in model.atlases)
    learned, warnings = {}, model.warnings
    with progress.part("Learning the pericardium", 0, 0.02):
        if sac := learn_sac(model, rehearsals(model, device)):
            learned["pericardium"] = Stage(names, sac)
    if steps and len(model.atlases) < FEWEST_TO_LEARN:
        warnings += (TOO_FEW,)
    elif steps:
        with progress.part(None, 0.02, 1):
            learned[NAME] = _refinement(model, steps, device, checkpoints)
    return replace(model, stages=stages | learned, warnings=warnings)


def _refinement(model: AtlasModel, steps: int, device: torch.device, checkpoints: Path | None) -> Stage:
    chosen = _worth_rehearsing(model)
    held = chosen[1::HELD_OUT_EVERY]
    taught = [index for index in chosen if index not in held]
    examples, samples, trials = [], [], []
    for group, without in ((taught, held), (held, [])):
        for rehearsal in rehearsals(model, device, group, without):
            example, trial = _studied(rehearsal, model)
            count = voxel_forest.SAMPLES // len(chosen)
            samples.append(voxel_forest.samples(example.scan, example.vote, trial.shape, example.truth, count))
            examples.append(example)
            trials += [trial] if rehearsal.index in held else []
            progress.report("Segmenting each atlas from the others", 0.15 * len(examples) / len(chosen))

    voxel = _typical_voxel(examples)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = Corrector(len(model.classes), voxel.spacing).to(device)
    patches, first = Patches(model, examples, voxel.spacing, network.multiple), max(1, round(FIRST_SHARE * steps))
    run = hashlib.sha256(repr([steps, *(atlas.fingerprint for atlas in model.atlases)]).encode()).hexdigest()[:16]

    def train(among: Sequence[int], schedule: Schedule) -> None:
        checkpoint = checkpoints and Checkpoint(
            checkpoints / f"{run}-{schedule.seed}.pt", every=min(50, schedule.steps)
        )
        correcting.fit(network, patches, among, schedule, checkpoint)

    with progress.part("Training the network", 0.15, 0.6):
        train(range(len(taught)), Schedule(first, FIRST_RATE, seed=0))
    with progress.part("Trying the stages on held-out atlases", 0.6, 0.68):
        refiner = Refiner(model.classes, voxel, network, voxel_forest.fit(samples[: len(taught)]))
        solid = solid_classes([model.atlases[index] for index in taught], model.classes)
        details = hold_trials(refiner, trials, solid, model)
    with progress.part("Training on all atlases", 0.68, 1):
        twice_the_new = [*range(len(examples)), *range(len(taught), len(examples))]
        train(twice_the_new, Schedule(max(1, steps - first), SECOND_RATE, seed=1))
        refiner = replace(refiner, forest=voxel_forest.fit(samples))
    details |= {"steps": steps, "held_out": [model.atlases[index].name for index in held]}
    return refiner.stage(tuple(atlas.name for atlas in model.atlases), details)


def _worth_rehearsing(model: AtlasModel) -> list[int]:
    """All the atlases, or as many as time and memory allow, spread evenly over them."""
    affordable = MOST_VOXELS / np.mean([atlas.grid.size for atlas in model.atlases])
    count = min(len(model.atlases), int(np.clip(affordable, 8, MOST_EXAMPLES)))
    return np.linspace(0, len(model.atlases) - 1, count).round().astype(int).tolist()


def _studied(rehearsal: Rehearsal, model: AtlasModel) -> tuple[Example, Trial]:
    ballots, own = rehearsal.ballots, model.atlases[rehearsal.index].boxes
    with progress.reporting(None):
        vote = patch_fusion(ballots)
    shape = shape_fusion(ballots, rehearsal.others, rehearsal.alignment, model.classes)
    truth = _completed(rehearsal.truth, vote.classes[0], model.classes, set(own))
    scan = with_resemblance(Volume(ballots.target[None], ballots.grid), vote)
    example = Example(rehearsal.index, scan, vote, truth, rehearsal.alignment.affine)
    return example, Trial(example, shape, ballots.votes, list(own))


def _completed(truth: Tensor, voted: Tensor, classes: Classes, labels: set[int]) -> Tensor:
    """An atlas with only some `labels` does not teach that the rest are background: for them, the vote stands in."""
    numbers = {members: number for number, members in enumerate(classes)}
    as_drawn = [numbers.get(tuple(label for label in members if label in labels), -1) for members in classes]
    return voted.where(voted.new_tensor(as_drawn)[voted.int()] == truth, truth)


def _typical_voxel(examples: Sequence[Example]) -> Grid:
    """The examples' median voxel size, along their mean axes in the frame's space."""
    placed = [example.scan.grid.moved(example.affine) for example in examples]
    left, _, right = np.linalg.svd(sum(grid.affine[:3, :3] / grid.spacing for grid in placed))
    affine = np.eye(4)
    affine[:3, :3] = left @ right * np.median([example.scan.grid.spacing for example in examples], axis=0)
    return Grid((1, 1, 1), affine)
