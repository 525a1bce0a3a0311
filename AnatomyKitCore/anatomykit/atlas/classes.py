"""Overlapping structures as one map: a class is the set of labels that a voxel has, and class 0 is the empty set."""

from collections.abc import Mapping

import numpy as np

from anatomykit.image import Segmentation

Classes = tuple[tuple[int, ...], ...]


def encode(segmentation: Segmentation, labels: Mapping[int, int]) -> tuple[np.ndarray, Classes]:
    """Each voxel's class, and each class's labels after renumbering by `labels`."""
    voxels = np.zeros(segmentation.grid.shape, np.int16)
    classes: list[tuple[int, ...]] = [()]
    for label, (_, box) in segmentation.places.items():
        inside = segmentation.mask(label, box)
        before, which = np.unique(voxels[box][inside], return_inverse=True)
        voxels[box][inside] = len(classes) + which
        classes += [tuple(sorted((*classes[old], labels[label]))) for old in before]
    return voxels.astype(np.uint8 if len(classes) <= 256 else np.int16), tuple(classes)


def holding(classes: Classes, label: int) -> list[int]:
    """The classes that are part of a structure."""
    return [number for number, labels in enumerate(classes) if label in labels]
