"""The gamma camera: attenuation, scatter, the collimator's blur and counting noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

ATTENUATION_PER_MM = 0.012  # 140 keV in soft tissue, with the scatter that the energy window accepts
FWHM_PER_SIGMA = 2.355
SCATTER_SIGMA_MM = 16.0


@dataclass(frozen=True)
class Cameras:
    """Intervals to draw from: the resolution at the kidneys' depth from behind, and the counts from both kidneys."""

    fwhm_mm: tuple[tuple[float, float], ...]
    counts: tuple[tuple[float, float], ...]

    def draw(self, rng: np.random.Generator) -> Camera:
        fwhm, counts = (np.exp(rng.uniform(*np.log(rng.choice(spans)))) for spans in (self.fwhm_mm, self.counts))
        pixel_mm = rng.uniform(1.2, 2.5) if rng.random() < 0.85 else rng.uniform(2.5, 3.6)
        return Camera(pixel_mm, 256 if pixel_mm < 2.5 else 128, fwhm, counts, rng.uniform(0.12, 0.3))


# The two share no level of blur or counts; the second lies between and beyond the first.
TRAINING_CAMERAS = Cameras(((6.0, 7.5), (8.5, 10.5)), ((40e3, 100e3), (160e3, 450e3)))
OTHER_CAMERAS = Cameras(((5.5, 6.0), (7.5, 8.5), (10.5, 11.5)), ((30e3, 40e3), (100e3, 160e3), (450e3, 600e3)))


@dataclass(frozen=True)
class Camera:
    pixel_mm: float
    matrix: int
    fwhm_mm: float
    counts: float
    scatter_share: float

    def points_mm(self) -> np.ndarray:
        """Rows and columns (2, matrix, matrix) from the middle of the field of view."""
        return (np.indices((self.matrix,) * 2, np.float32) - (self.matrix - 1) / 2) * self.pixel_mm

    def expose(self, photons: np.ndarray, rng: np.random.Generator, from_front: bool) -> np.ndarray:
        """Counts from the photons that leave the body. From the front, the kidneys are farther off and less sharp."""
        sigma = self.fwhm_mm * (1.25 if from_front else 1) / FWHM_PER_SIGMA / self.pixel_mm
        sharp = ndimage.gaussian_filter(photons, sigma)
        scattered = ndimage.gaussian_filter(sharp, SCATTER_SIGMA_MM / self.pixel_mm, truncate=3)
        return rng.poisson((1 - self.scatter_share) * sharp + self.scatter_share * scattered).astype(np.uint16)


def transmitted(depth_mm: np.ndarray | float) -> np.ndarray:
    return np.exp(-ATTENUATION_PER_MM * np.maximum(depth_mm, 0))
