"""Giving edited labels other values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from anatomykit.image import Segmentation, Structure
from anatomykit.image.segmentation import label_type


def renumbered(labels: Segmentation, structures: Sequence[Structure], values: Mapping[int, int]) -> Segmentation:
    """With `structures` in place of its own. `values` gives the new label of each drawn one that stays."""
    layers = tuple(np.zeros(layer.shape, label_type(s.label for s in structures)) for layer in labels.layers)
    for old, new in values.items():
        layer, box = labels.places[old]
        layers[layer][box][labels.mask(old, box)] = new
    return replace(labels, layers=layers, structures=tuple(structures))
