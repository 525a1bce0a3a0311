"""What shows besides the kidneys: soft tissue, liver, spleen, heart and bladder."""

import numpy as np


def ellipsoid(points: np.ndarray, centre: tuple[float, float], radii: tuple[float, float]) -> np.ndarray:
    """Its thickness at `points` (2, rows, columns), which is 1 through the centre."""
    squared = sum(np.square((axis - middle) / radius) for axis, middle, radius in zip(points, centre, radii))
    return np.sqrt(np.maximum(1 - squared, 0))


def background(points: np.ndarray, rng: np.random.Generator, poor_function: bool) -> tuple[np.ndarray, np.ndarray]:
    """The uptake seen from behind and from the front, relative to a kidney's from behind.

    `points` are in kidney lengths from the midline at the kidneys' level, towards the feet and the patient's right.
    """
    down, right = points
    half_width = rng.uniform(1.05, 1.35) * (1 + 0.07 * np.cos(2 * down + rng.uniform(0, 6)))
    trunk = np.maximum(1 - np.square(right / half_width), 0) ** 0.6
    trunk *= np.where(down < -2.6, np.abs(right) < 0.6, 1) * np.where(down > 2.3, np.minimum(np.abs(right) * 2, 0.7), 1)
    level = rng.uniform(0.1, 0.45) if poor_function else rng.uniform(0.04, 0.17)
    liver = rng.uniform(0.1, 1.3) * ellipsoid(points, (rng.uniform(-0.9, -0.5), 0.45), (rng.uniform(0.55, 0.8), 0.7))
    spleen = rng.uniform(0, 0.6) * ellipsoid(points, (rng.uniform(-0.8, -0.5), -0.75), (0.4, 0.28))
    heart = rng.uniform(0, 0.6) * ellipsoid(points, (-1.5, -0.1), (0.4, 0.42))
    width = rng.uniform(0.2, 0.42)
    filling = rng.uniform(0.5, 1.6) if rng.random() < 0.25 else rng.uniform(0, 0.3)
    place = (rng.uniform(1.45, 2.0), rng.normal(0, 0.04))
    bladder = filling * ellipsoid(points, place, (width * rng.uniform(0.6, 1.1), width))
    behind = level * (trunk + 0.7 * liver + spleen + 0.7 * heart) + bladder
    return behind, level * (trunk + 1.2 * liver + 0.6 * spleen + 1.2 * heart) + 1.5 * bladder
