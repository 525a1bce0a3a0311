"""Each atlas of a model segmented from the others: the examples that the learned stages are trained on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from anatomykit.atlas.ballots import Ballots, collect
from anatomykit.atlas.frame import Frame
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.propagation import Alignment, align
from anatomykit.atlas.settings import DEFAULTS
from anatomykit.image import Image
from anatomykit.image.volume import points_of


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """`image` is atlas `index` in its own units. `truth` lies on the ballots' grid; both use the model's classes."""

    index: int
    image: Image
    alignment: Alignment
    ballots: Ballots
    truth: Tensor


def rehearsals(model: AtlasModel, device: torch.device, indices: Iterable[int] | None = None) -> Iterator[Rehearsal]:
    """For every atlas, or those at `indices`, of a model with two or more. The frame is averaged anew without it."""
    for index in range(len(model.atlases)) if indices is None else indices:
        atlas = model.atlases[index]
        kept = [number for number in range(len(model.atlases)) if number != index]
        atlases, fields = tuple(model.atlases[n] for n in kept), [model.frame.fields[n] for n in kept]
        structures = tuple(s for s in model.structures if any(s.label in other.boxes for other in atlases))
        others = AtlasModel(structures, atlases, Frame.assemble(atlases, fields, model.frame.scales))
        image = atlas.image()
        alignment = align(image.upright(), others, DEFAULTS, device, placed=atlas)
        ballots = collect(image.upright(), others, alignment, device, model.classes)
        truth = atlas.classes_at(points_of(ballots.grid, device), model.classes)
        yield Rehearsal(index, image, alignment, ballots, truth)
