"""Small pictures for the review page."""

from collections.abc import Iterable, Sequence

import numpy as np
import PIL.Image
from PIL import ImageDraw

from anatomykit.image.segmentation import Color

SIDE = 168


def outlined(grey: np.ndarray, rings: Iterable[tuple[np.ndarray, Color]]) -> PIL.Image.Image:
    """`grey` is from 0 to 255, and the rings' points are (x, y) in its pixels."""
    scale = SIDE / grey.shape[0]
    size = max(1, round(grey.shape[1] * scale)), SIDE
    picture = PIL.Image.fromarray(grey.astype(np.uint8)).resize(size, PIL.Image.Resampling.BILINEAR).convert("RGB")
    draw = ImageDraw.Draw(picture)
    for ring, color in rings:
        points = (np.vstack([ring, ring[:1]]) + 0.5) * scale
        draw.line(points.ravel().tolist(), tuple(round(255 * part) for part in color))
    return picture


def side_by_side(pictures: Sequence[PIL.Image.Image]) -> PIL.Image.Image:
    strip = PIL.Image.new("RGB", (SIDE * max(len(pictures), 1), SIDE))
    for number, picture in enumerate(pictures):
        strip.paste(picture.resize((SIDE, SIDE), PIL.Image.Resampling.BILINEAR), (number * SIDE, 0))
    return strip
