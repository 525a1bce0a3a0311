"""The uptake of healthy kidneys in a common frame, and how far a kidney departs from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from anatomykit.image.polygons import filled
from anatomykit.kidney import contour
from anatomykit.kidney.closeup import Closeup
from anatomykit.kidney.function import RIM, background
from anatomykit.registration.spline import ThinPlateSpline
from anatomykit.shape import Similarity

FRAME_SIZE = 36.0
MARGIN = 3
SPLINE_SMOOTHING = 1e-3
MOST_MODES = 16
CORRELATED_PIXELS = 60  # blur and anatomy tie neighbours together, so this many weigh as one observation
SHAPE_RIDGE = 0.3
SMALLEST_SD = 0.015
ROUNDS = 5
EDGE_DEPTHS = np.array([-0.16, -0.1, -0.05, 0, 0.05, 0.1, 0.16])


@dataclass(frozen=True)
class Frame:
    """The mean kidney's `ring`, in the pixels of a small image."""

    ring: np.ndarray

    @classmethod
    def around(cls, mean: np.ndarray) -> Frame:
        ring = mean * FRAME_SIZE / contour.size(mean)
        return cls(ring - ring.min(0) + MARGIN)

    @cached_property
    def inside(self) -> np.ndarray:
        return filled(self.ring, tuple((self.ring.max(0) + MARGIN + 1).astype(int)))

    @cached_property
    def points(self) -> np.ndarray:
        return np.argwhere(self.inside).astype(float)

    @cached_property
    def depth(self) -> np.ndarray:
        """Of each point below the outline, as a share of the size."""
        return ndimage.distance_transform_edt(self.inside)[self.inside] / FRAME_SIZE

    @cached_property
    def nearest(self) -> np.ndarray:
        """For every pixel of the image, the number of the nearest point."""
        numbers = self.inside.cumsum().reshape(self.inside.shape) - 1
        return numbers[tuple(ndimage.distance_transform_edt(~self.inside, return_distances=False, return_indices=True))]

    def to_scan(self, ring: np.ndarray) -> np.ndarray:
        """Where the points lie in the kidney that has this ring."""
        return ThinPlateSpline.fit(self.ring[::2], ring[::2], SPLINE_SMOOTHING)(self.points)

    def nearest_to(self, ring: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """For `pixels` (n, 2) of the kidney that has this ring, the number of the nearest point."""
        places = ThinPlateSpline.fit(ring[::2], self.ring[::2], SPLINE_SMOOTHING)(pixels.astype(float))
        return self.nearest[tuple(np.clip(places.round().astype(int), 0, np.array(self.inside.shape) - 1).T)]

    def uptake(self, closeup: Closeup, ring: np.ndarray) -> np.ndarray:
        """At each point, above the local background."""
        points, rim = self.to_scan(ring), ring + RIM[1] * contour.size(ring) * contour.normals(ring)
        around = closeup.at(rim)
        return closeup.at(points) - background(rim, np.minimum(around, np.median(around) + 0.25), points)

    def form(self, ring: np.ndarray, side: str) -> np.ndarray:
        """How a ring differs from the mean: in shape, and in tilt."""
        points = contour.mirrored(ring, side)
        pose = Similarity.fit(self.ring, points)
        return np.append((pose.undo(points) - self.ring)[::2].ravel(), 5 * pose.rotation[0, 1])


@dataclass(frozen=True)
class Deviation:
    """Values at the frame's points. `expected` is for a healthy kidney of this outline and this overall pattern.

    `z` is against that, and finds small defects. `plain_z` is against the outline alone, and is the one to show.
    `edge` holds the uptake across the outline at each landmark, from inside to outside.
    """

    uptake: np.ndarray
    expected: np.ndarray
    z: np.ndarray
    plain_z: np.ndarray
    form: np.ndarray
    edge: np.ndarray
    noise: float


@dataclass(frozen=True)
class NormalMap:
    """The `mean` at each point, its `slopes` with the outline's form, and the `modes` in which healthy kidneys vary.

    `plain_sd` is the spread without the modes, and `sd` what they leave. Neither includes counting noise.
    """

    frame: Frame
    mean: np.ndarray
    slopes: np.ndarray
    modes: np.ndarray
    plain_sd: np.ndarray
    sd: np.ndarray

    @classmethod
    def train(cls, frame: Frame, healthy: Sequence[tuple[Closeup, np.ndarray, str]]) -> NormalMap:
        """From the closeup, ring and side of each healthy kidney."""
        uptakes = np.array([frame.uptake(closeup, ring) for closeup, ring, _ in healthy])
        uptakes /= np.array([_level(uptake, uptakes.mean(0)) for uptake in uptakes])[:, None]
        forms = np.array([frame.form(ring, side) for _, ring, side in healthy])
        centred, count = forms - forms.mean(0), len(healthy)
        ridge = SHAPE_RIDGE * np.square(centred).sum() / forms.shape[1] * (1 + 500 / count)
        slopes = np.linalg.solve(centred.T @ centred + ridge * np.eye(forms.shape[1]), centred.T @ uptakes)
        mean = uptakes.mean(0) - forms.mean(0) @ slopes
        residuals = uptakes - mean - forms @ slopes
        _, spread, axes = np.linalg.svd(residuals, full_matrices=False)
        kept = min(MOST_MODES, count // 8)
        left_over = residuals - residuals @ axes[:kept].T @ axes[:kept]
        noise = np.mean([closeup.noise**2 for closeup, _, _ in healthy]) * _noise_shape(mean)
        variances = (np.square(part).sum(0) / (count - 1 - kept) for part in (residuals, left_over))
        plain_sd, sd = (np.sqrt(np.maximum(variance - noise, SMALLEST_SD**2)) for variance in variances)
        return cls(frame, mean, slopes, spread[:kept, None] * axes[:kept] / np.sqrt(count), plain_sd, sd)

    def compare(self, closeup: Closeup, ring: np.ndarray, side: str) -> Deviation:
        """The modes are fitted to what looks healthy, so that they do not explain a defect away."""
        uptake, form = self.frame.uptake(closeup, ring), self.frame.form(ring, side)
        usual = np.maximum(self.mean + form @ self.slopes, 0.05)
        uptake = uptake / _level(uptake, usual)
        noise = closeup.noise**2 * _noise_shape(self.mean)
        plain_sd, sd = np.sqrt(self.plain_sd**2 + noise), np.sqrt(self.sd**2 + noise)
        basis = np.vstack([self.modes, 0.1 * usual])
        z = plain_z = (uptake - usual) / plain_sd
        for _ in range(ROUNDS):
            weighted = basis / sd**2 / (1 + np.square(np.minimum(z, 0))) ** 2 / CORRELATED_PIXELS
            expected = (
                usual + np.linalg.solve(weighted @ basis.T + np.eye(len(basis)), weighted @ (uptake - usual)) @ basis
            )
            z = (uptake - expected) / sd
        edge = closeup.across(ring, EDGE_DEPTHS)
        return Deviation(uptake, np.maximum(expected, 0.05), z, plain_z, form, edge, closeup.noise)


def _level(uptake: np.ndarray, usual: np.ndarray) -> float:
    """A kidney's brightness against the `usual`, read where defects are least likely to have lowered it."""
    bright = usual > 0.6 * usual.max()
    return max(float(np.quantile(uptake[bright] / usual[bright], 0.7)), 1e-3)


def _noise_shape(mean: np.ndarray) -> np.ndarray:
    return 0.3 + 0.8 * np.maximum(mean, 0) / mean.max()
