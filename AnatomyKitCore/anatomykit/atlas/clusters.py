"""The Überatlas: keypoints that recur across co-registered atlases (Alvén, Norlén, Enqvist and Kahl 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anatomykit.registration.keypoints import DESCRIPTOR_LENGTH, Keypoints

REACH = 3.0  # in keypoint voxels
NEIGHBOURS = 8
MAX_COST = 0.6
SPATIAL_COST = 0.2
SHARE_OF_ATLASES = 0.2
FEWEST_CLUSTERS = 2000


@dataclass(frozen=True)
class Clusters:
    """`members[atlas, cluster]` is the index of that atlas's keypoint in the cluster, or -1."""

    centres: Keypoints
    members: np.ndarray


def cluster(atlases: Sequence[Keypoints], spacing: float) -> Clusters:
    """Group keypoints, given in the common frame, by descriptor and spatial distance together."""
    from scipy.spatial import cKDTree

    points, descriptors = np.zeros((0, 3)), np.zeros((0, DESCRIPTOR_LENGTH), np.float32)  # sums over members
    members = np.zeros((len(atlases), 0), np.int32)
    for number, found in enumerate(atlases):
        joins = np.full(len(found.points), -1)
        if len(points) >= NEIGHBOURS and len(joins):
            centres = points / (members >= 0).sum(0)[:, None]
            distance, near = cKDTree(centres).query(found.points, NEIGHBOURS)
            likeness = np.einsum("nkd,nd->nk", descriptors[near], found.descriptors)
            cost = 1 - likeness / _lengths(descriptors)[near] + SPATIAL_COST * np.square(distance / (REACH * spacing))
            best, lowest = near[np.arange(len(near)), cost.argmin(1)], cost.min(1)
            order = np.argsort(lowest, kind="stable")[: (lowest < MAX_COST).sum()]
            winners = order[np.unique(best[order], return_index=True)[1]]  # one keypoint per atlas and cluster
            joins[winners] = best[winners]
        fresh = int((joins < 0).sum())
        joins[joins < 0] = len(points) + np.arange(fresh)
        points, descriptors = np.pad(points, ((0, fresh), (0, 0))), np.pad(descriptors, ((0, fresh), (0, 0)))
        members = np.pad(members, ((0, 0), (0, fresh)), constant_values=-1)
        points[joins] += found.points
        descriptors[joins] += found.descriptors
        members[number, joins] = np.arange(len(joins))
        if number >= 8:  # what eight atlases in a row do not repeat will not recur; this keeps the work linear
            alive = (members[number - 7 : number + 1] >= 0).any(0) | ((members >= 0).sum(0) > 0.1 * number + 1)
            points, descriptors, members = points[alive], descriptors[alive], members[:, alive]
    sizes = (members >= 0).sum(0)
    enough = np.sort(sizes)[-FEWEST_CLUSTERS:].min(initial=len(atlases))
    kept = sizes >= min(enough, max(2, SHARE_OF_ATLASES * len(atlases)))
    means = descriptors[kept] / _lengths(descriptors[kept])[:, None]
    return Clusters(Keypoints(points[kept] / sizes[kept, None], means), members[:, kept])


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("nd,nd->n", vectors, vectors)) + np.float32(1e-9)
