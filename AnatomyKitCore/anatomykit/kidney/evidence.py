"""What a scan shows, before any threshold or review: outlines, z-scores and candidate regions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from anatomykit.errors import InputError
from anatomykit.image.polygons import filled
from anatomykit.kidney import candidates, contour
from anatomykit.kidney.blobs import Blob
from anatomykit.kidney.closeup import Closeup
from anatomykit.kidney.finding import NOT_RENAL, REMEDY, Layout, find_kidneys
from anatomykit.kidney.function import counts_in_view
from anatomykit.kidney.marks import pieces
from anatomykit.kidney.model import KidneyModel
from anatomykit.kidney.normal_map import Deviation, Frame
from anatomykit.kidney.scan import Scan


@dataclass(frozen=True, eq=False)
class Region:
    """Part of a kidney. `loss` is the share of its expected uptake that its core lacks."""

    mask: np.ndarray
    features: np.ndarray
    pole: str
    loss: float
    lowest_z: float


@dataclass(frozen=True, eq=False)
class Kidney:
    """`ring` and `mask` are its outline in the scan."""

    ring: np.ndarray
    mask: np.ndarray
    frame: Frame
    deviation: Deviation
    context: np.ndarray

    @property
    def plausible(self) -> bool:
        """Whether it has a kidney's shape, and no uptake far above a kidney's pattern. Disease only lowers uptake."""
        excess = np.sqrt(np.square(np.maximum(self.deviation.z, 0)).mean())
        return bool(self.deviation.form.std() < 1.5 and excess < 1.3)

    @cached_property
    def nearest(self) -> np.ndarray:
        """For each pixel of the mask, the nearest point of the common frame."""
        return self.frame.nearest_to(self.ring, np.argwhere(self.mask))

    def in_scan(self, values: np.ndarray) -> np.ndarray:
        """Values at the frame's points as an image, which is 0 outside the kidney."""
        pixels = np.zeros(self.mask.shape, values.dtype)
        pixels[self.mask] = values[self.nearest]
        return pixels

    @cached_property
    def candidates(self) -> list[Region]:
        proposed = [(pieces(self.in_scan(points)), points) for points in candidates.propose(self.frame, self.deviation)]
        return [self._region(max(parts, key=np.count_nonzero), points) for parts, points in proposed if parts]

    def drawn(self, mask: np.ndarray) -> Region:
        """Any part of the kidney, described as a candidate is."""
        points = contour.sample(mask, self.frame.to_scan(self.ring)) > 0.5
        points[self.nearest[mask[self.mask]]] = True
        return self._region(mask, points)

    def _region(self, mask: np.ndarray, points: np.ndarray) -> Region:
        top, bottom = self.frame.ring[[0, contour.LANDMARKS // 2]]
        along = (self.frame.points[points].mean(0) - top) @ (bottom - top) / np.square(bottom - top).sum()
        pole = "upper" if along < 1 / 3 else "lower" if along > 2 / 3 else "middle"
        features = candidates.features(self.frame, self.deviation, points, self.context)
        loss = candidates.core_loss(self.deviation, points)
        return Region(mask, features, pole, loss, float(self.deviation.plain_z[points].min()))


@dataclass(frozen=True, eq=False)
class Evidence:
    scan: Scan
    model: KidneyModel
    layout: Layout
    kidneys: dict[str, Kidney]

    def with_outlines(self, masks: dict[str, np.ndarray]) -> dict[str, Kidney]:
        """The kidneys as `masks` have them. An unchanged one keeps its ring, which is finer than a mask."""
        kept = {side for side, kidney in self.kidneys.items() if np.array_equal(kidney.mask, masks.get(side, 0))}
        if kept == set(masks) == set(self.kidneys):
            return self.kidneys
        rings = {
            side: self.kidneys[side].ring if side in kept else contour.ring_of(masks[side], side) for side in masks
        }
        blobs = {side: self.layout.kidneys[side] if side in kept else blob_of(masks[side], self.scan) for side in masks}
        closeups = {side: Closeup.around(self.scan.pixels, blob) for side, blob in blobs.items()}
        return _kidneys(self.scan, self.model, closeups, rings, masks)


def analyse(scan: Scan, model: KidneyModel, layout: Layout | None = None) -> Evidence:
    """Find and outline the kidneys, and compare them with the normal map."""
    layout = layout or find_kidneys(scan)
    closeups = {side: Closeup.around(scan.pixels, blob) for side, blob in layout.kidneys.items()}
    rings = {side: model.outline.fit(closeups[side], blob, side) for side, blob in layout.kidneys.items()}
    masks = {side: filled(ring, scan.pixels.shape) for side, ring in rings.items()}
    if len(masks) == 2 and (shared := masks["left"] & masks["right"]).any():
        left_deeper = np.greater(*(ndimage.distance_transform_edt(masks[side]) for side in ("left", "right")))
        masks = {"left": masks["left"] & (~shared | left_deeper), "right": masks["right"] & ~(shared & left_deeper)}
    kidneys = _kidneys(scan, model, closeups, rings, masks)
    if kidneys and not any(kidney.plausible for kidney in kidneys.values()):
        raise InputError(scan.source, NOT_RENAL, REMEDY)
    return Evidence(scan, model, layout, kidneys)


def blob_of(mask: np.ndarray, scan: Scan) -> Blob:
    """As the search would find a kidney with this outline: a little smaller, as uptake fades towards the border."""
    blob = Blob.of_points(np.argwhere(mask), scan.pixels)
    return Blob(blob.centre, 0.85 * blob.spread, blob.level, blob.rim)


def _kidneys(
    scan: Scan,
    model: KidneyModel,
    closeups: dict[str, Closeup],
    rings: dict[str, np.ndarray],
    masks: dict[str, np.ndarray],
) -> dict[str, Kidney]:
    counts = counts_in_view(scan.pixels, rings) if rings else {}
    return {
        side: Kidney(
            ring,
            masks[side],
            model.normal_map.frame,
            model.normal_map.compare(closeups[side], ring, side),
            candidates.context(side, rings, counts),
        )
        for side, ring in rings.items()
    }
