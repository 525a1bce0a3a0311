"""Labels as Slicer holds them. They are copied out as they are, and the worker does the slow conversion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from anatomykit.image import Grid, Image, Segmentation, Structure
from anatomykit.image.segmentation import label_type


@dataclass(frozen=True)
class DrawnSegment:
    """`layer` is None when nothing is drawn. `from_result` is false for a segment that the user made."""

    id: str
    structure: Structure
    layer: int | None
    value: int
    from_result: bool


@dataclass(frozen=True)
class Drawing:
    """A segmentation node. Each layer has a grid and voxel values of its own."""

    layers: tuple[Image, ...]
    segments: tuple[DrawnSegment, ...]
    source: str

    def only(self, from_result: bool) -> "Drawing":
        return replace(self, segments=tuple(each for each in self.segments if each.from_result == from_result))

    def on(self, grid: Grid) -> Segmentation:
        kind = label_type(segment.structure.label for segment in self.segments)
        layers = []
        for number, layer in enumerate(self.layers):
            if segments := [segment for segment in self.segments if segment.layer == number]:
                labels = np.zeros(layer.array.shape, kind)
                for segment in segments:
                    labels[layer.array == segment.value] = segment.structure.label
                layers.append(_placed(Image(labels, layer.grid), grid))
        structures = tuple(segment.structure for segment in self.segments)
        return Segmentation(tuple(layers) or (np.zeros(grid.shape, kind),), grid, structures, self.source)


@dataclass(frozen=True)
class LabelMap:
    """A label map volume, and the names that its colour table gives."""

    image: Image
    names: Mapping[int, str]

    def on(self, grid: Grid) -> Segmentation:
        return Segmentation.from_labels(self.image, self.names).on(grid)


Labels = Drawing | LabelMap


def _placed(labels: Image, grid: Grid) -> np.ndarray:
    """Slicer crops a layer to what is drawn, so only that part of `grid` needs filling."""
    whole = np.zeros(grid.shape, labels.array.dtype)
    box = grid.box_around(labels.grid.corners)
    if whole[box].size:
        whole[box] = labels.nearest_on(grid.crop(box)).array
    return whole
