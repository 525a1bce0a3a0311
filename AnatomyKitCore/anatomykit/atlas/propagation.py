"""Registering a model's atlases to a target: once to the common frame, then a little for each chosen atlas."""

from dataclasses import dataclass

import numpy as np
import torch

from anatomykit import progress
from anatomykit.atlas.frame import Frame
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.settings import Settings
from anatomykit.device import each
from anatomykit.image import Image
from anatomykit.image.grid import apply_affine
from anatomykit.image.intensity import Window
from anatomykit.image.volume import Volume
from anatomykit.registration.dense import NARROW, WIDE, DenseRegistration
from anatomykit.registration.descriptors import Pyramid, halved, likeness
from anatomykit.registration.fields import compose, warp
from anatomykit.registration.locate import locate, match_keypoints
from anatomykit.registration.scales import shared_region
from anatomykit.registration.sparse import field_from_matches

FEWEST_ATLASES, MOST_ATLASES = 10, 20
WORK_VOXELS = 1_500_000
FEWEST_PER_STRUCTURE = 3


@dataclass(frozen=True, eq=False)
class Registered:
    """One atlas: its index in the model, the field from the placed target to it, and how alike the two then are."""

    index: int
    field: Volume
    fit: float


@dataclass(frozen=True)
class Alignment:
    """`affine` places the target in the frame's space, where `region` is the part that the model covers."""

    affine: np.ndarray
    region: np.ndarray
    window: Window
    inliers: int
    fit: float
    atlases: list[Registered]


def align(image: Image, model: AtlasModel, settings: Settings, device: torch.device) -> Alignment:
    frame = model.frame.to(device)
    whole = Window.of(image)
    model.atlases[0].window.check_modality(whole, image.source, "the model")
    progress.report("Matching keypoints", 0.0)
    overview = whole.working_copy(image, frame.keypoint_spacing, device)
    placement = match_keypoints(overview, frame.keypoint_spacing, frame.clusters.centres)
    affine = locate(overview, placement, frame.template[-1])

    progress.report("Registering to the common frame", 0.15)
    grid = frame.scales.grid(shared_region(frame.template[0].grid.corners, image.grid.moved(affine).corners))
    part = image.crop(image.grid.box_around(apply_affine(np.linalg.inv(affine), grid.corners)))
    window = whole.within(part)
    scan = window.working_copy(part, frame.scales.detail, device).moved(affine)
    target = frame.scales.describe(scan, grid)
    register = DenseRegistration(target)
    to_frame = register(frame.template, WIDE)
    fit = likeness(target[0].data, warp(frame.template[0], to_frame, grid).data)

    def field_to(index: int, pyramid: Pyramid) -> Volume:
        atlas = model.atlases[index]
        if settings.registration == "dense":
            return register(pyramid, NARROW, compose(to_frame, frame.fields[index]))
        if settings.registration == "intensity":
            from anatomykit.registration.intensity_based import register_intensities

            return register_intensities(scan, atlas.scan(device).moved(atlas.affine), grid)
        members = frame.clusters.members[index, placement.partners]
        ours = apply_affine(affine, placement.points[members >= 0])
        theirs = apply_affine(atlas.affine, atlas.keypoint_points[members[members >= 0]])
        spline = settings.registration == "features"
        return field_from_matches(ours, theirs, frame.keypoint_spacing, halved(target[1].grid), device, spline)

    def registered(index: int) -> Registered:
        pyramid = model.atlases[index].pyramid(device)
        field = field_to(index, pyramid)
        return Registered(index, field, likeness(target[0].data, warp(pyramid[0], field, grid).data))

    count = settings.atlas_count or int(np.clip(WORK_VOXELS // grid.size, FEWEST_ATLASES, MOST_ATLASES))
    chosen = _select(model, frame, target[1], to_frame, count)
    with progress.part("Registering the atlases", 0.3, 1.0):
        atlases = list(each(registered, chosen, "Registering the atlases"))
    return Alignment(affine, grid.corners, window, placement.inliers, fit, atlases)


def _select(model: AtlasModel, frame: Frame, target: Volume, to_frame: Volume, count: int) -> list[int]:
    """The atlases most like the target as seen through the frame, and enough others to cover every structure."""
    if len(model.atlases) <= count:
        return list(range(len(model.atlases)))

    def similarity(index: int) -> float:
        moving = model.atlases[index].descriptors(1, target.data.device)
        return likeness(target.data, warp(moving, compose(to_frame, frame.fields[index]), target.grid).data)

    ranked = np.argsort([-value for value in each(similarity, range(len(model.atlases)))], kind="stable").tolist()
    chosen = set(ranked[:count])
    for structure in model.structures:
        having = [index for index in ranked if structure.label in model.atlases[index].boxes]
        chosen.update(having[: min(count, FEWEST_PER_STRUCTURE)])
    return sorted(chosen)
