"""A segmentation cropped to what is drawn, so that Slicer's own thread has little to copy."""

from dataclasses import dataclass

import numpy as np

from anatomykit.image import Grid, Segmentation, Structure
from anatomykit.image.grid import Box, enclosing


@dataclass(frozen=True)
class Display:
    """`layers` hold only `box` of `grid`. `layer_numbers` is by label, and omits empty structures."""

    grid: Grid
    box: Box
    layers: tuple[np.ndarray, ...]
    structures: tuple[Structure, ...]
    layer_numbers: dict[int, int]


def display(segmentation: Segmentation) -> Display:
    box = enclosing([box for _, box in segmentation.places.values()]) or (slice(0, 1),) * 3
    numbers = {label: layer for label, (layer, _) in segmentation.places.items()}
    layers = tuple(layer[box] for layer in segmentation.layers)
    return Display(segmentation.grid, box, layers, segmentation.structures, numbers)
