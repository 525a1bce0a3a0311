"""Radiotherapy structure sets (PS3.3 A.19): closed contours, filled slice by slice."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset

from anatomykit.errors import InputError
from anatomykit.image.dicom.lattice import normal_of, stack
from anatomykit.image.grid import Grid, scale_and_shift
from anatomykit.image.limits import DAMAGED, check_size
from anatomykit.image.polygons import filled
from anatomykit.image.segmentation import Part, Segmentation, Structure, part_of

ON_SLICE = 0.25  # of the step between slices
OWN_PIXELS, FINEST_MM = 512, 0.25


def read(dataset: Dataset, grid: Grid | None, source: Path) -> Segmentation:
    """On the voxels of `grid` if the contours follow its slices, and else on slices of their own.

    A voxel is inside if its centre is, and a contour within another is a hole. Points and open lines are left out.
    """
    stored = dataset.get_item("ROIContourSequence")
    if stored is None or (isinstance(stored, RawDataElement) and len(stored.value or b"") < stored.length):
        raise InputError(source, *DAMAGED)
    names = {int(item.ROINumber): item.get("ROIName") for item in dataset.StructureSetROISequence}
    shift = 1 - min([*names, 1])  # some systems number from 0
    drawn = {
        _structure(item, int(item.ReferencedROINumber) + shift, names.get(int(item.ReferencedROINumber))): contours
        for item in dataset.ROIContourSequence
        if (contours := _closed_contours(item))
    }
    if not drawn:
        raise InputError(source, "it has no closed contour", "give a structure set with outlined structures")
    contours = [contour for each in drawn.values() for contour in each]
    lattice = (grid and _along_slices(grid, contours)) or _own_lattice(contours, source)
    indices = lattice.to_index(np.vstack(contours))
    low, high = indices.min(0).round(), indices.max(0).round()
    lattice = Grid(tuple(int(side) for side in high - low + 1), lattice.affine @ scale_and_shift(shift=low))
    check_size(source, lattice.shape, 1)
    return Segmentation.from_parts(lattice, drawn, (_filled(each, lattice) for each in drawn.values()), str(source))


def _structure(item: Dataset, label: int, name: str | None) -> Structure:
    structure = Structure.numbered(label, name)
    if len(color := item.get("ROIDisplayColor") or []) != 3:
        return structure
    red, green, blue = (round(part / 255, 3) for part in color)
    return replace(structure, color=(red, green, blue))


def _closed_contours(roi: Dataset) -> list[np.ndarray]:
    """Parsed by numpy: pydicom makes an object of every coordinate."""
    closed = (each for each in roi.get("ContourSequence") or [] if each.ContourGeometricType.startswith("CLOSED"))
    texts = filter(None, (each.get_item("ContourData").value for each in closed if "ContourData" in each))
    contours = (np.array(text.strip(b" \0").split(b"\\"), float).reshape(-1, 3) for text in texts)
    return [contour for contour in contours if len(contour) > 2]


def _along_slices(grid: Grid, contours: list[np.ndarray]) -> Grid | None:
    """`grid` with its axes turned so that each contour lies in a slice, unless slices would stay empty between them."""
    indices = [grid.to_index(contour) for contour in contours]
    offsets = np.max([np.abs(each - each[0].round()).max(0) for each in indices], axis=0)
    axis = int(offsets.argmin())
    gaps = np.diff(np.unique([each[0, axis].round() for each in indices]))
    if offsets[axis] > ON_SLICE or (len(gaps) > 1 and gaps.min() > 1):
        return None
    return Grid((1, 1, 1), grid.affine[:, [axis, *sorted({0, 1, 2} - {axis}), 3]])


def _own_lattice(contours: list[np.ndarray], source: Path) -> Grid:
    centred = np.vstack([contour - contour.mean(0) for contour in contours])
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    across = np.eye(3)[np.abs(normal).round(3).argmin()]
    across -= (across @ normal) * normal
    pixel = max(FINEST_MM, np.ptp(np.vstack(contours), axis=0).max() / OWN_PIXELS)
    steps = pixel * np.array([np.cross(normal, across), across]) / np.linalg.norm(across)
    normal = normal_of(steps)
    heights = np.array([contour.mean(0) @ normal for contour in contours]).round(1)
    lattice, _ = stack(heights[:, None] * normal, steps, (1, 1), 0.0, source)
    if np.abs(centred @ normal).max() > ON_SLICE * lattice.spacing[0]:
        raise InputError(source, "its contours do not lie in parallel planes", "export it as a DICOM segmentation")
    return lattice


def _filled(contours: list[np.ndarray], grid: Grid) -> Part | None:
    indices = [grid.to_index(contour) for contour in contours]
    points = np.vstack(indices).round().astype(int)
    corner = points.min(0)
    mask = np.zeros(points.max(0) - corner + 1, bool)
    for each in indices:
        mask[round(each[0, 0]) - corner[0]] ^= filled(each[:, 1:] - corner[1:], mask.shape[1:])
    return part_of(mask, corner)
