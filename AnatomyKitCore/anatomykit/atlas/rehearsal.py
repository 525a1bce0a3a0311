"""Each atlas of a model segmented from the others: the examples that the learned stages are trained on."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from anatomykit import progress
from anatomykit.atlas.assembly import reduced
from anatomykit.atlas.ballots import Ballots, collect
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.propagation import Alignment, align
from anatomykit.atlas.settings import Settings
from anatomykit.image import Image
from anatomykit.image.volume import points_of


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """`image` is atlas `index` in its own units. `truth` lies on the ballots' grid; both use the model's classes."""

    index: int
    registration: str
    image: Image
    others: AtlasModel
    alignment: Alignment
    ballots: Ballots
    truth: Tensor


def rehearsals(
    model: AtlasModel,
    device: torch.device,
    indices: Iterable[int] | None = None,
    without: Collection[int] = (),
    registrations: Sequence[str] = ("dense",),
) -> Iterator[Rehearsal]:
    """For every atlas, or those at `indices`. Neither it nor the atlases `without` vote, or shape the frame."""
    for index in range(len(model.atlases)) if indices is None else indices:
        atlas, others = model.atlases[index], reduced(model, [index, *without], device)
        image = atlas.image()
        for registration in registrations:
            with progress.reporting(None):
                alignment = align(image.upright(), others, Settings(registration=registration), device, placed=atlas)
            ballots = collect(image.upright(), others, alignment, device, model.classes)
            truth = atlas.classes_at(points_of(ballots.grid, device), model.classes)
            yield Rehearsal(index, registration, image, others, alignment, ballots, truth)
