"""`anatomykit lv train`: a network from traced frames, scored on patients that it never saw."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from anatomykit import progress
from anatomykit.device import choose_device
from anatomykit.echo import TRAINING_STEPS
from anatomykit.echo.analysis import analyse
from anatomykit.echo.learned.fitting import fit
from anatomykit.echo.learned.model import FILES, load_network, save_network
from anatomykit.echo.learned.network import CAVITY, Network
from anatomykit.echo.learned.tracings import Tracing, read_tracings
from anatomykit.echo.lv import solve_lv
from anatomykit.errors import InputError, blaming
from anatomykit.image.cine import Cine
from anatomykit.image.files import PathLike
from anatomykit.learning.loop import Checkpoint, Schedule

HELD_OUT_EVERY = 10
CHECKPOINT = "checkpoint.pt"
ADAPTING = Schedule(600, learning_rate=3e-4)


def train(
    folder: PathLike,
    output: PathLike,
    steps: int | None = None,
    encoder: PathLike | None = None,
    credit: str = "",
    device: str | None = None,
) -> dict[str, Any]:
    """Adapt the shipped network or, given ResNet-18's weights as `encoder`, train a new one. Returns its card.

    Repeating an interrupted call resumes it.
    """
    FILES.check_destination(output)
    with progress.part(None, 0, 0.02):
        tracings = read_tracings(folder)
    held_out = held_out_patients(tracings)
    used = [each for each in tracings if each.patient not in held_out]
    network = (_from_imagenet(encoder) if encoder else load_network()).to(choose_device(device))
    schedule = (
        Schedule(steps or TRAINING_STEPS) if encoder else Schedule(steps or ADAPTING.steps, ADAPTING.learning_rate)
    )
    checkpoint = Checkpoint(Path(output) / CHECKPOINT, _digest(used))
    with progress.part(None, 0.02, 0.97):
        fit(network, used, schedule, checkpoint)
    with progress.part("Scoring", 0.97, 1):
        card = model_card(network, tracings, schedule.steps, bool(encoder), credit)
    save_network(network, card, output)
    checkpoint.path.unlink(missing_ok=True)
    return card


def held_out_patients(tracings: Sequence[Tracing]) -> list[str]:
    """Every tenth by name, and one at least if there are three."""
    patients = sorted({each.patient for each in tracings})
    return patients[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY] or patients[2:][-1:]


def model_card(network: Network, tracings: Sequence[Tracing], steps: int, new: bool, credit: str) -> dict[str, Any]:
    held_out = held_out_patients(tracings)
    scores = [_dice(network, each) for each in tracings if each.patient in held_out]
    return {
        "start": "ResNet-18's first three stages, trained on ImageNet"
        if new
        else "the shipped network, whose terms hold",
        "data": credit,
        "training_patients": len({each.patient for each in tracings}) - len(held_out),
        "training_frames": len(tracings) - len(scores),
        "steps": steps,
        "held_out_patients": len(held_out),
        "held_out_cavity_dice": round(float(np.mean(scores)), 4) if scores else None,
        "limits": "Apical four- and two-chamber views only. The score is from single frames of the same source.",
    }


def _dice(network: Network, tracing: Tracing) -> float:
    """A frame that is refused scores 0."""
    with suppress(InputError), progress.reporting(None):
        found = solve_lv(analyse(Cine.of_frames(tracing.grey[None], tracing.pixel), model=network)).mask(0)
        traced = tracing.labels == CAVITY
        return float(2 * (found & traced).sum() / (found.sum() + traced.sum()))
    return 0.0


def _from_imagenet(weights: PathLike) -> Network:
    from safetensors.torch import load_file

    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = Network()
    with blaming(weights, "these are not ResNet-18's weights", "give model.safetensors of timm/resnet18.a1_in1k"):
        network.start_from_imagenet(load_file(weights))
    return network


def _digest(tracings: Sequence[Tracing]) -> str:
    digest = hashlib.sha256()
    for each in tracings:
        digest.update(each.grey.tobytes() + each.labels.tobytes())
    return digest.hexdigest()
