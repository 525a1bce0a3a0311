"""Comparing and splicing two segmentations on one grid, each structure within its own box."""

import numpy as np

from anatomykit.image.grid import Box, enclosing
from anatomykit.image.segmentation import Segmentation, label_type


def differences(first: Segmentation, second: Segmentation) -> np.ndarray:
    """Where any of `first`'s structures differs, however the two arrange their layers."""
    different = np.zeros(first.grid.shape, bool)
    for structure in first.structures:
        if box := box_in_both(structure.label, first, second):
            different[box] |= first.mask(structure.label, box) != second.mask(structure.label, box)
    return different


def choose(where: np.ndarray, inside: Segmentation, outside: Segmentation) -> Segmentation:
    """`inside`'s structures, as `inside` draws them `where` and as `outside` does elsewhere."""
    layers = [np.zeros(inside.grid.shape, label_type(s.label for s in inside.structures))]
    for structure in inside.structures:
        if box := box_in_both(structure.label, inside, outside):
            mask = np.where(where[box], inside.mask(structure.label, box), outside.mask(structure.label, box))
            if all(layer[box][mask].any() for layer in layers):
                layers.append(np.zeros_like(layers[0]))
            next(layer for layer in layers if not layer[box][mask].any())[box][mask] = structure.label
    return Segmentation(tuple(layers), inside.grid, inside.structures, inside.source)


def box_in_both(label: int, first: Segmentation, second: Segmentation) -> Box | None:
    return enclosing([each.places[label][1] for each in (first, second) if label in each.places])
