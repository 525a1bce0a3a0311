"""One atlas of a model, with all that can be worked out before the target is known."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch

from anatomykit.atlas.classes import Classes, encode
from anatomykit.image import Grid, Image, Segmentation
from anatomykit.image.grid import apply_affine
from anatomykit.image.intensity import Window
from anatomykit.image.volume import Volume, transformed
from anatomykit.registration.descriptors import Pyramid
from anatomykit.registration.fields import destinations
from anatomykit.registration.keypoints import Keypoints, check_extent, find_keypoints, keypoint_spacing

FUSION_VOXELS = 4_500_000
FUSION_DETAIL = 0.8
DESCRIPTOR_STEP = 1 / 125
KEYPOINT_STEP = 1 / 400
MARGIN = 5


def fusion_spacing(region: Grid) -> float:
    """The voxel size to which finer axes are averaged: thick slices gain little from fine pixels."""
    voxel = region.voxel_mm3 ** (1 / 3)
    return float(voxel * max(FUSION_DETAIL, (region.size / FUSION_VOXELS) ** (1 / 3)))


@dataclass(frozen=True, eq=False)
class Atlas:
    """A labelled scan, cropped around its labels. Its own space is the scan's; `affine` takes that to the frame's."""

    name: str
    grid: Grid
    window: Window
    intensities: np.ndarray  # float16; 0 and 1 are the ends of the window
    voxel_classes: np.ndarray
    classes: Classes
    boxes: dict[int, np.ndarray]  # the corners (8, 3) around each label
    voxel_mm3: float  # of the original scan
    keypoint_spacing: float
    keypoint_points: np.ndarray
    keypoint_codes: np.ndarray  # int8 descriptors
    affine: np.ndarray
    described: tuple[tuple[np.ndarray, Grid], ...] = ()  # uint8 descriptors in the frame's space, finest first
    fit: float | None = None  # its likeness to the frame before it became part of it

    @classmethod
    def prepare(
        cls, name: str, image: Image, labels: Segmentation, numbering: Mapping[int, int], device: torch.device
    ) -> Atlas:
        whole = Window.of(image)
        spacing = keypoint_spacing(image.grid)
        check_extent(image, spacing)
        keypoints = find_keypoints(whole.working_copy(image, spacing, device), spacing)
        boxes = {numbering[label]: image.grid.crop(box).corners for label, (_, box) in labels.places.items()}
        corners = np.vstack(list(boxes.values()))
        margin = margin_around(corners, spacing)
        region = image.crop(image.grid.box_around(corners, margin))
        window = whole.within(region)
        scan = window.reduce(
            image.crop(image.grid.box_around(corners, 1.5 * margin)), fusion_spacing(region.grid), device
        )
        voxel_classes, classes = encode(labels.on(scan.grid), numbering)
        return cls(
            name,
            scan.grid,
            window,
            ((scan.data[0] - window.low) / (window.high - window.low)).half().cpu().numpy(),
            voxel_classes,
            classes,
            boxes,
            image.grid.voxel_mm3,
            spacing,
            keypoints.points,
            np.clip(np.round(keypoints.descriptors / KEYPOINT_STEP), -127, 127).astype(np.int8),
            np.eye(4),
        )

    @property
    def keypoints(self) -> Keypoints:
        return Keypoints(self.keypoint_points, self.keypoint_codes * np.float32(KEYPOINT_STEP))

    @property
    def fingerprint(self) -> str:
        """Tells it from another atlas of the same name."""
        named = repr((self.name, self.classes)).encode()
        return hashlib.sha256(named + self.intensities.tobytes() + self.voxel_classes.tobytes()).hexdigest()

    def region(self, margins: float = 1.0) -> np.ndarray:
        """Two opposite corners, in the frame's space, around the labels and what is in view near them."""
        corners = np.vstack(list(self.boxes.values()))
        margin = margins * margin_around(corners, self.keypoint_spacing)
        moved, view = apply_affine(self.affine, corners), apply_affine(self.affine, self.grid.corners)
        return np.clip([moved.min(0) - margin, moved.max(0) + margin], view.min(0), view.max(0))

    def unscaled(self, device: torch.device) -> torch.Tensor:
        """The intensities in the scan's own units."""
        stored = torch.from_numpy(self.intensities).to(device).float()
        return stored.mul_(self.window.high - self.window.low).add_(self.window.low)

    def image(self) -> Image:
        """The stored copy of the scan, in its own units."""
        return Image(self.unscaled(torch.device("cpu")).numpy(), self.grid, self.name)

    def scan(self, device: torch.device) -> Volume:
        """Normalised, in its own space."""
        return Volume(self.window.normalise(self.unscaled(device))[None], self.grid)

    def own_classes_at(self, points: torch.Tensor) -> torch.Tensor:
        """The index into `classes` at points of its own space."""
        return Volume(torch.from_numpy(self.voxel_classes).to(points.device)[None], self.grid).nearest_at(points)[0]

    def classes_at(self, points: torch.Tensor, classes: Classes) -> torch.Tensor:
        """The index into a model's `classes` at points of its own space."""
        numbers = {members: number for number, members in enumerate(classes)}
        table = torch.tensor([numbers[members] for members in self.classes], dtype=torch.int16, device=points.device)
        own = self.own_classes_at(points)
        return table.index_select(0, own.flatten().int()).view(own.shape)

    def classes_through(self, field: Volume) -> torch.Tensor:
        """The index into `classes` at each node of a field that leads to this atlas."""
        return self.own_classes_at(transformed(np.linalg.inv(self.affine), destinations(field)))

    def descriptors(self, level: int, device: torch.device) -> Volume:
        codes, grid = self.described[level]
        return Volume(torch.from_numpy(codes).to(device).float().mul_(DESCRIPTOR_STEP), grid)

    def pyramid(self, device: torch.device) -> Pyramid:
        return [self.descriptors(level, device) for level in range(len(self.described))]

    def placed(self, affine: np.ndarray, pyramid: Pyramid) -> Atlas:
        codes = ((level.data / DESCRIPTOR_STEP).round_().clamp_(0, 255).byte().cpu().numpy() for level in pyramid)
        return replace(self, affine=affine, described=tuple(zip(codes, (level.grid for level in pyramid))))

    def renumbered(self, labels: Mapping[int, int]) -> Atlas:
        classes = tuple(tuple(sorted(labels.get(old, old) for old in members)) for members in self.classes)
        return replace(self, classes=classes, boxes={labels.get(old, old): box for old, box in self.boxes.items()})


def margin_around(corners: np.ndarray, keypoint_spacing: float) -> float:
    """Millimetres of context that registration needs around labels."""
    return max(0.06 * float(np.ptp(corners, axis=0).max()), MARGIN * keypoint_spacing)
