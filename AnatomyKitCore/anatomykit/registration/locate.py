"""Placing a scan on a reference by keypoints, with no need for any initial overlap."""

from dataclasses import dataclass

import numpy as np

from anatomykit.image.grid import scale_and_shift
from anatomykit.image.volume import Volume
from anatomykit.registration.affine import fit_affine, is_plausible, robust_affine, rotation
from anatomykit.registration.descriptors import describe, likeness
from anatomykit.registration.fields import warp
from anatomykit.registration.keypoints import Keypoints, find_keypoints, match
from anatomykit.registration.search import search

TOLERANCE = 3.5  # in keypoint voxels
FEWEST_INLIERS = 30
CONVINCING_SHARE = 0.13  # of the matches: more than agree by chance, or between unrelated anatomy
# Other poses, each tried while fewer than that share agree. A trunk matches itself fairly well back to front.
OTHER_POSES = [
    (rotation(2, 180), 0.6),
    *((rotation(axis, angle), CONVINCING_SHARE) for axis in range(3) for angle in (40, -40)),
    *((rotation(2, angle), CONVINCING_SHARE) for angle in (90, -90)),
]
TURNED_DEGREES = 12
MOST_VOXELS_FOR_POSES = 3_000_000


@dataclass(frozen=True)
class Placement:
    """`matrix` takes the scan to the reference. `points` among its `keypoints` match the reference's `partners`."""

    matrix: np.ndarray
    keypoints: Keypoints
    points: np.ndarray
    partners: np.ndarray
    inliers: int

    def reaches(self, share: float) -> bool:
        return self.inliers >= max(FEWEST_INLIERS, share * len(self.points))


def match_keypoints(scan: Volume, spacing: float, reference: Keypoints, found: Keypoints | None = None) -> Placement:
    """Match as the scan lies, try other poses if that is unconvincing, and match again if it proves to be turned.

    `found` are the scan's keypoints, if they are known already.
    """
    best = _place(found or find_keypoints(scan, spacing), spacing, reference)
    for pose, enough in OTHER_POSES if scan.grid.size < MOST_VOXELS_FOR_POSES else ():
        if best.reaches(enough):
            break
        if (other := _place(find_keypoints(scan, spacing, pose), spacing, reference)).inliers > 1.5 * best.inliers:
            best = other
    left, _, right = np.linalg.svd(best.matrix[:3, :3])
    pose = np.eye(4)
    pose[:3, :3] = left @ right
    if (np.trace(pose) - 2) / 2 < np.cos(np.radians(TURNED_DEGREES)):
        best = max(
            best,
            _place(find_keypoints(scan, spacing, pose), spacing, reference),
            key=lambda placement: placement.inliers,
        )
    return best


def locate(scan: Volume, placement: Placement, region: Volume) -> np.ndarray:
    """The affine that best lays the scan over `region`, a coarse level of the reference's descriptors."""
    guesses = [placement.matrix]
    if not placement.reaches(CONVINCING_SHARE):
        guesses += [scale_and_shift(shift=region.grid.centre - scan.grid.centre), np.eye(4)]
    return max((_polish(scan, guess, region) for guess in guesses), key=lambda scored: scored[0])[1]


def _place(found: Keypoints, spacing: float, reference: Keypoints) -> Placement:
    ours, theirs = match(found, reference)
    fit = robust_affine(found.points[ours], reference.points[theirs], TOLERANCE * spacing)
    matrix, inliers = (fit[0], int(fit[1].sum())) if fit else (np.eye(4), 0)
    return Placement(matrix, found, found.points[ours], theirs, inliers)


def _polish(scan: Volume, matrix: np.ndarray, region: Volume) -> tuple[float, np.ndarray]:
    """Block matching on the region alone, which may be a small part of what the keypoints cover."""
    moving = describe(scan.moved(matrix), region.grid, float(region.grid.spacing[0]) / 1.5)
    field = search(region, moving.data, radius=3)
    moved = warp(moving, field, region.grid).data
    shared = region.data[-1:] * moved[-1:]
    texture = (region.data[:-3].std(0) + 1e-3) * shared
    weights = Volume(texture, region.grid).on(field.grid).data.flatten().cpu().numpy().astype(float)
    if weights.sum() <= 0:
        return -1.0, matrix
    points = field.grid.points().reshape(-1, 3)
    polished = fit_affine(points + field.data.flatten(1).T.cpu().numpy(), points, weights) @ matrix
    overlap = min(1.0, 3 * float(shared.sum() / region.data[-1].sum()))
    return likeness(region.data, moved) * overlap, polished if is_plausible(polished) else matrix
