"""To and from SimpleITK, and MetaImage files through it."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from anatomykit.image.grid import Grid
from anatomykit.image.image import Image
from anatomykit.image.limits import check_size


def to_itk(array: np.ndarray, grid: Grid) -> sitk.Image:
    """A fourth, last axis becomes the components of a vector image."""
    converted = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
    spacing = grid.spacing[::-1]
    converted.SetSpacing(spacing.tolist())
    converted.SetDirection((grid.ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    converted.SetOrigin(grid.affine[:3, 3].tolist())
    return converted


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The voxels with any non-spatial axes first, and the matrix from (i, j, k) to LPS."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    wide = "64" in sitk.GetPixelIDValueAsString(reader.GetPixelID())
    check_size(path, (*reader.GetSize(), reader.GetNumberOfComponents()), 8 if wide else 4)
    array = sitk.GetArrayFromImage(reader.Execute())
    dimension = reader.GetDimension()
    used = min(dimension, 3)
    matrix = np.eye(4)
    matrix[:used, :used] = (np.reshape(reader.GetDirection(), (dimension, -1)) * reader.GetSpacing())[:used, :used]
    matrix[:used, 3] = reader.GetOrigin()[:used]
    if reader.GetNumberOfComponents() > 1:
        array = np.moveaxis(array, -1, 0).reshape(-1, *(1,) * (3 - used), *array.shape[-1 - used : -1])
    return array, matrix


def write(image: Image, path: Path) -> None:
    sitk.WriteImage(to_itk(image.array, image.grid), str(path), useCompression=True, imageIO="MetaImageIO")
