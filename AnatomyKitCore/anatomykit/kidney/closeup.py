"""The neighbourhood of one kidney, in a form that does not depend on its size, brightness or pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from anatomykit.kidney.blobs import Blob
from anatomykit.kidney.contour import binned, normals, sample, size

WORKING_SIZE = 32  # pixels; larger kidneys are binned down to between this and twice this
SMOOTHING = 0.028  # of the kidney's size
CORE_RADII = (0.2, 0.4, 0.55, 0.7)


@dataclass(frozen=True)
class Closeup:
    """`uptake` is 0 in the background and 1 in bright cortex; `noise` is its standard deviation from counting."""

    uptake: np.ndarray
    origin: np.ndarray
    factor: int
    noise: float

    @classmethod
    def around(cls, pixels: np.ndarray, blob: Blob) -> Closeup:
        factor = max(int(blob.size / WORKING_SIZE), 1)
        low = np.maximum(blob.centre - 1.3 * blob.size - 4, 0).astype(int)
        high = (blob.centre + 1.3 * blob.size + 5).astype(int)
        crop, origin = binned(pixels[low[0] : high[0], low[1] : high[1]], factor), low + (factor - 1) / 2
        sigma = SMOOTHING * blob.size / factor
        smooth = ndimage.gaussian_filter(crop, sigma)
        core, rim = ((np.vstack(list(map(blob.ring, radii))) - origin) / factor for radii in (CORE_RADII, [1.7]))
        floor = np.quantile(sample(smooth, rim), 0.4)
        contrast = max(np.quantile(sample(smooth, core), 0.85) - floor, 1e-6 * pixels.max())
        # The product of two second differences passes white noise six-fold and little else (Immerkaer 1996).
        grain = ndimage.correlate1d(ndimage.correlate1d(crop, [1, -2, 1], 0), [1, -2, 1], 1) / 6
        noise = np.sqrt(np.square(sample(grain, core.round())).mean()) / max(2 * np.sqrt(np.pi) * sigma, 1)
        return cls((smooth - floor) / contrast, origin, factor, float(noise / contrast))

    def at(self, points: np.ndarray) -> np.ndarray:
        """The uptake at points (..., 2) of the scan."""
        return sample(self.uptake, (points - self.origin) / self.factor)

    def across(self, ring: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """Profiles (landmarks, depths) along the outward normals. `depths` are shares of the kidney's size."""
        return self.at(ring[:, None] + size(ring) * depths[:, None] * normals(ring)[:, None])
