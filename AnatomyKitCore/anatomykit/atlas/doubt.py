"""The map of doubt, and the place where each structure is most in doubt."""

import numpy as np

from anatomykit.atlas.classes import Classes
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.image import Grid, Image
from anatomykit.image.volume import blurred

FILE = "doubt.nii.gz"
SLIGHT_PERCENT = 10  # less is not worth showing
PLACE_VOXELS = 2.0


def doubt_map(shares: Shares, grid: Grid) -> Image:
    """In percent: 0 where one class has all the shares, and 100 where the winner has half or less."""
    percent = (1 - shares.shares[0]).mul_(200).clamp_(max=100).round_().byte()
    return Image(percent.mul_(percent >= SLIGHT_PERCENT).numpy(), grid)


def worst_places(doubt: Image, shares: Shares, classes: Classes) -> dict[int, list[float]]:
    """By label, in LPS millimetres. Every border is a little in doubt; these are where the doubt is thickest."""
    grid = doubt.grid
    sigmas = PLACE_VOXELS * grid.voxel_mm3 ** (1 / 3) / grid.spacing
    thickness = blurred(shares.shares.new_tensor(doubt.array), sigmas).numpy().ravel()
    voxels = np.flatnonzero(doubt.array)
    contenders, thickness = shares.classes[:2].flatten(1).numpy()[:, voxels], thickness[voxels]
    thickest = np.zeros(len(classes), thickness.dtype)
    for numbers in contenders:
        np.maximum.at(thickest, numbers, thickness)
    ranks, found = np.nonzero(thickness == thickest[contenders])
    places: dict[int, list[float]] = {}
    for number, voxel in sorted(zip(contenders[ranks, found], voxels[found]), key=lambda pair: thickest[pair[0]]):
        places |= dict.fromkeys(classes[number], grid.to_world(np.unravel_index(voxel, grid.shape)).round(2).tolist())
    return places
