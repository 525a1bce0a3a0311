"""Comparing and splicing two segmentations on one grid, each structure within its own box."""

from dataclasses import replace

import numpy as np

from anatomykit.image.grid import Box, enclosing
from anatomykit.image.segmentation import Part, Segmentation


def differences(first: Segmentation, second: Segmentation) -> np.ndarray:
    """Where any of `first`'s structures differs, however the two arrange their layers."""
    different = np.zeros(first.grid.shape, bool)
    for structure in first.structures:
        if box := box_in_both(structure.label, first, second):
            different[box] |= first.mask(structure.label, box) != second.mask(structure.label, box)
    return different


def choose(where: np.ndarray, inside: Segmentation, outside: Segmentation) -> Segmentation:
    """`inside`'s structures, as `inside` draws them `where` and as `outside` does elsewhere.

    Of two that overlap, the one in the higher layer of `inside` stays on top.
    """

    def part(label: int) -> Part | None:
        box = box_in_both(label, inside, outside)
        return (box, np.where(where[box], inside.mask(label, box), outside.mask(label, box))) if box else None

    layers = {label: layer for label, (layer, _) in (outside.places | inside.places).items()}
    upwards = sorted(inside.structures, key=lambda structure: layers.get(structure.label, 0))
    chosen = Segmentation.from_parts(inside.grid, upwards, (part(each.label) for each in upwards), inside.source)
    return replace(chosen, structures=inside.structures)


def box_in_both(label: int, first: Segmentation, second: Segmentation) -> Box | None:
    return enclosing([each.places[label][1] for each in (first, second) if label in each.places])
