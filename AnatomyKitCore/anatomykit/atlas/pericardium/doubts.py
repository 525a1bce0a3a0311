"""Checks that a sac is whole, and lies around a heart."""

from typing import Any

import numpy as np

from anatomykit.image import Image
from anatomykit.image.grid import Box, bounding_box
from anatomykit.image.pieces import counts_on_faces

CUT = "The heart is partly out of view, so the volumes are those of the part in view."
CUT_MM2 = 200.0
PADDING_HU, LUNG_HU, TISSUE_HU = -1000, -500, -200
PADDING_REACH_MM = 6.0
SAMPLING_MM = 3.0
SURROUNDINGS_MM = 15.0
LEAST_LUNG_SHARE = 0.12
SAC_ML = (150.0, 2500.0)
LEAST_FAT_SHARE = 0.002
ENHANCED_HU = 130.0  # blood has about 45 without contrast medium


def is_cut(sac: Image, image: Image) -> bool:
    """Whether the sac reaches a face of the scan, or the padding around its reconstructed circle."""
    box = image.grid.box_around(sac.grid.corners)
    face_mm2 = image.grid.voxel_mm3 / image.grid.spacing
    on_faces = sum(count * face_mm2[axis] for axis, count in counts_on_faces(sac.array, box, image.grid))
    return bool(on_faces > CUT_MM2 or _area_on_padding(sac, image) > CUT_MM2)


def doubts(sac: Image, image: Image, numbers: dict[str, Any]) -> list[str]:
    """Warnings, if the sac is not what a pericardium is."""
    if not (box := bounding_box(sac.array)):
        return ["The pericardium is empty."]
    drawn, volume = sac.crop(box), numbers["sac_volume_ml"]
    if not all(drawn.array.any(axes).all() for axes in ((1, 2), (0, 2), (0, 1))):
        return ["The pericardium is missing on some slices, whose fat is not counted. Fill it between the slices."]
    around = image.crop(image.grid.box_around(drawn.grid.corners, SURROUNDINGS_MM))
    found = []
    if np.mean(around.array[_sampling(around)] < LUNG_HU) < LEAST_LUNG_SHARE:
        found.append("There is little lung around this sac, so it may not be the pericardium. Check the body part.")
    if volume > SAC_ML[1] or (volume < SAC_ML[0] and not numbers["truncated"]):
        found.append(f"The sac holds {volume:.0f} ml, which is not the size of an adult's heart. Check its outline.")
    if numbers["fat_volume_ml"] < LEAST_FAT_SHARE * volume:
        found.append("The sac holds almost no fat. If the fat has a label of its own, choose both as the sac.")
    return found


def has_contrast(sac: Image, image: Image) -> bool:
    """Whether the blood in the heart is enhanced."""
    every = _sampling(sac)
    values = image.array[image.grid.box_around(sac.grid.corners)][every][sac.array[every]]
    return bool(len(values) and np.mean(values > ENHANCED_HU) > 0.1)


def _area_on_padding(sac: Image, image: Image) -> float:
    """Square millimetres near the sac at which tissue meets padding with no partial volume between."""
    around = image.crop(image.grid.box_around(sac.grid.corners, PADDING_REACH_MM)).upright()
    slices = around.crop((_sampling(around)[0], slice(None), slice(None)))
    values = np.nan_to_num(slices.array, nan=2 * PADDING_HU)
    padding, tissue = values <= min(values.min(), PADDING_HU), values > TISSUE_HU
    beside = np.zeros_like(padding)
    for near, far in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
        beside[:, near] |= padding[:, far]
        beside[:, :, near] |= padding[:, :, far]
    points = slices.grid.to_world(np.argwhere(tissue & beside))
    inwards = sac.grid.centre - points
    points += PADDING_REACH_MM * inwards / np.linalg.norm(inwards, axis=1, keepdims=True).clip(min=1)
    indices = np.floor(sac.grid.to_index(points[sac.grid.contains(points)]) + 0.499).astype(int)
    return float(np.count_nonzero(sac.array[tuple(indices.T)]) * slices.grid.voxel_mm3 / slices.grid.spacing[1])


def _sampling(image: Image) -> Box:
    return tuple(slice(None, None, max(1, round(SAMPLING_MM / spacing))) for spacing in image.grid.spacing)
