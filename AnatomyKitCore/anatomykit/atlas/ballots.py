"""The registered atlases' images and labels on the target's own voxels, ready to be fused."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from anatomykit.atlas.classes import Classes
from anatomykit.atlas.member import Atlas, fusion_spacing
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.propagation import Alignment, Registered
from anatomykit.device import each
from anatomykit.image import Grid, Image
from anatomykit.image.grid import apply_affine, bounding_box
from anatomykit.image.volume import depth_inside, local_maximum, points_of, transformed

ABSTAINS = -1
MARGIN_VOXELS = 5


@dataclass(frozen=True)
class Ballots:
    """`target` is (k, j, i); `images` and `votes` are (atlas, k, j, i). A vote is a class or `ABSTAINS`."""

    grid: Grid
    target: Tensor
    images: Tensor
    votes: Tensor
    fits: Tensor
    class_count: int


def collect(
    image: Image, model: AtlasModel, alignment: Alignment, device: torch.device, classes: Classes | None = None
) -> Ballots:
    """The votes are numbered by `classes`, which are the model's unless given."""
    classes = classes or model.classes
    part = image.crop(image.grid.box_around(apply_affine(np.linalg.inv(alignment.affine), alignment.region)))
    finest_atlas = min(float(atlas.grid.spacing.min()) for atlas in model.atlases)
    target = alignment.window.working_copy(part, max(fusion_spacing(part.grid), finest_atlas), device)
    target = target.crop(_labelled_box(target.grid, model, alignment, device))
    images = torch.empty(len(alignment.atlases), *target.grid.shape, device=device)
    votes = torch.empty_like(images, dtype=torch.int16)

    def carry(number: int) -> None:
        registered = alignment.atlases[number]
        points = _sources(target.grid, model, alignment, registered)
        images[number] = model.atlases[registered.index].scan(device).at(points)[0]
        votes[number] = _votes_at(points, model.atlases[registered.index], classes)

    list(each(carry, range(len(images))))
    labels = [set(model.atlases[registered.index].boxes) for registered in alignment.atlases]
    _abstain_on_missing(votes, labels, classes)
    fits = images.new_tensor([registered.fit for registered in alignment.atlases])
    return Ballots(target.grid, target.data[0].contiguous(), images, votes, fits, len(classes))


def _sources(grid: Grid, model: AtlasModel, alignment: Alignment, registered: Registered) -> Tensor:
    """Where each voxel of `grid` lies in the atlas's own space."""
    field, placed = registered.field, grid.moved(alignment.affine)
    nodes = placed.coarsened(float(field.grid.spacing[0]) / 2)  # parallel to `grid`, so that the last step is separable
    points = points_of(placed, field.data.device).add_(field.on(nodes).on(placed).data)
    return transformed(np.linalg.inv(model.atlases[registered.index].affine), points)


def _votes_at(points: Tensor, atlas: Atlas, classes: Classes) -> Tensor:
    return atlas.classes_at(points, classes).masked_fill_(depth_inside(atlas.grid, points) < 0, ABSTAINS)


def _labelled_box(grid: Grid, model: AtlasModel, alignment: Alignment, device: torch.device) -> tuple[slice, ...]:
    """The voxels near any atlas's labels, found on a coarser grid."""
    coarse = grid.coarsened(2 * grid.voxel_mm3 ** (1 / 3))
    labelled = torch.zeros(coarse.shape, dtype=torch.bool, device=device)

    def carry(one: Registered) -> Tensor:
        return _votes_at(_sources(coarse, model, alignment, one), model.atlases[one.index], model.classes)

    for votes in each(carry, alignment.atlases):
        labelled |= votes > 0
    box = bounding_box(labelled.cpu().numpy())
    return grid.box_around(coarse.crop(box).corners if box else grid.corners, MARGIN_VOXELS * grid.voxel_mm3 ** (1 / 3))


def _abstain_on_missing(votes: Tensor, labels: list[set[int]], classes: Classes) -> None:
    """An atlas that lacks a structure has no say wherever another atlas puts it."""
    everything = set.union(*labels)
    cast = votes.clone() if any(own != everything for own in labels) else votes
    for ballot, own in zip(votes, labels):
        if unknown := [number for number, members in enumerate(classes) if (everything - own) & set(members)]:
            rest = {tuple(label for label in classes[number] if label in own) for number in unknown}
            silent = [number for number, members in enumerate(classes) if members in rest]
            claimed = local_maximum(torch.isin(cast, votes.new_tensor(unknown)).any(0))
            ballot.masked_fill_(claimed & torch.isin(ballot, votes.new_tensor(silent)), ABSTAINS)
