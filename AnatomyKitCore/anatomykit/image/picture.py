"""PNG and JPEG exports."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from anatomykit.errors import InputError

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
MAX_PIXELS = 25_000_000
CHROMA = 30  # of 255: more than JPEG adds to grey
COLOURED_SHARE = 0.25


def read_picture(path: Path) -> np.ndarray:
    """RGB, or grey values if they have over 8 bits, the way up that a viewer shows them."""
    with PIL.Image.open(path) as file:
        if file.width * file.height > MAX_PIXELS:
            raise InputError(path, f"it has {file.width} x {file.height} pixels", "export it at its original size")
        picture = PIL.ImageOps.exif_transpose(file)
        return np.asarray(picture if picture.mode.startswith("I") else picture.convert("RGB"))


def grey(colours: np.ndarray, source: object) -> np.ndarray:
    """Of a scintigram. Thin coloured marks are filled in from beside them; colour maps are refused."""
    if colours.ndim == 2:
        return colours
    values = np.median(colours, axis=-1).astype(np.uint8)
    coloured = np.ptp(colours, axis=-1) > CHROMA
    if not coloured.any():
        return values
    from scipy import ndimage

    content = np.abs(values - np.median(values)) > CHROMA
    if ndimage.minimum_filter(coloured, 3).sum() > COLOURED_SHARE * (content | coloured).sum():
        raise InputError(source, "it is in a colour map, whose values cannot be recovered", "export it in grey scale")
    return values[tuple(ndimage.distance_transform_edt(coloured, return_distances=False, return_indices=True))]
