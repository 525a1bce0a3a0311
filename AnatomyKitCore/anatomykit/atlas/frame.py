"""The common frame: the atlases' mean anatomy, and the way from it to each of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from anatomykit.atlas.clusters import Clusters, cluster
from anatomykit.atlas.member import Atlas
from anatomykit.device import each
from anatomykit.image.grid import apply_affine
from anatomykit.image.volume import Volume, blurred
from anatomykit.registration.dense import WIDE, DenseRegistration
from anatomykit.registration.descriptors import Pyramid, halved, likeness
from anatomykit.registration.fields import compose, invert, sources, warp
from anatomykit.registration.keypoints import Keypoints
from anatomykit.registration.locate import locate, match_keypoints
from anatomykit.registration.scales import Scales


@dataclass(frozen=True, eq=False)
class Frame:
    """`fields[n]` takes the frame to atlas n as its affine places it. `focus` is 1 in and near the structures."""

    scales: Scales
    keypoint_spacing: float
    template: Pyramid
    focus: Volume
    clusters: Clusters
    fields: tuple[Volume, ...]

    @classmethod
    def assemble(cls, atlases: Sequence[Atlas], fields: Sequence[Volume], scales: Scales) -> Frame:
        """Average co-registered atlases. Nothing is registered here, so it is quick enough to follow every change."""
        device = fields[0].data.device
        grid = scales.grid(np.vstack([atlas.region() for atlas in atlases]))
        nodes = halved(grid)
        fields = [field.on(nodes) for field in fields]
        to_mean = invert(Volume(torch.stack([field.data for field in fields]).mean(0), nodes))
        fields = [compose(to_mean, field) for field in fields]
        spacing = float(np.median([atlas.keypoint_spacing for atlas in atlases]))

        def in_frame(pair: tuple[Atlas, Volume]) -> tuple[torch.Tensor, Keypoints]:
            atlas, field = pair
            moved = warp(atlas.descriptors(0, device), field, grid).data
            moved[:-1] *= moved[-1].add_(1e-3)
            points = sources(field, apply_affine(atlas.affine, atlas.keypoint_points))
            return moved, replace(atlas.keypoints, points=points)

        total, keypoints = torch.zeros(1, device=device), []
        for moved, found in each(in_frame, zip(atlases, fields)):
            total = total + moved
            keypoints.append(found)
        total[:-1] /= total[-1]
        total[-1].div_(0.5 * len(atlases)).clamp_(max=1)
        labelled = torch.stack([atlas.classes_through(field) > 0 for atlas, field in zip(atlases, fields)])
        focus = Volume(blurred(labelled.float().mean(0, keepdim=True), 1.0).mul_(4).clamp_(max=1), nodes)
        template = scales.pyramid(Volume(total, grid))
        return cls(scales, spacing, template, focus, cluster(keypoints, spacing), tuple(fields))

    def to(self, device: torch.device) -> Frame:
        def move(volume: Volume) -> Volume:
            return Volume(volume.data.to(device), volume.grid)

        template, fields = list(map(move, self.template)), tuple(map(move, self.fields))
        return replace(self, template=template, focus=move(self.focus), fields=fields)

    def admit(self, atlases: Sequence[Atlas]) -> list[tuple[Atlas, Volume]]:
        """Place atlases in the frame, and register the frame to each."""
        device = self.template[0].data.device
        register = DenseRegistration(self.template)
        finest = self.template[0]
        focus = self.focus.on(finest.grid).data[0]

        def one(atlas: Atlas) -> tuple[Atlas, Volume]:
            scan = atlas.scan(device)
            placement = match_keypoints(scan, atlas.keypoint_spacing, self.clusters.centres, atlas.keypoints)
            affine = locate(scan, placement, self.template[-1])
            region = replace(atlas, affine=affine).region(1.5)
            pyramid = self.scales.describe(scan.moved(affine), self.scales.grid(region))
            field = register(pyramid, WIDE)
            fit = likeness(finest.data, warp(pyramid[0], field, finest.grid).data, focus)
            return replace(atlas.placed(affine, pyramid), fit=fit if atlas.fit is None else atlas.fit), field

        return list(each(one, atlases))
