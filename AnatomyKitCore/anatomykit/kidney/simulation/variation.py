"""What real images have beyond the simulator's physics. Added to training scans only, so that a model ignores it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from anatomykit.kidney.simulation.body import ellipsoid
from anatomykit.kidney.simulation.camera import FWHM_PER_SIGMA
from anatomykit.kidney.simulation.patient import Patient
from anatomykit.kidney.simulation.shapes import bean_shapes

COPIES = 10


def varied_shapes(shapes: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """With bent, stretched and thickened copies and some plain beans, so that no model learns a shape by heart."""
    copies = []
    for shape in [np.pad(shape, 10) for shape in shapes for _ in range(COPIES)]:
        down, across, thicker = (
            ndimage.zoom(rng.normal(0, spread, (4, 3)), np.divide(shape.shape, (4, 3))) for spread in (3.5, 3, 0.05)
        )
        copies.append(
            ndimage.map_coordinates(shape * (1 + thicker), np.indices(shape.shape) + np.stack([down, across]), order=1)
        )
    return [*shapes, *shapes, *copies, *bean_shapes(len(shapes), seed=1)]


def varied(patient: Patient, rng: np.random.Generator) -> Patient:
    """The same child with another `posterior` picture, on which the split function no longer holds."""
    counts = (patient.anterior[:, ::-1] if rng.random() < 0.1 else patient.posterior).astype(np.int64)
    pixels = np.indices(counts.shape, np.float32)
    level = max(np.median(counts[mask]) for mask in patient.kidneys.values())
    hollow = rng.uniform(0.15, 0.45) if rng.random() < 0.15 else 0  # a thin cortex around a wide collecting system
    peaked = rng.uniform(0.1, 0.35) if not hollow and rng.random() < 0.2 else 0  # an infant's, which is rounder
    extra = np.zeros(counts.shape)
    for side, mask in patient.kidneys.items():
        size, centre = 1.5 * np.sqrt(mask.sum()), np.argwhere(mask).mean(0)
        if hollow:
            middle = centre + size * np.array([rng.normal(0, 0.03), 0.1 if side == "left" else -0.1])
            counts = rng.binomial(counts, 1 - hollow * mask * ellipsoid(pixels, middle, (0.33 * size, 0.2 * size)) ** 2)
        if peaked:
            core = ellipsoid(pixels, centre + size * rng.normal(0, 0.05, 2), (0.6 * size, 0.5 * size)) ** 2
            counts = rng.binomial(counts, 1 - peaked * mask * (1 - core))
        if rng.random() < 0.35:  # the spleen, liver or bowel right beside a kidney
            bearing = rng.normal(np.pi, 0.7) if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
            middle = centre + size * rng.uniform(0.5, 0.8) * np.array([np.cos(bearing), np.sin(bearing)])
            lump = ellipsoid(pixels, middle, size * rng.uniform(0.3, 0.6, 2))
            extra += level * rng.uniform(0.05, 0.3) * ndimage.gaussian_filter(lump, 0.08 * size)
    if rng.random() < 0.2:  # a child who moves, or lies far from the collimator
        added_mm = np.sqrt(rng.uniform(12, 16) ** 2 - patient.camera.fwhm_mm**2) / FWHM_PER_SIGMA
        counts = rng.poisson(ndimage.gaussian_filter(counts.astype(float), added_mm / patient.camera.pixel_mm))
    if rng.random() < 0.5:  # scatter through small angles, which makes a halo
        share, sigma = rng.uniform(0.1, 0.35), rng.uniform(5, 10) / patient.camera.pixel_mm
        extra += share * ndimage.gaussian_filter(counts.astype(np.float32), sigma)
        counts = rng.binomial(counts, 1 - share)
    picture = (counts + rng.poisson(extra)).astype(np.float32)
    if rng.random() < 0.2:  # an export's window and grey curve
        picture = np.minimum(picture, rng.uniform(1.15, 1.6) * level) ** rng.uniform(0.8, 1.25)
    return replace(patient, posterior=picture)
