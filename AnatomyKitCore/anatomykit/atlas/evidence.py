"""What the atlases say about a scan, and the labels that follow from it on the scan's own grid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from anatomykit.atlas.classes import Classes, holding
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.settings import Settings
from anatomykit.image import Grid, Image, Segmentation, Structure
from anatomykit.image.grid import EVERYWHERE
from anatomykit.image.segmentation import label_type
from anatomykit.image.volume import Volume

SLAB_VOXELS = 8_000_000


@dataclass(frozen=True, eq=False)
class Evidence:
    """The slow part's outcome. `shares` and the normalised `scan` lie on a working grid along the input's axes."""

    grid: Grid
    scan: Volume
    shares: Shares
    classes: Classes
    structures: tuple[Structure, ...]
    in_view: dict[int, float]  # the share of each structure that the registration puts in the field of view
    atlases: dict[str, float]  # the fit of each atlas that was fused
    confidence: dict[int, float]  # each structure's predicted Dice
    trusted: bool
    warnings: tuple[str, ...]
    settings: Settings


def to_segmentation(evidence: Evidence, shares: Shares) -> Segmentation:
    """Interpolate each class's share to the input's voxels, in its own box and in slabs, and keep the largest."""
    voxels = Image(np.zeros(evidence.grid.shape, label_type([len(evidence.classes)])), evidence.grid).upright()
    working = evidence.scan.grid
    region = voxels.crop(voxels.grid.box_around(working.corners))
    if region.grid.matches(working):
        region.array[:] = shares.classes[0].numpy()
    else:
        boxes = {0: EVERYWHERE} | shares.boxes(margin=1)
        volumes = {n: Volume(shares.share_of([n], box)[None], working.crop(box)) for n, box in boxes.items()}
        for slab in _slabs(region):
            leading = torch.zeros(slab.grid.shape)
            for number, volume in volumes.items():
                box = slab.grid.box_around(volume.grid.corners)
                if leading[box].numel():
                    share = volume.on(slab.grid.crop(box)).data[0]
                    np.copyto(slab.array[box], number, where=(share > leading[box]).numpy())
                    torch.maximum(leading[box], share, out=leading[box])
    return _decode(voxels.oriented_like(evidence.grid).array, evidence)


def _slabs(image: Image) -> Iterator[Image]:
    step = max(1, SLAB_VOXELS // math.prod(image.grid.shape[1:]))
    for start in range(0, image.grid.shape[0], step):
        yield image.crop((slice(start, start + step), slice(None), slice(None)))


def _decode(voxels: np.ndarray, evidence: Evidence) -> Segmentation:
    """Structures that overlap in any atlas get layers of their own, the one with fewer classes above."""
    parts = {structure.label: holding(evidence.classes, structure.label) for structure in evidence.structures}
    tables: list[np.ndarray] = []
    for label in sorted(parts, key=lambda label: -len(parts[label])):
        free = max((n + 1 for n, table in enumerate(tables) if table[parts[label]].any()), default=0)
        if free == len(tables):
            tables.append(np.zeros(len(evidence.classes), label_type(parts)))
        tables[free][parts[label]] = label
    layers = tuple(np.empty(voxels.shape, table.dtype) for table in tables)
    for layer, table in zip(layers, tables):
        for plane, classes in zip(layer, voxels):
            table.take(classes, out=plane)
    return Segmentation(layers, evidence.grid, evidence.structures)
