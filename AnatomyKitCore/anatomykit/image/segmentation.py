"""Named structures on a grid."""

from __future__ import annotations

import colorsys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anatomykit.errors import InputError
from anatomykit.image.grid import EVERYWHERE, Box, Grid, bounding_box, label_boxes
from anatomykit.image.image import Image

MAX_LABEL = 2**31 - 1
MAX_STRUCTURES = 1000
NO_CODE = "^^"
ANATOMY = "SCT^123037004^Anatomical Structure"

Color = tuple[float, float, float]
Part = tuple[Box, np.ndarray]  # a structure's box, and its mask within that


@dataclass(frozen=True)
class Structure:
    """`color` is RGB from 0 to 1; `terminology` is Slicer's seven-field entry, or empty."""

    label: int
    name: str
    color: Color
    terminology: str = ""

    @classmethod
    def numbered(cls, label: int, name: str | None = None) -> Structure:
        """A structure with a colour that follows from its label, far in hue from the next label's."""
        red, green, blue = colorsys.hsv_to_rgb((0.02 + (label - 1) * 0.381966) % 1, 0.7 - 0.15 * (label % 2), 0.95)
        return cls(label, name or f"Label {label}", (round(red, 3), round(green, 3), round(blue, 3)))


def terminology_entry(
    category: str, kind: str, modifier: str = NO_CODE, region: str = NO_CODE, side: str = NO_CODE
) -> str:
    """As Slicer writes it, from codes of the form scheme^value^meaning."""
    lists = "Segmentation category and type - DICOM master list", "Anatomic codes - DICOM master list"
    return "~".join([lists[0], category, kind, modifier, lists[1], region, side])


def label_type(labels: Iterable[int]) -> np.dtype:
    """The smallest type for these labels that every viewer reads."""
    largest = max(labels, default=0)
    return np.dtype(np.uint8 if largest < 2**8 else np.uint16 if largest < 2**16 else np.int32)


def part_of(mask: np.ndarray, corner: Iterable[int] = (0, 0, 0)) -> Part | None:
    """Of a mask whose first voxel lies at `corner`; None if it is empty."""
    if not (box := bounding_box(mask)):
        return None
    return tuple(slice(side.start + at, side.stop + at) for side, at in zip(box, corner)), mask[box].astype(
        bool, copy=False
    )


def labels_in(image: Image) -> list[int]:
    """The non-zero values of a label image, which must be whole numbers."""
    found: set[int] = set()
    for plane in image.array:
        changes = plane[:, 1:][plane[:, 1:] != plane[:, :-1]]  # far fewer values to sort than the plane has
        values = np.unique(np.concatenate([plane[:, 0], changes]))
        if len(wrong := values[(values != np.round(values)) | (values < 0) | (values > MAX_LABEL)]):
            kind = "fractional" if wrong[0] != np.round(wrong[0]) else "out-of-range"
            raise InputError(
                image.source,
                f"it has {kind} label values such as {wrong[0]:.7g}",
                "use whole numbers from 0 up, and resample labels with nearest-neighbour interpolation",
            )
        found.update(map(int, values))
        if len(found) > MAX_STRUCTURES + 1:
            raise InputError(
                image.source, f"it has over {MAX_STRUCTURES} different values", "give the labels here, not the scan"
            )
    return sorted(found - {0})


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Structures drawn with their labels into layers. Each lies in one layer; overlapping ones take several."""

    layers: tuple[np.ndarray, ...]
    grid: Grid
    structures: tuple[Structure, ...]
    source: str = "the labels"

    @classmethod
    def from_labels(cls, image: Image, names: Mapping[int, str] | None = None) -> Segmentation:
        labels = labels_in(image)
        structures = tuple(Structure.numbered(label, (names or {}).get(label)) for label in labels)
        return cls((image.array.astype(label_type(labels), copy=False),), image.grid, structures, image.source)

    @classmethod
    def from_masks(
        cls, grid: Grid, structures: Iterable[Structure], masks: Iterable[np.ndarray], source: str = "the labels"
    ) -> Segmentation:
        """From one whole mask per structure."""
        return cls.from_parts(grid, structures, map(part_of, masks), source)

    @classmethod
    def from_parts(
        cls, grid: Grid, structures: Iterable[Structure], parts: Iterable[Part | None], source: str = "the labels"
    ) -> Segmentation:
        """Each structure goes into the first layer above all that it overlaps, so a later one lies on top."""
        structures = tuple(structures)
        layers = [np.zeros(grid.shape, label_type(s.label for s in structures))]
        for structure, part in zip(structures, parts, strict=True):
            if part:
                box, inside = part
                free = max((n + 1 for n, layer in enumerate(layers) if layer[box][inside].any()), default=0)
                if free == len(layers):
                    layers.append(np.zeros(grid.shape, layers[0].dtype))
                layers[free][box][inside] = structure.label
        return cls(tuple(layers), grid, structures, source)

    @cached_property
    def places(self) -> dict[int, tuple[int, Box]]:
        """The layer and bounding box of each label that has any voxels."""
        known = {structure.label for structure in self.structures}
        boxes = enumerate(map(label_boxes, self.layers))
        return {label: (layer, box) for layer, found in boxes for label, box in found.items() if label in known}

    def mask(self, label: int, box: Box = EVERYWHERE) -> np.ndarray:
        layer, _ = self.places.get(label, (0, None))
        return self.layers[layer][box] == label

    def volume_ml(self, label: int) -> float:
        if label not in self.places:
            return 0.0
        return int(np.count_nonzero(self.mask(label, self.places[label][1]))) * self.grid.voxel_mm3 / 1000

    def flattened(self) -> Image:
        """One label per voxel; where structures overlap, the upper layer's."""
        flat = self.layers[0]
        for layer in self.layers[1:]:
            flat = np.where(layer != 0, layer, flat)
        return Image(flat, self.grid, self.source)

    def on(self, grid: Grid) -> Segmentation:
        """The same structures on another grid, by nearest neighbour."""
        if grid is self.grid:
            return self
        layers = tuple(Image(layer, self.grid).nearest_on(grid).array for layer in self.layers)
        return replace(self, layers=layers, grid=grid)
