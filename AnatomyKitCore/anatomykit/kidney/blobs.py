"""Bright, closed regions of any size: kidneys, the bladder, and whatever else takes up the tracer."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from anatomykit.kidney.contour import sample

SCALES = 1.6 * 1.3 ** np.arange(11)
TALL = np.array([1.3, 0.85])  # the filter's proportions, between a kidney's and a disc's
MOST_BLOBS = 14
FAINTEST = 0.03  # of the strongest response
AROUND = np.stack([-np.cos(turn := np.linspace(0, 2 * np.pi, 24, endpoint=False)), -np.sin(turn)], -1)


@dataclass(frozen=True, eq=False)
class Blob:
    """An ellipse with the moments of a region. `level` is the uptake in it and `rim` that all around it."""

    centre: np.ndarray
    spread: np.ndarray
    level: float
    rim: np.ndarray

    @classmethod
    def of_points(cls, points: np.ndarray, pixels: np.ndarray) -> Blob:
        centre, spread = points.mean(0), np.cov(points.T) + np.eye(2) / 12
        rim = sample(pixels, centre + AROUND @ _root(spread) * 3.0 + 1.5 * AROUND)
        return cls(centre, spread, float(np.quantile(pixels[tuple(points.T)], 0.7)), rim)

    @property
    def axes(self) -> np.ndarray:
        """The map (2, 2) of the unit circle onto the ellipse."""
        return 2 * _root(self.spread)

    @property
    def size(self) -> float:
        """As `contour.size`."""
        return 1.5 * float(np.sqrt(np.pi * np.linalg.det(self.axes)))

    @property
    def tallness(self) -> float:
        return float(np.sqrt(self.spread[0, 0] / self.spread[1, 1]))

    @property
    def elongation(self) -> float:
        across, along = np.linalg.eigvalsh(self.spread)
        return float(np.sqrt(along / across))

    @property
    def contrast(self) -> float:
        """Above most of the rim, so that the edge of the liver or the body has none."""
        return self.level - float(np.quantile(self.rim, 0.65))

    def ring(self, radius: float) -> np.ndarray:
        """Points around the ellipse, enlarged by `radius`."""
        return self.centre + radius * AROUND @ self.axes

    def radius_at(self, point: np.ndarray) -> float:
        """1 on the ellipse."""
        return float(np.linalg.norm(np.linalg.solve(self.axes, point - self.centre)))

    def enlarged(self, factor: int) -> Blob:
        """In the pixels that were binned by `factor`."""
        return Blob(self.centre * factor + (factor - 1) / 2, self.spread * factor**2, self.level, self.rim)


def find_blobs(smooth: np.ndarray) -> list[Blob]:
    """Regions grown from the maxima of the Laplacian over position and scale (Lindeberg 1998)."""
    blobs: list[Blob] = []
    taken = np.zeros(smooth.shape, bool)
    seeds, scales, holds = _seeds(smooth)
    for n in np.argsort(holds.any(1), kind="stable"):
        # The trunk holds whole organs. A scarred kidney holds bright spots too, but they are no regions of their own.
        if len(blobs) == MOST_BLOBS or taken[tuple(seeds[n])] or taken[tuple(seeds[holds[n]].T)].any():
            continue
        if len(points := _region(smooth, seeds[n], scales[n], taken)) > 5:
            blobs.append(Blob.of_points(points, smooth))
            taken[tuple(points.T)] = True
    return blobs


def _seeds(smooth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points (n, 2), their scales, and which (n, n) holds a much smaller one that is over half as strong."""
    responses = np.stack([_response(smooth, scale) for scale in SCALES[min(smooth.shape) / 4 > SCALES]])
    floor = FAINTEST * max(responses.max(), 0)
    peaks = np.argwhere((responses == ndimage.maximum_filter(responses, 3)) & (responses > floor))
    peaks = peaks[np.argsort(-responses[tuple(peaks.T)])[: 3 * MOST_BLOBS]]
    seeds, scales, strengths = peaks[:, 1:], SCALES[peaks[:, 0]], responses[tuple(peaks.T)]
    within = np.linalg.norm((seeds[:, None] - seeds) / TALL, axis=-1) < 2.8 * scales[:, None]
    levels = smooth[tuple(seeds.T)]
    brighter = levels > 1.3 * levels[:, None]
    holds = within & (scales < np.where(brighter, 0.5, 0.4) * scales[:, None]) & (strengths > 0.5 * strengths[:, None])
    return seeds, scales, holds


def _root(spread: np.ndarray) -> np.ndarray:
    variances, directions = np.linalg.eigh(spread)
    return directions * np.sqrt(variances) @ directions.T


def _response(pixels: np.ndarray, scale: float) -> np.ndarray:
    blurred = ndimage.gaussian_filter(pixels, scale * TALL, mode="nearest", truncate=3.5)
    down, across = (
        (scale * TALL[axis]) ** 2 * ndimage.correlate1d(blurred, [1, -2, 1], axis, mode="nearest") for axis in (0, 1)
    )
    return -(down + across)


def _region(pixels: np.ndarray, seed: np.ndarray, scale: float, taken: np.ndarray) -> np.ndarray:
    """The pixels (n, 2) around a seed that are nearly half as far above their surroundings as its brightest.

    There are none if the region runs out of reach on many sides, or is one that was found before.
    """
    reach = scale * TALL * [3.4, 2.7]
    low, high = np.maximum(seed - reach, 0).astype(int), np.minimum(seed + reach + 1, pixels.shape).astype(int)
    box = slice(low[0], high[0]), slice(low[1], high[1])
    window = ndimage.gaussian_filter(pixels[box], 0.15 * scale)
    rows, columns = np.ogrid[box]
    radius = np.hypot((rows - seed[0]) / reach[0], (columns - seed[1]) / reach[1])
    core, free = radius < 0.4, ~ndimage.binary_dilation(taken[box], iterations=2)
    top, floor = np.quantile(window[core], 0.8), np.median(window[(radius > 0.75) & (radius < 1)])
    pieces, count = ndimage.label((window > floor + 0.45 * (top - floor)) & (radius < 1) & free)
    in_core = np.bincount(pieces[core], minlength=count + 1)[1:]
    region = np.isin(pieces, 1 + np.flatnonzero(in_core > 0.15 * core.sum()))
    if taken[box][core].mean() > 0.1 or region[(radius > 0.9) & (radius < 1)].mean() > 0.3:
        return np.empty((0, 2), int)
    return np.argwhere(region) + low
