"""A simulated beating heart in an apical view, with its true outlines. Lengths are in millimetres."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from anatomykit.image.cine import Cine

WIDTH, DEPTH = 170.0, 165.0
AXIS, APEX = 92.0, 24.0
HALF_ANGLE = 0.72
SYSTOLE = 0.38  # of the cycle
LEVELS = np.linspace(0, 1, 201)  # from the apex to the valve
SEPTUM_ENDS = (0.25, 0.95)
BLOOD, TISSUE, MUSCLE = 0.07, 0.3, 0.56


class Simulated(NamedTuple):
    """Anchors are (frames, 2, 2) in millimetres: septal and lateral, and apical and basal."""

    cine: Cine
    cavity: np.ndarray
    septum: np.ndarray
    hinges: np.ndarray
    septum_anchors: np.ndarray
    volumes_ml: np.ndarray
    measures: np.ndarray

    @property
    def ejection_fraction(self) -> float:
        return float(100 * (1 - self.volumes_ml.min() / self.volumes_ml.max()))


@dataclass(frozen=True)
class Heart:
    """`bulge` is the septum's, positive towards the right ventricle. Shortening is at end-systole."""

    length: float = 84.0
    radius: float = 23.0
    thickness: float = 10.0
    bulge: float = 2.0
    long_shortening: float = 0.15
    radial_shortening: float = 0.28
    cannula: bool = False
    four_chamber: bool = True

    @classmethod
    def assisted(cls, bulge: float) -> Heart:
        """Dilated, hardly contracting, and with a pump's cannula in the apex."""
        return cls(95, 32, 9, bulge, 0.04, 0.07, cannula=True)

    def borders(self, contraction: float) -> tuple[float, np.ndarray, np.ndarray]:
        """The length, and x of the cavity's two borders at `LEVELS`."""
        radius = self.radius * (1 - self.radial_shortening * contraction)
        first, last = SEPTUM_ENDS
        cap = np.sqrt(1 - (1 - np.minimum(LEVELS / first, 1)) ** 2)
        along = np.clip((LEVELS - first) / (last - first), 0, 1)
        septal = radius * cap * (0.74 + 0.06 * along) + self.bulge * np.sin(np.pi * along)
        lateral = radius * 1.1 * np.sqrt(1 - (1 - LEVELS / 0.62) ** 2)
        return self.length * (1 - self.long_shortening * contraction), AXIS - septal, AXIS + lateral


def simulate(
    heart: Heart | None = None, frames: int = 50, frames_per_beat: int = 24, pixel: float = 0.5, seed: int = 0
) -> Simulated:
    """The cine starts at end-diastole. Speckle moves with the tissue, and part of it is new in each frame."""
    heart, random = heart or Heart(), np.random.default_rng(seed)
    y, x = np.mgrid[0:DEPTH:pixel, 0:WIDTH:pixel].astype(np.float32)
    sector = (np.abs(np.arctan2(x - WIDTH / 2, y - 3)) < HALF_ANGLE) & (np.hypot(x - WIDTH / 2, y - 3) < DEPTH - 6)

    def speckle() -> np.ndarray:
        noise = ndimage.gaussian_filter(random.standard_normal(x.shape, np.float32), np.array([0.45, 0.9]) / pixel)
        return noise / noise.std()

    fixed, fields = speckle(), []
    for frame in range(frames):
        phase = frame / frames_per_beat % 1
        contraction = np.sin(np.pi / 2 * np.interp(phase, [0, SYSTOLE, 0.85, 1], [0, 1, 0.1, 0])) ** 2
        echo, *truth = _anatomy(heart, contraction, x, y)
        at_rest = [
            APEX + (y - APEX) / (1 - heart.long_shortening * contraction),
            AXIS + (x - AXIS) / (1 - heart.radial_shortening * contraction),
        ]
        moving = ndimage.map_coordinates(fixed, np.array(at_rest) / pixel, order=1, mode="mirror")
        grey = ndimage.gaussian_filter(echo, 0.6 / pixel) * np.exp(0.22 * moving + 0.13 * speckle())
        fields.append(((255 * grey.clip(0, 1) * sector).astype(np.uint8), *truth))
    pictures, *rest = map(np.array, zip(*fields))
    return Simulated(Cine.of_frames(pictures, (pixel, pixel), np.arange(frames) * 0.9 / frames_per_beat), *rest)


def _anatomy(heart: Heart, contraction: float, x: np.ndarray, y: np.ndarray) -> tuple:
    length, left, right = heart.borders(contraction)
    thickness = heart.thickness * (1 + 0.6 * heart.radial_shortening * contraction)
    level, valve = (y - APEX) / length, APEX + length
    inner, lateral = (np.interp(level[:, :1], LEVELS, border) for border in (left, right))
    cavity = (level > 0) & (level < 1) & (x > inner) & (x < lateral)
    septum = (level >= SEPTUM_ENDS[0]) & (level <= SEPTUM_ENDS[1]) & (x <= inner) & (x > inner - thickness)

    def ellipse(centre_x: float, centre_y: float, half_width: float, half_height: float) -> np.ndarray:
        return np.hypot((x - centre_x) / half_width, (y - centre_y) / half_height) < 1

    wide = (level > 0) & (level < 1.03) & (x > inner - thickness) & (x < lateral + thickness)
    muscle = wide | ellipse(AXIS, APEX + 0.2 * length, 0.7 * heart.radius + thickness / 2, 0.2 * length + 7)
    atrium_y, atrium_half = valve + 20 + 6 * contraction, 21 + 6 * contraction
    blood = ellipse((left[-1] + right[-1]) / 2, atrium_y, 19, atrium_half) & (y > valve)
    if heart.four_chamber:
        right_heart = ellipse(left[-1] - thickness - 3, valve - 8, 33 - 5 * contraction, 0.86 * length) & (level < 0.97)
        right_heart = (right_heart & (x < inner)) | ellipse(left[-1] - thickness - 14, atrium_y - 2, 18, atrium_half)
        blood |= right_heart & ~muscle
        muscle |= ndimage.maximum_filter(right_heart, round(8 / (x[0, 1] - x[0, 0])))
    echo = np.where(cavity | blood, BLOOD, np.where(muscle, MUSCLE, TISSUE)).astype(np.float32)
    leaflets = (np.abs(y - valve) < 1) & (x > left[-1]) & (x < right[-1])
    echo[leaflets & (np.abs(x - (left[-1] + right[-1]) / 2) > 9 * (1 - contraction) ** 4 - 1)] = MUSCLE
    if heart.cannula:
        echo[(np.abs(x - AXIS) < 9) & (y > APEX - 8) & (y < APEX + 16)] = 1.1
    hinges = np.array([[left[-1], valve], [right[-1], valve]])
    between = np.linspace(*SEPTUM_ENDS, 200)
    middle = np.interp(between, LEVELS, left) - thickness / 2
    anchors = np.stack([middle, APEX + length * between], 1)[[0, -1]]
    measure = np.clip(2 * (np.linspace(middle[0], middle[-1], 200) - middle) / thickness, -1, 1).mean()
    return echo, cavity, septum, hinges, anchors, np.pi / 4 * np.mean((right - left) ** 2) * length / 1000, measure
