"""Pictures of a scan for its report."""

import numpy as np
import PIL.Image
from scipy import ndimage

from anatomykit.image.grid import Box
from anatomykit.kidney.scan import Scan

WIDTH = 420
Z_COLOURS = {-6: (200, 20, 30), -4: (245, 130, 40), -2: (255, 225, 110), -1: (215, 220, 225), 3: (175, 195, 220)}


def without_text(scan: Scan, kidneys: np.ndarray) -> np.ndarray:
    """The pixels, blurred past reading outside the kidneys if they are an export's, which may have a name burned in."""
    if scan.counts:
        return scan.pixels
    side = max(scan.pixels.shape)
    stroke = 2 * max(round(side / 200), 1) + 1
    blurred = ndimage.gaussian_filter(ndimage.grey_opening(ndimage.uniform_filter(scan.pixels, 2), stroke), side / 80)
    sharp = ndimage.uniform_filter(ndimage.maximum_filter(kidneys, side // 25).astype(np.float32), side // 50 + 1)
    return sharp * scan.pixels + (1 - sharp) * blurred


def square_around(points: np.ndarray, shape: tuple[int, ...], margin: float) -> Box:
    """A box that holds the points with a margin, as square as the image allows."""
    side = np.minimum(np.ptp(points, axis=0).max() + 2 * margin, shape).astype(int)
    low = np.clip((points.min(0) + points.max(0) - side) / 2, 0, shape - side).astype(int)
    return tuple(slice(start, start + length) for start, length in zip(low.tolist(), side.tolist()))


def grey_picture(pixels: np.ndarray, white: float) -> PIL.Image.Image:
    return _enlarged(np.clip(pixels / white, 0, 1) * 255)


def z_picture(z: np.ndarray, inside: np.ndarray) -> PIL.Image.Image:
    channels = [np.interp(z, list(Z_COLOURS), channel) for channel in zip(*Z_COLOURS.values())]
    return _enlarged(np.stack(channels, -1) * inside[..., None])


def _enlarged(values: np.ndarray) -> PIL.Image.Image:
    rows, columns = values.shape[:2]
    picture = PIL.Image.fromarray(values.astype(np.uint8))
    return picture.resize((WIDTH, round(WIDTH * rows / columns)), PIL.Image.Resampling.BILINEAR)
