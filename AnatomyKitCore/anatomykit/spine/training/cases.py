"""A labelled spine, in the form that training uses."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from anatomykit.image import Grid, Image, Segmentation, Structure
from anatomykit.image.grid import label_boxes
from anatomykit.image.intensity import AIR_HU, Window
from anatomykit.spine.levels import LABELS, NAMES, SACRUM, level_named
from anatomykit.spine.networks import FINDER_MM, READER_MM

RIB = 30
COARSE_MM = 3.5
CPU = torch.device("cpu")
HOUNSFIELD = Window(AIR_HU, 1500, True)


@dataclass(frozen=True, eq=False)
class Case:
    """`labels` has VerSe's values and `RIB`. `centres` (n, 3) belong to `names`, from the head down.

    `scan` and `coarse` are Hounsfield units for the reader and the finder; a bare label map has neither.
    """

    labels: Image
    names: tuple[str, ...]
    centres: np.ndarray
    has_ribs: bool
    scan: Image | None = None
    coarse: Image | None = None
    rendered: bool = False

    def showing(self, scan: Image, rendered: bool = False) -> Case:
        fine = _reduced(scan.upright(), READER_MM)
        return replace(self, scan=fine, coarse=_reduced(fine, FINDER_MM), rendered=rendered)

    @property
    def sharp(self) -> bool:
        """Whether its slices can show the outline of a vertebra. Coarser ones teach centres and levels alone."""
        return bool(np.median(self.labels.grid.spacing) < COARSE_MM)

    def centre(self, name: str) -> np.ndarray:
        return self.centres[self.names.index(name)]

    def known_span(self, along: np.ndarray) -> tuple[float, float]:
        """Between which distances down the spine the labels are complete, given those of the centres."""
        first, last = np.diff(along)[[0, -1]] / 2
        return (
            -np.inf if self.names[0] == "C1" else along[0] - first,
            np.inf if self.names[-1] == SACRUM else along[-1] + last,
        )


def upright_labels(segmentation: Segmentation) -> Image:
    """The labels along the patient's axes, no finer than training needs."""
    labels = segmentation.flattened().upright()
    grid = labels.grid.coarsened(READER_MM)
    picks = [((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(grid.shape, labels.grid.shape)]
    return Image(labels.array[np.ix_(*picks)], grid, labels.source)


def case_of(labels: Image, structures: tuple[Structure, ...]) -> Case | None:
    """None unless two or more whole vertebrae are labelled."""
    values = np.zeros(int(labels.array.max()) + 1, np.uint8)
    own: dict[str, int] = {}
    for structure in (each for each in structures if each.label < len(values)):
        if level := level_named(structure.name):
            values[structure.label] = LABELS[level]
            if level not in own or "sacrum" not in structure.name.lower():  # S1 alone, where it has its own label
                own[level] = structure.label
        elif structure.name.lower().startswith("rib"):
            values[structure.label] = RIB
    boxes, centres = label_boxes(labels.array), {}
    for name in (name for name in NAMES if own.get(name) in boxes):
        part = labels.crop(boxes[own[name]])
        centre = body_centre(part.array == own[name], part.grid, name)
        if labels.grid.contains(centre + np.outer([-1, 1], [0, 0, 6 if name[0] == "C" else 11])).all():
            centres[name] = centre
    if len(centres) < 2:
        return None
    merged = replace(labels, array=values[labels.array])
    return Case(merged, tuple(centres), np.array(list(centres.values())), bool((values == RIB).any()))


def body_centre(mask: np.ndarray, grid: Grid, name: str) -> np.ndarray:
    """The middle of the bulkiest part. The atlas has no body, and takes the front of its ring, where the dens is."""
    points = grid.to_world(np.argwhere(mask))
    if name == "C1":
        return (points.mean(0) + points[points[:, 1] <= np.median(points[:, 1])].mean(0)) / 2
    if name == "C2":  # without the dens
        mask = mask.copy()
        mask[mask] = points[:, 2] <= points[:, 2].max() - 0.35 * np.ptp(points[:, 2])
    if name == SACRUM:  # the first segment: between the wings, and at the top
        middle = np.abs(points[:, 0] - points[:, 0].mean())
        mask = mask.copy()
        mask[mask] = (middle < 22) & (points[:, 2] > points[middle <= middle.min() + 10, 2].max() - 45)
    size = (mask.sum() * grid.voxel_mm3) ** (1 / 3)
    bulk = ndimage.gaussian_filter(mask.astype(np.float32), 0.2 * size / grid.spacing, mode="constant")
    pieces, _ = ndimage.label(bulk > 0.7 * bulk.max())
    return grid.to_world(np.argwhere(pieces == pieces.flat[bulk.argmax()]).mean(0))


def _reduced(scan: Image, spacing: float) -> Image:
    reduced = HOUNSFIELD.reduce(scan, spacing, CPU)
    return Image(reduced.data[0].numpy().astype(np.int16), reduced.grid, scan.source)
