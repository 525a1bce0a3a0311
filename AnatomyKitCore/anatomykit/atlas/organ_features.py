"""A registration per organ, from the keypoints that serve it best (Fejne et al. 2017) or lie nearest its boundary."""

from collections.abc import Callable

import numpy as np
import torch

from anatomykit.atlas.landmarks import Landmarks
from anatomykit.atlas.model import AtlasModel, Stage
from anatomykit.device import each
from anatomykit.image.grid import apply_affine
from anatomykit.image.volume import Volume, blurred
from anatomykit.registration.fields import sources, unfold
from anatomykit.registration.keypoints import Keypoints, match
from anatomykit.registration.locate import TOLERANCE
from anatomykit.registration.sparse import field_from_matches

PARTNERS = 3  # each atlas is matched to this many before it, and so by as many after it
KEYPOINTS_PER_ORGAN = 250
NEAR = 6.0  # in keypoint voxels
FARTHEST_MATCH = 6.0  # from where the whole atlas's registration puts it, in keypoint voxels
WHOLE_WEIGHT = 0.02


def rank_keypoints(model: AtlasModel) -> Stage:
    """For pairs of atlases, which keypoints match where the frame says that they should. Stored pairs are kept."""
    names = [atlas.name for atlas in model.atlases]
    old = model.stages.get("matches")
    pairs = {(a, b): old.arrays[str(n)] for n, (a, b) in enumerate(old.details["pairs"])} if old else {}
    pairs = {pair: inliers for pair, inliers in pairs.items() if set(pair) <= set(names)}

    def inliers(pair: tuple[str, str]) -> np.ndarray:
        numbers = [names.index(name) for name in pair]
        atlases, fields = [model.atlases[n] for n in numbers], [model.frame.fields[n] for n in numbers]
        indices = match(atlases[0].keypoints, atlases[1].keypoints)
        first, second = (
            sources(field, apply_affine(atlas.affine, atlas.keypoint_points[own]))
            for atlas, field, own in zip(atlases, fields, indices)
        )
        right = np.linalg.norm(first - second, axis=1) < TOLERANCE * model.frame.keypoint_spacing
        return np.array(indices, np.int32)[:, right]

    known = old.sources if old else ()
    steps = range(1, min(PARTNERS, len(names) - 1) + 1)
    new = [(name, names[n - step]) for n, name in enumerate(names) if name not in known for step in steps]
    pairs |= zip(new, each(inliers, new))
    return Stage(tuple(names), {str(n): found for n, found in enumerate(pairs.values())}, {"pairs": list(pairs)})


def register_organs(model: AtlasModel, index: int, target: Keypoints, whole: Volume, ranked: bool) -> Volume:
    """The field from the placed target to an atlas: each organ's own within it, and `whole` far from them all."""
    from scipy.spatial import cKDTree

    atlas, spacing, grid = model.atlases[index], model.frame.keypoint_spacing, whole.grid
    keypoints, score = atlas.keypoints, _ranking(model, index) if ranked else np.negative
    total, weights = whole.data * WHOLE_WEIGHT, torch.full_like(whole.data[:1], WHOLE_WEIGHT)
    expected = target.points + whole.at_points(target.points)
    for members, surface in Landmarks.of(model).points[atlas.name].items():
        distances = cKDTree(surface).query(keypoints.points)[0] / spacing
        best = np.argsort(-score(distances), kind="stable")[:KEYPOINTS_PER_ORGAN]
        ours, theirs = match(target, Keypoints(keypoints.points[best], keypoints.descriptors[best]))
        moving = apply_affine(atlas.affine, keypoints.points[best[theirs]])
        sane = np.linalg.norm(expected[ours] - moving, axis=1) < FARTHEST_MATCH * spacing
        box = grid.box_around(apply_affine(atlas.affine, surface), NEAR * spacing)
        if sane.sum() < 10 or min(grid.crop(box).shape) < 2:
            continue
        field = field_from_matches(target.points[ours[sane]], moving[sane], spacing, grid.crop(box), total.device)
        weight = blurred((atlas.classes_through(field) == atlas.classes.index(members)).float()[None], 1.5)
        total[(slice(None), *box)] += weight * field.data
        weights[(slice(None), *box)] += weight
    return unfold(Volume(total / weights, grid))


def _ranking(model: AtlasModel, index: int) -> Callable[[np.ndarray], np.ndarray]:
    """Scores an atlas's keypoints, given their distances to an organ, by how often they were inliers near it."""
    stage, atlas = model.stages["matches"], model.atlases[index]
    hits = np.full(len(atlas.keypoint_points), 0.1)
    for number, pair in enumerate(stage.details["pairs"]):
        if atlas.name in pair:
            hits[stage.arrays[str(number)][pair.index(atlas.name)]] += 1
    return lambda distances: np.log(hits) - 0.5 * np.square(distances / NEAR)
