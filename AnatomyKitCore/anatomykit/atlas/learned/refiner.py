"""What a build learned about refining fused labels, how it is stored, and how it is applied to any scan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from anatomykit.atlas.classes import Classes
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.learned.correcting import corrected
from anatomykit.atlas.learned.network import Corrector
from anatomykit.atlas.learned.voxel_forest import FEATURE_COUNT, classified
from anatomykit.atlas.model import AtlasModel, Stage
from anatomykit.image import Grid, Image
from anatomykit.image.grid import Box
from anatomykit.image.volume import Volume, points_of
from anatomykit.learning.forest import Forest

NAME = "refinement"
SPACING_TOLERANCE = 1.3
TURNED_DEGREES = 25


@dataclass(frozen=True, eq=False)
class Refiner:
    """`voxel` is one of the network's voxels, as it lies in the frame's space. `classes` are those it was taught."""

    classes: Classes
    voxel: Grid
    network: Corrector
    forest: Forest

    def stage(self, sources: tuple[str, ...], details: dict[str, Any]) -> Stage:
        arrays = {f"network.{key}": value.cpu().numpy() for key, value in self.network.state_dict().items()}
        arrays |= {**self.forest.arrays(), "voxel": self.voxel.affine}
        return Stage(sources, arrays, {**details, "classes": self.classes})

    @classmethod
    def of(cls, model: AtlasModel) -> Refiner:
        stage = model.stages[NAME]
        classes, voxel = tuple(map(tuple, stage.details["classes"])), Grid((1, 1, 1), stage.arrays["voxel"])
        network = Corrector(len(classes), voxel.spacing)
        network.load_state_dict({key: torch.from_numpy(stage.arrays[f"network.{key}"]) for key in network.state_dict()})
        return cls(classes, voxel, network.eval(), Forest.from_arrays(stage.arrays, FEATURE_COUNT))

    def by_network(self, scan: Volume, affine: np.ndarray, vote: Shares, classes: Classes) -> Shares:
        """`affine` places the scan in the frame's space; the vote is numbered by `classes`."""
        network, grid = self.network.to(scan.data.device), self.own_grid(scan.grid, affine)

        def resampled(vote: Shares) -> Shares:
            points = points_of(grid, scan.data.device)
            before = Shares(*(Volume(part, scan.grid).nearest_at(points) for part in (vote.classes, vote.shares)))
            after = corrected(network, scan.on(grid).data, before)

            def change(number: int, box: Box, share: Tensor) -> Tensor:
                wanted = scan.grid.crop(box)
                if not (part := grid.crop(own := grid.box_around(wanted.corners, grid.spacing.max()))).size:
                    return share
                difference = after.share_of([number], own) - before.share_of([number], own)
                return share + Volume(difference[None], part).on(wanted).data[0]

            return vote.revised(change, vote.boxes(margin=8))

        if grid.matches(scan.grid):
            return self._in_own_classes(lambda vote: corrected(network, scan.data, vote), classes, vote)
        return self._in_own_classes(resampled, classes, vote)

    def by_forest(self, scan: Volume, vote: Shares, shape: Shares, classes: Classes) -> Shares:
        return self._in_own_classes(lambda *shares: classified(self.forest, scan, *shares), classes, vote, shape)

    def own_grid(self, grid: Grid, affine: np.ndarray) -> Grid:
        """Over the same region, with about the network's axes and voxel size: `grid` itself wherever it will do."""
        turned = Image(np.broadcast_to(False, grid.shape), grid.moved(affine)).oriented_like(self.voxel).grid
        cosines = (turned.affine[:3, :3] / turned.spacing * self.voxel.affine[:3, :3] / self.voxel.spacing).sum(0)
        if cosines.min() < np.cos(np.radians(TURNED_DEGREES)):
            indices = self.voxel.to_index(turned.corners)
            lattice = self.voxel.affine.copy()
            lattice[:3, 3] = self.voxel.to_world(indices.min(0))
            turned = Grid(tuple(np.ceil(np.ptp(indices, axis=0) + 1).astype(int).tolist()), lattice)
        own = turned.moved(np.linalg.inv(affine))
        fits = np.abs(np.log(own.spacing / self.voxel.spacing)) < np.log(SPACING_TOLERANCE)
        return own.resized(np.where(fits, own.shape, np.round(own.extent / self.voxel.spacing)))

    def where_taught(self, changed: Shares, vote: Shares, classes: Classes) -> Shares:
        """Classes that came with a later atlas were never tried; where they lead, the vote stands."""
        if classes == self.classes:
            return changed
        new = vote.classes.new_tensor([members not in self.classes for members in classes]).bool()[
            vote.classes[0].int()
        ]
        return Shares(vote.classes.where(new, changed.classes), vote.shares.where(new, changed.shares))

    def _in_own_classes(self, refine: Callable[..., Shares], classes: Classes, vote: Shares, *more: Shares) -> Shares:
        if classes == self.classes:
            return refine(vote, *more)
        refined = refine(*(one.renumbered(classes, self.classes) for one in (vote, *more)))
        return refined.renumbered(self.classes, classes)
