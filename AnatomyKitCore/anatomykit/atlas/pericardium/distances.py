"""Fusing the atlases' signed distances to the sac (Norlén et al. 2016), which bounds the search and gives its frame."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from anatomykit.atlas.ballots import ABSTAINS, Ballots
from anatomykit.atlas.classes import Classes
from anatomykit.atlas.pericardium.sac import filled
from anatomykit.atlas.pericardium.surface import Surface, smoothed
from anatomykit.device import each
from anatomykit.image import Image
from anatomykit.image.volume import Volume, points_of

SPACING_MM = 2.5


@dataclass(frozen=True, eq=False)
class Prior:
    """The surface at which the atlases' mean distance is zero, and their standard deviation on each ray, in mm."""

    surface: Surface
    spread: np.ndarray


def sac_classes(classes: Classes, labels: list[int]) -> list[int]:
    return [number for number, members in enumerate(classes) if set(members) & set(labels)]


def fuse_distances(ballots: Ballots, classes: list[int]) -> Prior | None:
    """`classes` make up the sac. None if the atlases put no sac in view."""
    grid = ballots.grid.coarsened(SPACING_MM)
    votes = Volume(ballots.votes, ballots.grid).nearest_at(points_of(grid, ballots.votes.device)).cpu().numpy()
    masks = [filled(Image(np.isin(ballot, classes), grid)).array for ballot in votes]
    cast = [(mask, ballot != ABSTAINS) for mask, ballot in zip(masks, votes) if mask.any()]
    if not cast:
        return None
    distances = np.array(list(each(lambda one: _signed_distance(*one, grid.spacing), cast)), np.float32)
    known = np.array([known for _, known in cast])
    count = known.sum(0, dtype=np.float32)
    mean = np.where(count > 0, (distances * known).sum(0) / count.clip(min=1), np.float32(SPACING_MM))
    spread = np.sqrt((np.square(distances - mean) * known).sum(0) / count.clip(min=1))
    if mean.min() > -SPACING_MM:
        return None
    centre = grid.to_world(ndimage.center_of_mass(mean < 0))
    surface = Surface.traced(Volume(torch.from_numpy(mean)[None], grid), centre)
    surface = replace(surface, radii=smoothed(surface.radii, 1.0))
    return Prior(surface, Volume(torch.from_numpy(spread)[None], grid).at_points(surface.points)[:, 0])


def _signed_distance(inside: np.ndarray, known: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Negative inside. The edge of the scan, or of the atlas, is no boundary."""
    outwards = ndimage.distance_transform_edt(~inside, spacing)
    inwards = ndimage.distance_transform_edt(inside | ~known, spacing)
    return np.where(inside, spacing.min() / 2 - inwards, outwards - spacing.min() / 2)
