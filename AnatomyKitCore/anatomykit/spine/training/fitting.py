"""What the two networks are trained to minimise."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from anatomykit.learning.loop import Checkpoint, Schedule, train
from anatomykit.learning.muon import Muon
from anatomykit.spine.levels import USUAL
from anatomykit.spine.networks import Finder, Reader
from anatomykit.spine.training.cases import Case
from anatomykit.spine.training.examples import UNKNOWN, FinderExample, ReaderExample, finder_example, reader_example

REAL_SHARE = 0.5
SETTLED_SHARE = 0.75


def fit_finder(finder: Finder, cases: Sequence[Case], schedule: Schedule, checkpoint: Checkpoint) -> list[float]:
    def loss(*fields: Tensor) -> Tensor:
        batch = FinderExample(*fields)
        return _peak_loss(finder(batch.scan), batch.line, batch.known) / 60

    return _fit(finder, finder_example, loss, 4, cases, schedule, checkpoint)


def fit_reader(reader: Reader, cases: Sequence[Case], schedule: Schedule, checkpoint: Checkpoint) -> list[float]:
    return _fit(
        reader,
        reader_example,
        lambda *fields: sum(reader_losses(reader, ReaderExample(*fields))),
        3,
        cases,
        schedule,
        checkpoint,
    )


def reader_losses(reader: Reader, batch: ReaderExample) -> list[Tensor]:
    reading = reader(batch.scan)
    misses = functional.smooth_l1_loss(reading.offset, batch.offset, reduction="none", beta=0.2) * batch.offset_known
    clear = batch.level != UNKNOWN
    apart = torch.arange(len(USUAL), device=clear.device)[:, None] - batch.level[:, None]
    nearby = (-apart.square().clamp(max=50) / 0.8).softmax(1)
    count = clear.sum().clamp(min=1)
    return [
        2 * _mask_loss(reading.bone, batch.bone, batch.bone_known),
        _peak_loss(reading.centre, batch.centre, batch.centre_known) / 100,
        (misses.sum((1, 2, 3)) / (batch.offset_known.sum((1, 2, 3)) + 100)).mean(),
        0.3 * _mask_loss(reading.rib, batch.rib, batch.rib_known),
        0.6 * functional.cross_entropy(reading.kind, batch.kind, reduction="sum", label_smoothing=0.01) / count,
        0.25 * (functional.cross_entropy(reading.level, nearby, reduction="none") * clear).sum() / count,
    ]


def _fit(
    network: nn.Module,
    example: Callable[[Case, np.random.Generator], Any],
    loss: Callable[..., Any],
    size: int,
    cases: Sequence[Case],
    schedule: Schedule,
    checkpoint: Checkpoint,
) -> list[float]:
    device, chances = next(network.parameters()).device, _chances(cases)
    norms: list[Any] = [module for module in network.modules() if isinstance(module, nn.BatchNorm3d)]
    for norm in norms:
        norm.num_batches_tracked.zero_()

    def batch_loss(random: np.random.Generator) -> Tensor:
        for norm in norms:  # batches are small, so the last steps use the running statistics, as inference will
            norm.train(bool(norm.num_batches_tracked < SETTLED_SHARE * schedule.steps))
        examples = [example(cases[index], random) for index in random.choice(len(cases), size, p=chances)]
        scan, *targets = (torch.stack(field).to(device) for field in zip(*examples))
        return loss(scan.contiguous(memory_format=torch.channels_last_3d), *targets)

    return train(network, batch_loss, schedule, checkpoint, Muon)


def _chances(cases: Sequence[Case]) -> np.ndarray:
    """Longer spines are likelier. Real scans get up to half of the examples, however many are rendered."""
    sizes, real = np.sqrt([len(case.names) for case in cases]), np.array([not case.rendered for case in cases])
    share = max(min(REAL_SHARE, 0.1 * real.sum()), sizes[real].sum() / sizes.sum())
    chances = sizes * np.where(real, share / max(sizes[real].sum(), 1), (1 - share) / max(sizes[~real].sum(), 1))
    return chances / chances.sum()


def _peak_loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy summed over each example, less the target's own entropy."""
    entropy = functional.binary_cross_entropy_with_logits(logits, target, known, reduction="sum")
    return (entropy - functional.binary_cross_entropy(target, target, known, reduction="sum")) / len(target)


def _mask_loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    found, wanted = logits.sigmoid() * known, target * known
    dice = (2 * (found * wanted).sum((1, 2, 3)) + 20) / ((found + wanted).sum((1, 2, 3)) + 20)
    return 2 * functional.binary_cross_entropy_with_logits(logits, target, known) + 1 - dice.mean()
