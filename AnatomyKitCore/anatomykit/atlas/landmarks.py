"""Surface landmarks of each class, in correspondence across a model's atlases."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from anatomykit.atlas.model import AtlasModel, Stage
from anatomykit.image.grid import apply_affine, label_boxes
from anatomykit.image.volume import local_maximum
from anatomykit.registration.fields import sources

MOST_PER_CLASS, MOST_IN_ALL = 1500, 25_000
NEIGHBOURS = 12
SNAPS = 3

Members = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Landmarks:
    """`points[name][members]` is (n, 3) in that atlas's space. They were sown on the atlas `references[members]`."""

    references: dict[Members, str]
    points: dict[str, dict[Members, np.ndarray]]

    @classmethod
    def of(cls, model: AtlasModel) -> Landmarks:
        """Those stored with the model, which may be of other atlases than it now has."""
        if not (stage := model.stages.get("landmarks")):
            return cls({}, {})
        references = {tuple(members): name for members, name in stage.details["references"]}
        points = {
            name: {
                members: stage.arrays[key]
                for n, members in enumerate(references)
                if (key := f"{a}_{n}") in stage.arrays
            }
            for a, name in enumerate(stage.sources)
        }
        return cls(references, points)

    def stage(self) -> Stage:
        numbers = {members: n for n, members in enumerate(self.references)}
        arrays = {f"{a}_{numbers[m]}": p for a, own in enumerate(self.points.values()) for m, p in own.items()}
        return Stage(tuple(self.points), arrays, {"references": list(self.references.items())})


def place_landmarks(model: AtlasModel) -> Landmarks:
    """Sow landmarks on the most typical atlas, carry them through the frame, and settle them on each atlas's surface.

    The model's stored landmarks are kept, as far as their atlases remain.
    """
    old, numbers = Landmarks.of(model), {atlas.name: number for number, atlas in enumerate(model.atlases)}
    references = {members: name for members, name in old.references.items() if name in numbers}
    points = {name: {m: p for m, p in old.points.get(name, {}).items() if m in references} for name in numbers}
    count = min(MOST_PER_CLASS, MOST_IN_ALL // len(model.classes))
    in_frame: dict[Members, np.ndarray] = {}
    for number in np.argsort([-(atlas.fit or 0) for atlas in model.atlases], kind="stable"):
        atlas, field = model.atlases[number], model.frame.fields[number]
        own = points[atlas.name]
        for members, surface in _surfaces(model, number, skip=set(own)).items():
            if members not in references:
                references[members] = atlas.name
                own[members] = surface[np.random.default_rng(0).permutation(len(surface))[:count]].astype(np.float32)
                continue
            if members not in in_frame:
                first = numbers[references[members]]
                sown = apply_affine(model.atlases[first].affine, points[references[members]][members])
                in_frame[members] = sources(model.frame.fields[first], sown)
            carried = in_frame[members] + field.at_points(in_frame[members])
            own[members] = _settled(apply_affine(np.linalg.inv(atlas.affine), carried), surface).astype(np.float32)
    return Landmarks(references, points)


def _surfaces(model: AtlasModel, number: int, skip: set[Members]) -> dict[Members, np.ndarray]:
    """The centres of each class's outermost voxels."""
    atlas = model.atlases[number]
    if skip >= {atlas.classes[own] for own in np.flatnonzero(np.bincount(atlas.voxel_classes.ravel())) if own}:
        return {}
    classes = torch.from_numpy(atlas.voxel_classes).short()
    rims = (classes * (local_maximum(classes) != -local_maximum(-classes))).numpy()
    return {
        atlas.classes[own]: atlas.grid.crop(box).to_world(np.argwhere(rims[box] == own))
        for own, box in label_boxes(rims).items()
        if atlas.classes[own] not in skip
    }


def _settled(points: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """Move points onto a surface, neighbours together, and drawn also to the parts that no point is near."""
    from scipy.spatial import cKDTree

    tree, sample = cKDTree(surface), surface[:: 1 + len(surface) // len(points)]
    near = cKDTree(points).query(points, list(range(1, min(NEIGHBOURS, len(points)) + 1)))[1]
    for _ in range(SNAPS):
        pulls, counts = surface[tree.query(points)[1]] - points, np.ones(len(points))
        nearest = cKDTree(points).query(sample)[1]
        np.add.at(pulls, nearest, sample - points[nearest])
        np.add.at(counts, nearest, 1)
        points = points + pulls[near].sum(1) / counts[near].sum(1, keepdims=True)
    return surface[tree.query(points)[1]]
