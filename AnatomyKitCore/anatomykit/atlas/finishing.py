"""The last steps on fused or refined labels: a graph cut, and mending stray pieces and holes."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from anatomykit.atlas.classes import Classes
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.member import Atlas
from anatomykit.graph.cut import Smoothness, alpha_expansion
from anatomykit.image import Image
from anatomykit.image.grid import Box, enclosing, label_boxes
from anatomykit.image.pieces import holes, stray_pieces
from anatomykit.image.volume import Volume

SMOOTHNESS = Smoothness(uniform=0.01, contrast=0.35, sigma=0.06, neighbours=6)
IN_BAND = 0.02  # a class may take the voxels where it has at least this share
NEGLIGIBLE = 0.01  # of a class's volume


def finished(finish: str, scan: Volume, shares: Shares, solid: Collection[int]) -> Shares:
    """By one of `FINISHES`, on the CPU."""
    shares = shares.cpu()
    if finish in ("cut", "both"):
        shares = graph_cut(scan, shares)
    return mended(shares, solid) if finish in ("mend", "both") else shares


def graph_cut(scan: Volume, shares: Shares, free: Tensor | None = None) -> Shares:
    """Only the `free` voxels may change, if they are given."""
    boxes = {n: box for n, box in shares.boxes(margin=2).items() if free is None or free[box].any()}
    if not (everything := enclosing(list(boxes.values()))):
        return shares

    def costs(number: int, box: Box) -> np.ndarray:
        share = shares.share_of([number], box)
        band = share >= IN_BAND if free is None else (share >= IN_BAND) & free[box]
        return torch.where(band | (shares.classes[0][box] == number), -(share + 1e-6).log(), np.inf).numpy()

    image = Image(scan.data[0].cpu().numpy(), scan.grid)
    return shares.led_by(alpha_expansion(image, shares.classes[0].numpy(), {0: everything, **boxes}, costs, SMOOTHNESS))


def mended(shares: Shares, solid: Collection[int]) -> Shares:
    """Give the stray pieces of the `solid` classes to the runner-up, and fill their holes of background."""
    labels, seconds = shares.classes[0].numpy().copy(), shares.classes[1].numpy()
    for number, box in label_boxes(labels).items():
        if number in solid:
            mask = labels[box] == number
            strays = stray_pieces(mask)[0]
            labels[box][strays] = np.where(seconds[box] == number, 0, seconds[box])[strays]
            labels[box][holes(mask)[0] & (labels[box] == 0)] = number
    return shares.led_by(labels)


def solid_classes(atlases: Sequence[Atlas], classes: Classes) -> list[int]:
    """The classes that most of these atlases draw without small pieces or holes to speak of."""
    verdicts: dict[int, list[bool]] = {}
    for atlas in atlases:
        for number, box in label_boxes(atlas.voxel_classes).items():
            part = atlas.voxel_classes[box]
            mask = part == number
            loose = stray_pieces(mask)[0].sum() + (holes(mask)[0] & (part == 0)).sum()
            verdicts.setdefault(classes.index(atlas.classes[number]), []).append(loose <= NEGLIGIBLE * mask.sum())
    return sorted(number for number, solid in verdicts.items() if np.mean(solid) >= 0.75)
