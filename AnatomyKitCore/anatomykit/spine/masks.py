"""Masks on the scan's own grid. Each voxel of bone points along the spine at its vertebra's centre."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from anatomykit.image import Grid
from anatomykit.image.volume import Volume
from anatomykit.spine.networks import BACK_MM, LEFT_MM, READER_MM
from anatomykit.spine.reading import Strip

SLAB_MM, LATTICE_MM, SAMPLING_MM = 48.0, 5.0, 1.2
SPECK_VOXELS = 150
OUTSIDE = -8.0


@dataclass(frozen=True, eq=False)
class Bone:
    """The flat indices of the spine's voxels, and how far down the spine each one's vertebra is centred."""

    voxels: np.ndarray
    owners: np.ndarray


def find_bone(strip: Strip, grid: Grid) -> Bone:
    pieces, _ = ndimage.label(strip.bone > 0)
    solid = (np.bincount(pieces.ravel()) >= SPECK_VOXELS)[pieces] & (pieces > 0) & ~np.isnan(strip.hounsfield)
    logits = np.where(ndimage.maximum_filter(solid, 3), strip.bone, OUTSIDE)
    bone = _in_places(np.pad(logits, 1, constant_values=OUTSIDE), READER_MM, -READER_MM)
    owners = _in_places(strip.offset + strip.along(strip.offset)[:, None, None], 2 * READER_MM, READER_MM / 2)
    places = bone.grid.to_world(np.argwhere(solid[::2, ::2, ::2]) * 2 + 1)
    indices = grid.to_index(strip.curve.to_world(places))

    axis = int(np.argmax(np.abs(grid.affine[2, :3]) / grid.spacing))
    step, margin = max(round(SLAB_MM / grid.spacing[axis]), 1), 5 / grid.spacing
    voxels, found = [np.zeros(0, np.intp)], [np.zeros(0, np.float32)]
    for start in range(0, grid.shape[axis], step):
        near = indices[np.abs(indices[:, axis] - start - step / 2) < step / 2 + margin[axis]]
        if len(near):
            box = list(grid.box_around(grid.to_world(near), 5))
            box[axis] = slice(start, min(start + step, grid.shape[axis]))
            inside, owner = _sampled(strip, bone, owners, grid.crop(tuple(box)))
            voxels.append(np.ravel_multi_index([i + side.start for i, side in zip(inside, box)], grid.shape))
            found.append(owner)
    return Bone(np.concatenate(voxels), np.concatenate(found))


def _in_places(field: np.ndarray, spacing: float, shift: float) -> Volume:
    """A field of the strip as a volume whose world is (along, back, left)."""
    affine = np.diag([spacing, spacing, spacing, 1])
    affine[:3, 3] = np.array([0, BACK_MM[0], LEFT_MM[0]]) + shift
    return Volume(torch.from_numpy(np.ascontiguousarray(field[None], np.float32)), Grid(field.shape, affine))


def _sampled(strip: Strip, bone: Volume, owners: Volume, slab: Grid) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Places are solved on a sparse lattice, and the fields looked up at about their own resolution."""
    steps = np.maximum(LATTICE_MM // slab.spacing, 1)
    lattice = Grid(tuple((np.ceil(slab.shape / steps) + 1).astype(int)), slab.affine * [*steps, 1])
    solved = torch.from_numpy(strip.curve.to_places(lattice.points())).float().movedim(-1, 0).contiguous()
    working = slab.coarsened(SAMPLING_MM)
    places = Volume(solved, lattice).on(working).data
    logit, owner = Volume(torch.cat([bone.at(places), owners.at(places)]), working).on(slab).data.numpy()
    inside = np.nonzero(logit > 0)
    return inside, owner[inside]
