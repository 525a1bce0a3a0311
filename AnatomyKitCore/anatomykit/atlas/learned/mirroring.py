"""Whether a model's anatomy is the same on both sides, and which classes then trade places in a mirror."""

import numpy as np
import torch

from anatomykit.atlas.model import AtlasModel
from anatomykit.image.volume import points_of, transformed
from anatomykit.registration.fields import destinations

LARGEST_VOLUME_RATIO = 1.7
FARTHEST = 1.2  # from its partner's centre that a mirrored class may lie, in its own radii


def mirrored_classes(model: AtlasModel) -> list[int] | None:
    """The class that each becomes when left and right are swapped, going by position; None if some have no partner."""
    count, nodes = len(model.classes), model.frame.fields[0]
    points = points_of(nodes.grid, nodes.data.device).flatten(1).T.double()
    moments = torch.cat([torch.ones_like(points[:, :1]), points, points.square().sum(1, keepdim=True)], 1)
    sums = moments.new_zeros(count, 5)
    for atlas, field in zip(model.atlases, model.frame.fields):
        classes = atlas.classes_at(transformed(np.linalg.inv(atlas.affine), destinations(field)), model.classes)
        sums.index_add_(0, classes.flatten().long(), moments)
    table = sums.cpu().numpy()
    seen = 1 + np.flatnonzero(table[1:, 0])
    if not len(seen):
        return None
    volumes, centres = table[seen, 0], table[seen, 1:4] / table[seen, :1]
    radii = np.sqrt(np.maximum(table[seen, 4] / volumes - np.square(centres).sum(1), 0)) + nodes.grid.spacing[0] / 2
    mirrored = centres * [-1, 1, 1] + [2 * centres[:, 0].mean(), 0, 0]
    distances = np.linalg.norm(mirrored[:, None] - centres, axis=2) / radii[:, None]
    partners = _pairs(distances + distances.T + np.abs(np.log(volumes[:, None] / volumes)))
    order = np.arange(len(seen))
    fitting = (distances[order, partners] < FARTHEST) & (volumes < LARGEST_VOLUME_RATIO * volumes[partners])
    if fitting.mean() < 0.9 or (partners[partners] != order).any():
        return None
    swapped = np.arange(count)
    swapped[seen] = seen[partners]
    return swapped.tolist()


def _pairs(costs: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(np.square(costs))[1]
