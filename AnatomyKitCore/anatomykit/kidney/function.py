"""Split function: each kidney's share of the background-corrected counts."""

import numpy as np
from scipy import ndimage

from anatomykit.image.polygons import filled
from anatomykit.kidney import contour
from anatomykit.kidney.scan import Scan

SPILL = 0.05  # the counting region reaches this share of the larger kidney's size beyond the outline
RIM = (0.12, 0.15, 0.18)  # and the background is read this far out
MOST_SHIFT = 1.0  # between the two views, in kidney sizes


def left_percents(scan: Scan, rings: dict[str, np.ndarray]) -> list[float]:
    """The left kidney's share; with two views, that of their geometric mean and then that of each. NaN if empty."""
    views = [counts_in_view(scan.pixels, rings)]
    if scan.opposite is not None:
        shift = _shift_between(scan.pixels, scan.opposite, rings)
        views.append(counts_in_view(scan.opposite, {side: ring + shift for side, ring in rings.items()}))
        views.insert(0, {side: float(np.sqrt(views[0][side] * views[1][side])) for side in rings})
    return [100 * counts.get("left", 0) / (sum(counts.values()) or np.nan) for counts in views]


def background(rim: np.ndarray, values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """What lies behind `points` (n, 2), from `values` on the `rim` around them, the nearest weighing most."""
    squared = np.square(points).sum(1)[:, None] + np.square(rim).sum(1) - 2 * points @ rim.T
    weights = 1 / np.maximum(squared, 1e-3) ** 2
    return weights @ values / weights.sum(1)


def counts_in_view(pixels: np.ndarray, rings: dict[str, np.ndarray]) -> dict[str, float]:
    size = max(map(contour.size, rings.values()))
    smooth = ndimage.gaussian_filter(pixels, min(0.02 * size, 2.0))
    counts = {}
    for side, ring in rings.items():
        other = next((points for name, points in rings.items() if name != side), np.full((1, 2), -1e6))
        outward = size * contour.normals(ring)
        points = np.argwhere(filled(ring + SPILL * outward, pixels.shape))
        points = points[_distance(points, ring) <= _distance(points, other)]
        rim = ring + RIM[1] * outward
        values = np.mean([contour.sample(smooth, ring + reach * outward) for reach in RIM], 0)
        inside = pixels[tuple(points.T)]
        usual = np.median(values)
        clear = (_distance(rim, other) > RIM[0] * size) & (values <= usual + max(0.9 * (inside.mean() - usual), 0))
        clear |= not clear.any()
        counts[side] = max(float((inside - background(rim[clear], values[clear], points)).sum()), 0.0)
    return counts


def _distance(points: np.ndarray, ring: np.ndarray) -> np.ndarray:
    return np.sqrt(((points[:, :1] - ring[:, 0]) ** 2 + (points[:, 1:] - ring[:, 1]) ** 2).min(1))


def _shift_between(main: np.ndarray, opposite: np.ndarray, rings: dict[str, np.ndarray]) -> np.ndarray:
    """Where the kidneys lie in the other view: two detectors may be offset, and a child moves between two exposures."""
    size = max(map(contour.size, rings.values()))
    down, across = np.fft.fftfreq(main.shape[0])[:, None], np.fft.rfftfreq(main.shape[1])
    squared = (down**2 + across**2) * (2 * np.pi * 0.07 * size) ** 2
    detail = np.fft.rfft2(np.sqrt(opposite)) * squared * np.exp(-squared / 2)
    match = np.ones(main.shape)
    for ring in rings.values():  # a product, so that one kidney landing on the bladder wins nothing
        match *= np.maximum(np.fft.irfft2(detail * np.fft.rfft2(filled(ring, main.shape)).conj(), main.shape), 0)
    shifts = np.stack(np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in main.shape), indexing="ij"), -1)
    near = np.linalg.norm(shifts, axis=-1) <= MOST_SHIFT * size
    return shifts[near][match[near].argmax()]
