"""Agreement between a segmentation and a reference: overlap, surface distances and volumes."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from anatomykit.errors import InputError
from anatomykit.image import Grid, Image, Segmentation, SegmentationSource, as_segmentation
from anatomykit.image.files import split_name
from anatomykit.image.grid import enclosing
from anatomykit.image.limits import reading
from anatomykit.image.matching import match_structures


def compare(labels: SegmentationSource, reference: SegmentationSource) -> list[dict[str, Any]]:
    """One row per structure of either, matched by name, terminology or value. Distances to nothing are None."""
    found, wanted = _read_both(labels, reference)
    structures, numbering = match_structures(wanted.structures, found)
    ours = {theirs: own for own, theirs in numbering.items()}
    grid = _covering_both(wanted, found)
    found, wanted = found.on(grid), wanted.on(grid)
    return [
        {"label": s.label, "name": s.name, **agreement(found, ours.get(s.label), wanted, s.label)}
        for s in structures
        if s.label in ours or s.label in wanted.places
    ]


def agreement(found: Segmentation, label: int | None, wanted: Segmentation, wanted_label: int) -> dict[str, Any]:
    """For one structure in each of two segmentations on one grid."""
    sides = ((found, label), (wanted, wanted_label))
    volumes = [0.0 if value is None else one.volume_ml(value) for one, value in sides]
    row: dict[str, Any] = {"dice": 0.0, "mean_surface_distance_mm": None, "hausdorff95_mm": None}
    if label and all(volumes) and (box := enclosing([found.places[label][1], wanted.places[wanted_label][1]])):
        first, second = found.mask(label, box), wanted.mask(wanted_label, box)
        surfaces = [wanted.grid.to_world(np.argwhere(m & ~ndimage.binary_erosion(m))) for m in (first, second)]
        distances = [cKDTree(to).query(start)[0] for start, to in (surfaces, surfaces[::-1])]
        row = {
            "dice": float(2 * (first & second).sum() / (first.sum() + second.sum())),
            "mean_surface_distance_mm": float(np.concatenate(distances).mean()),
            "hausdorff95_mm": float(max(np.percentile(one_way, 95) for one_way in distances)),
        }
    return {**row, "volume_ml": volumes[0], "reference_volume_ml": volumes[1]}


def _read_both(labels: SegmentationSource, reference: SegmentationSource) -> tuple[Segmentation, Segmentation]:
    """DICOM is read last, as its contours and a cine's frames take their voxels from the other."""
    swap = _borrows_voxels(reference) > _borrows_voxels(labels)
    first = as_segmentation(labels if swap else reference)
    second = as_segmentation(reference if swap else labels, scan=Image(first.layers[0], first.grid))
    return (first, second) if swap else (second, first)


def _borrows_voxels(source: SegmentationSource) -> bool:
    if isinstance(source, Segmentation | Image) or split_name(source)[1] or not Path(source).exists():
        return False
    from anatomykit.image.dicom.labels import labels_at

    with reading(Path(source)):
        return not labels_at(Path(source)).planes


def _covering_both(reference: Segmentation, other: Segmentation) -> Grid:
    """The reference's voxels, continued as far as the other's structures reach: a cropped file hides nothing."""
    grid = reference.grid
    if grid.matches(other.grid) or not other.places:
        return grid
    corners = grid.to_index(np.vstack([other.grid.crop(box).corners for _, box in other.places.values()]))
    if (corners.max(0) < -np.array(grid.shape)).any() or (corners.min(0) > 2 * np.array(grid.shape)).any():
        raise InputError(other.source, f"it lies far from {reference.source}", "compare labels of the same scan")
    low = np.minimum(np.ceil(corners.min(0)), 0)
    high = np.maximum(np.floor(corners.max(0)) + 1, grid.shape)
    affine = grid.affine.copy()
    affine[:3, 3] = grid.to_world(low)
    return Grid(tuple((high - low).astype(int).tolist()), affine)
