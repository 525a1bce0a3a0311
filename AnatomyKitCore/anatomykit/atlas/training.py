"""Training a model's learned stages, and finding out on held-out atlases which of them help."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from anatomykit import progress
from anatomykit.atlas.finishing import solid_classes
from anatomykit.atlas.learned import correcting, voxel_forest
from anatomykit.atlas.learned.cases import Case, Trial, studied
from anatomykit.atlas.learned.network import Corrector
from anatomykit.atlas.learned.patches import Example, Patches
from anatomykit.atlas.learned.refiner import NAME, Refiner
from anatomykit.atlas.learned.trials import REGISTRATIONS, best_registration, hold_trials
from anatomykit.atlas.model import AtlasModel, Stage
from anatomykit.atlas.pericardium.training import learn_sac, learnable_sac
from anatomykit.atlas.rehearsal import rehearsals
from anatomykit.atlas.settings import FEWEST_TO_LEARN
from anatomykit.image import Grid
from anatomykit.learning.loop import Checkpoint, Schedule

LEARNED = (NAME, "pericardium")
MOST_EXAMPLES, MOST_VOXELS = 24, 20_000_000
HELD_OUT_EVERY = 4
FIRST_SHARE = 0.5  # of the steps are taken before the trials, without the held-out atlases
FIRST_RATE, SECOND_RATE, WEIGHT_DECAY = 1e-2, 6e-3, 0.3
SCARCE_VOXELS, PLENTY_VOXELS, MOST_DROPOUT = 30_000, 300_000, 0.3
TOO_FEW = (
    f"With fewer than {FEWEST_TO_LEARN} atlases there is too little to learn from, so their labels are only fused."
)


def trained(model: AtlasModel, steps: int, device: torch.device, checkpoints: Path | None = None) -> AtlasModel:
    """The model with its learned stages made anew. A pericardium's detector has a budget of its own, not `steps`."""
    stages = {name: stage for name, stage in model.stages.items() if name not in LEARNED}
    model, names = replace(model, stages=stages), tuple(atlas.name for atlas in model.atlases)
    learned, warnings, done = {}, model.warnings, 0.0
    if sac := learnable_sac(model):
        if len(sac) == len(model.structures):
            steps = 0  # the detector is all that a model of the sac alone needs
        done = 0.3 if steps else 1.0
        with progress.part("Learning the pericardium", 0, done):
            if arrays := learn_sac(model, sac, rehearsals(model, device)):
                learned["pericardium"] = Stage(names, arrays)
    if steps and len(model.atlases) < FEWEST_TO_LEARN:
        warnings += (TOO_FEW,)
    elif steps:
        with progress.part(None, done, 1):
            learned[NAME] = _refinement(model, steps, device, checkpoints)
    return replace(model, stages=stages | learned, warnings=warnings)


def _refinement(model: AtlasModel, steps: int, device: torch.device, checkpoints: Path | None) -> Stage:
    chosen = _worth_rehearsing(model)
    held = chosen[1::HELD_OUT_EVERY]
    cases: list[Case] = []
    for group, without in (([index for index in chosen if index not in held], held), (held, [])):
        for rehearsal in rehearsals(model, device, group, without, REGISTRATIONS):
            cases.append(studied(rehearsal, model, voxel_forest.SAMPLES // len(chosen), rehearsal.index in held))
            progress.report("Segmenting each atlas from the others", 0.1 * len(cases) / len(chosen))
    registration, registered_dice = best_registration(cases, model.classes)
    examples = [case.example for case in cases]  # the other registration's votes are more to learn from
    taught = [number for number, example in enumerate(examples) if example.index not in held]
    cases = [case for case in cases if case.registration == registration]
    first_cases, trials = cases[: -len(held)], [case for case in cases if isinstance(case, Trial)]

    voxel = typical_voxel(examples)
    network, decay = untrained_network(model, voxel)
    network.to(device)
    patches, first = Patches(model, examples, voxel.spacing, network.multiple), max(1, round(FIRST_SHARE * steps))
    run = hashlib.sha256(repr([steps, *(atlas.fingerprint for atlas in model.atlases)]).encode()).hexdigest()[:16]

    def train(among: Sequence[int], schedule: Schedule) -> None:
        checkpoint = (
            Checkpoint(checkpoints / f"{run}-{schedule.seed}.pt", every=min(50, schedule.steps))
            if checkpoints
            else None
        )
        correcting.fit(network, patches, among, schedule, checkpoint)

    with progress.part("Training the network", 0.2, 0.65):
        train(taught, Schedule(first, FIRST_RATE, decay, seed=0))
    with progress.part("Trying the stages on held-out atlases", 0.65, 0.7):
        refiner = Refiner(model.classes, voxel, network, voxel_forest.fit([case.samples for case in first_cases]))
        solid = solid_classes([model.atlases[case.example.index] for case in first_cases], model.classes)
        details = hold_trials(refiner, trials, solid, model.classes)
    with progress.part("Training on all atlases", 0.7, 1):
        twice_the_new = [*range(len(examples)), *range(len(taught), len(examples))]
        train(twice_the_new, Schedule(max(1, steps - first), SECOND_RATE, decay, seed=1))
        refiner = replace(refiner, forest=voxel_forest.fit([case.samples for case in cases]))
    details["chosen"]["registration"], details["dice"]["registration"] = registration, registered_dice
    details |= {"steps": steps, "held_out": [model.atlases[index].name for index in held]}
    return refiner.stage(tuple(atlas.name for atlas in model.atlases), details)


def untrained_network(model: AtlasModel, voxel: Grid) -> tuple[Corrector, float]:
    """With its weight decay. The fewer voxels the atlases label, the more it is kept from learning them by heart."""
    labelled = sum(np.count_nonzero(atlas.voxel_classes) * atlas.grid.voxel_mm3 for atlas in model.atlases)
    scarcity = float(np.interp(np.log(labelled / voxel.voxel_mm3), np.log([SCARCE_VOXELS, PLENTY_VOXELS]), [1, 0]))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return Corrector(len(model.classes), voxel.spacing, MOST_DROPOUT * scarcity), WEIGHT_DECAY * (1 + scarcity)


def _worth_rehearsing(model: AtlasModel) -> list[int]:
    """All the atlases, or as many as time and memory allow, spread evenly over them."""
    affordable = MOST_VOXELS / np.mean([atlas.grid.size for atlas in model.atlases])
    count = min(len(model.atlases), int(np.clip(affordable, 8, MOST_EXAMPLES)))
    return np.linspace(0, len(model.atlases) - 1, count).round().astype(int).tolist()


def typical_voxel(examples: Sequence[Example]) -> Grid:
    """The examples' median voxel size, along their mean axes in the frame's space."""
    placed = [example.scan.grid.moved(example.affine) for example in examples]
    left, _, right = np.linalg.svd(sum(grid.affine[:3, :3] / grid.spacing for grid in placed))
    affine = np.eye(4)
    affine[:3, :3] = left @ right * np.median([example.scan.grid.spacing for example in examples], axis=0)
    return Grid((1, 1, 1), affine)
