"""Shape-aware fusion (Alvén, Kahl, Landgren, Larsson, Ulén and Enqvist): fuse landmarks, and not votes.

Each registration says where a class's landmarks lie in the target. One atlas's shape is bent smoothly onto their
robust average, so it keeps that shape's topology, and a failed registration is outvoted.
"""

import numpy as np
import torch
from torch import Tensor

from anatomykit.atlas.ballots import Ballots
from anatomykit.atlas.classes import Classes
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.landmarks import Landmarks
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.propagation import Alignment
from anatomykit.image import Grid
from anatomykit.image.grid import Box, apply_affine
from anatomykit.image.volume import Volume, blurred, points_of, transformed
from anatomykit.registration.affine import fit_affine
from anatomykit.registration.fields import sources

SIGMAS = (6.0, 3.0, 2.0)  # in voxels: each bend takes up what the one before left
MARGIN_VOXELS = 3
ITERATIONS = 8


def shape_fusion(ballots: Ballots, model: AtlasModel, alignment: Alignment, classes: Classes) -> Shares:
    landmarks, grid, device = Landmarks.of(model), ballots.grid, ballots.target.device
    voxel, by_name = grid.voxel_mm3 ** (1 / 3), {atlas.name: atlas for atlas in model.atlases}
    fused, boxes = {}, {}
    for number, members in enumerate(classes):
        guesses = [
            sources(one.field, apply_affine(model.atlases[one.index].affine, own[members]))
            for one in alignment.atlases
            if members in (own := landmarks.points[model.atlases[one.index].name])
        ]
        if guesses:
            fused[number] = apply_affine(np.linalg.inv(alignment.affine), robust_average(np.array(guesses), voxel))
            if grid.crop(box := grid.box_around(fused[number], MARGIN_VOXELS * grid.spacing.max())).size:
                boxes[number] = box

    def drawn(number: int, box: Box, _: Tensor) -> Tensor:
        members = classes[number]
        atlas = by_name[landmarks.references[members]]
        sown = landmarks.points[atlas.name][members]
        own = atlas.grid.box_around(sown, MARGIN_VOXELS * atlas.grid.spacing.max())
        mask = torch.from_numpy(atlas.voxel_classes[own] == atlas.classes.index(members)).to(device).float()
        return Volume(mask[None], atlas.grid.crop(own)).at(_bent(grid.crop(box), fused[number], sown, device))[0]

    return Shares.certain(torch.zeros_like(ballots.votes[0])).revised(drawn, boxes)


def robust_average(guesses: np.ndarray, scale: float) -> np.ndarray:
    """Of (guess, point, 3), under a loss that grows only linearly beyond `scale`."""
    average = np.median(guesses, axis=0)
    for _ in range(ITERATIONS):
        weights = 1 / np.hypot(np.linalg.norm(guesses - average, axis=2, keepdims=True), scale)
        average = (weights * guesses).sum(0) / weights.sum(0)
    return average


def _bent(grid: Grid, here: np.ndarray, there: np.ndarray, device: torch.device) -> Tensor:
    """Where each voxel goes under a smooth map that takes the points `here` to `there`."""
    matrix = fit_affine(here, there, np.ones(len(here))) if np.ptp(here, axis=0).min() > 0 else np.eye(4)
    voxel, missed = grid.voxel_mm3 ** (1 / 3), there - apply_affine(matrix, here)
    nodes = grid.coarsened(1.5 * voxel)
    cells = np.ravel_multi_index(tuple(nodes.to_index(here).round().astype(int).T), nodes.shape, mode="clip")
    field = Volume(torch.zeros(3, *nodes.shape, device=device), nodes)
    for sigma in SIGMAS:
        rest = np.column_stack([missed - field.at_points(here), np.ones(len(here))])
        sums = field.data.new_zeros(4, nodes.size).index_add_(
            1, torch.tensor(cells, device=device), field.data.new_tensor(rest.T)
        )
        sums = blurred(sums.view(4, *nodes.shape), sigma * voxel / nodes.spacing)
        field.data.add_(sums[:3] / (sums[3] + 0.02 * sums[3].max()))
    return transformed(matrix, points_of(grid, device)).add_(field.on(grid).data)
