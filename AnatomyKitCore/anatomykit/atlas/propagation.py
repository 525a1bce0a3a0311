"""Registering a model's atlases to a target: once to the common frame, then a little for each chosen atlas."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import torch

from anatomykit import progress
from anatomykit.atlas.frame import Frame
from anatomykit.atlas.member import Atlas
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.organ_features import register_organs
from anatomykit.atlas.settings import Settings
from anatomykit.device import each
from anatomykit.errors import InputError
from anatomykit.image import Grid, Image
from anatomykit.image.grid import EVERYWHERE, apply_affine, bounding_box
from anatomykit.image.intensity import Window
from anatomykit.image.volume import Volume
from anatomykit.registration.dense import NARROW, WIDE, DenseRegistration
from anatomykit.registration.descriptors import Pyramid, halved, likeness
from anatomykit.registration.fields import compose, warp
from anatomykit.registration.keypoints import check_extent
from anatomykit.registration.locate import locate, match_keypoints
from anatomykit.registration.scales import Scales, shared_region
from anatomykit.registration.sparse import field_from_matches

FEWEST_ATLASES, MOST_ATLASES = 10, 20
MARGIN_VOXELS = 2
WORK_VOXELS = 1_500_000
FEWEST_PER_STRUCTURE = 3
# Atlases that are registered alike share their errors, which no vote can undo. An untrained model has no choice made.
TAKING_TURNS = {"mixed": ["dense", "features"], "auto": ["dense"]}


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
    fit: float
    atlases: list[Registered]


def align(
    image: Image, model: AtlasModel, settings: Settings, device: torch.device, placed: Atlas | None = None
) -> Alignment:
    """`placed` is the atlas that the image is a copy of, whose window and keypoints are those of its whole scan."""
    frame = model.frame.to(device)
    if not placed:
        check_extent(image, frame.keypoint_spacing)
    whole = placed.window if placed else Window.of(image)
    model.atlases[0].window.check_modality(whole, image.source, "the model")
    progress.report("Matching keypoints", 0.0)
    overview = whole.working_copy(image, frame.keypoint_spacing, device)
    known = placed.keypoints if placed else None
    placement = match_keypoints(overview, frame.keypoint_spacing, frame.clusters.centres, known)
    affine = locate(overview, placement, frame.template[-1])

    progress.report("Registering to the common frame", 0.15)
    shared = shared_region(frame.template[0].grid.corners, image.grid.moved(affine).corners)
    grid = frame.scales.grid(shared)
    part = image.crop(image.grid.box_around(apply_affine(np.linalg.inv(affine), grid.corners)))
    if min(part.grid.shape) < 2 or np.ptp(shared, axis=0).min() < 2 * frame.scales.spacing:
        raise InputError(image.source, "none of the model's structures lies in view", "give a scan that shows them")
    window = whole.within(part)
    scan = window.working_copy(part, frame.scales.detail, device).moved(affine)
    target = frame.scales.describe(scan, grid)
    to_frame = DenseRegistration(target)(frame.template, WIDE)
    focus = warp(frame.focus, to_frame, grid)
    fit = likeness(target[0].data, warp(frame.template[0], to_frame, grid).data, focus.data[0])

    # From here on, work is per atlas, and so only near the structures.
    near = _around(focus, frame.scales)
    target = frame.scales.pyramid(target[0].on(near))
    register, weights, to_frame = DenseRegistration(target), focus.on(target[1].grid).data[0], to_frame.on(halved(near))

    def field_to(index: int, pyramid: Pyramid, method: str) -> Volume:
        atlas = model.atlases[index]
        if method == "dense":
            return register(pyramid, NARROW, compose(to_frame, frame.fields[index]))
        if method == "intensity":
            from anatomykit.registration.intensity_based import register_intensities

            return register_intensities(scan, atlas.scan(device).moved(atlas.affine), grid)
        members = frame.clusters.members[index, placement.partners]
        ours = apply_affine(affine, placement.points[members >= 0])
        theirs = apply_affine(atlas.affine, atlas.keypoint_points[members[members >= 0]])
        spline = method != "affine"
        whole = field_from_matches(ours, theirs, frame.keypoint_spacing, halved(target[1].grid), device, spline)
        if method in ("features", "affine"):
            return whole
        found = replace(placement.keypoints, points=apply_affine(affine, placement.keypoints.points))
        return register_organs(model, index, found, whole.on(target[1].grid), method == "ranked")

    def registered(index: int, method: str) -> Registered:
        pyramid = model.atlases[index].pyramid(device)
        field = field_to(index, pyramid, method)
        return Registered(index, field, likeness(target[1].data, warp(pyramid[1], field, target[1].grid).data, weights))

    count = settings.atlas_count or int(np.clip(WORK_VOXELS // near.size, FEWEST_ATLASES, MOST_ATLASES))
    chosen = _select(model, frame, target[1], weights, to_frame, count)
    jobs = zip(chosen, itertools.cycle(TAKING_TURNS.get(settings.registration, [settings.registration])))
    with progress.part("Registering the atlases", 0.3, 1.0):
        atlases = list(each(lambda job: registered(*job), jobs, "Registering the atlases"))
    return Alignment(affine, grid.corners, window, fit, atlases)


def _around(focus: Volume, scales: Scales) -> Grid:
    """The part of the focus's grid that holds the structures, if it is large enough to register."""
    box = bounding_box((focus.data[0] > 0.2).cpu().numpy()) or EVERYWHERE
    part = focus.grid.crop(focus.grid.box_around(focus.grid.crop(box).corners, MARGIN_VOXELS * scales.spacing))
    return part if min(part.shape) >= 2 ** (scales.levels + 1) else focus.grid


def _select(
    model: AtlasModel, frame: Frame, target: Volume, weights: torch.Tensor, to_frame: Volume, count: int
) -> list[int]:
    """The atlases most like the target as seen through the frame, and enough others to cover every structure."""
    if len(model.atlases) <= count:
        return list(range(len(model.atlases)))

    def similarity(index: int) -> float:
        moving = model.atlases[index].descriptors(1, target.data.device)
        return likeness(target.data, warp(moving, compose(to_frame, frame.fields[index]), target.grid).data, weights)

    ranked = np.argsort([-value for value in each(similarity, range(len(model.atlases)))], kind="stable").tolist()
    chosen = set(ranked[:count])
    for structure in model.structures:
        having = [index for index in ranked if structure.label in model.atlases[index].boxes]
        chosen.update(having[: min(count, FEWEST_PER_STRUCTURE)])
    return sorted(chosen)
