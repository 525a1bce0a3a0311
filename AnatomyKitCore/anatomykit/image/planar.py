"""Planar scintigrams, from any file that holds them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anatomykit.errors import InputError
from anatomykit.image.files import PathLike, read_image, split_name
from anatomykit.image.grid import Grid, scale_and_shift
from anatomykit.image.image import Image
from anatomykit.image.limits import reading
from anatomykit.image.picture import PICTURE_SUFFIXES, grey, read_picture

VIEWS = ("posterior", "anterior")


@dataclass(frozen=True)
class Projection:
    """One frame. `view` is posterior, anterior, another kind such as oblique or pinhole, or None if not stated.

    `counts` is false for display values. `study` tells whether two frames are of one examination, and is never output.
    """

    image: Image
    view: str | None = None
    counts: bool = False
    calibrated: bool = False
    study: str = ""

    @classmethod
    def of_export(cls, image: Image) -> Projection:
        """An image whose format says nothing of its view or its values."""
        sides = sorted(image.array.shape)
        if sides[0] > 1:
            cause = f"it is a stack of {sides[0]} frames or slices, not one planar view"
            raise InputError(image.source, cause, "give the camera's static DICOM file, or each view as its own file")
        spacing = image.grid.spacing[np.array(image.array.shape) > 1]
        largest = float(np.nan_to_num(image.array).max())
        displayed = image.array.dtype.itemsize == 1 or largest in (255, 65535) or largest <= 1
        return cls(image, None, not displayed, not np.allclose(spacing, 1, atol=1e-4))


def flat_grid(shape: tuple[int, ...], row_mm: float = 1.0, column_mm: float = 1.0) -> Grid:
    """The grid that viewers give a picture whose orientation in the patient is not stated."""
    return Grid.from_ijk((1, *shape), scale_and_shift([column_mm, row_mm, 1]))


def read_projections(path: PathLike) -> list[Projection]:
    """The frames of a nuclear-medicine DICOM file or a folder of them, or of a PNG, JPEG, NIfTI or NRRD export."""
    path = Path(path)
    if split_name(path)[1] or not path.exists():
        return [Projection.of_export(read_image(path))]
    with reading(path):
        if path.suffix.lower() in PICTURE_SUFFIXES:
            pixels = grey(read_picture(path), path)
            return [Projection(Image(pixels[None], flat_grid(pixels.shape), str(path)))]
        from anatomykit.image import nm_dicom

        return nm_dicom.read_folder(path) if path.is_dir() else nm_dicom.read(path)
