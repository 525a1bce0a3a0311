"""Reading and writing images and segmentations: the one place where their files are checked."""

import importlib
import math
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from types import ModuleType

import numpy as np

from anatomykit.errors import InputError
from anatomykit.image.grid import Grid
from anatomykit.image.image import Image
from anatomykit.image.limits import reading
from anatomykit.image.segmentation import Segmentation

PathLike = str | os.PathLike[str]
ImageSource = Image | PathLike
SegmentationSource = Segmentation | Image | PathLike

SEGMENTATION_SUFFIX = ".seg.nrrd"
MODULE_BY_SUFFIX = {
    ".nii.gz": "nifti",
    ".nii": "nifti",
    SEGMENTATION_SUFFIX: "nrrd_file",
    ".nrrd": "nrrd_file",
    ".nhdr": "nrrd_file",
    ".mha": "itk",
    ".mhd": "itk",
}


def split_name(path: PathLike) -> tuple[str, str]:
    """A file's name without its image suffix, and that suffix in lower case (empty if it has none)."""
    name = Path(path).name
    suffix = next((suffix for suffix in MODULE_BY_SUFFIX if name.lower().endswith(suffix)), "")
    return name[: len(name) - len(suffix)], suffix


def read_image(path: PathLike) -> Image:
    """Read NIfTI, NRRD, MetaImage, or a CT or MR series from its folder or any of its files.

    A 2D file gives one slice; a 4D file must hold one volume.
    """
    path = Path(path)
    with _reading(path):
        if _may_be_dicom(path):
            from anatomykit.image.dicom import scan

            return scan.read(path)
        array, matrix = _format(path).read(path)
        return _single_volume(array, matrix, path)


def read_segmentation(
    path: PathLike, names: Mapping[int, str] | None = None, scan: Image | None = None
) -> Segmentation:
    """Read Slicer's `.seg.nrrd`, a DICOM SEG or RTSTRUCT, or a label image whose values `names` may name.

    `scan` is what the labels were drawn on: contours are filled on its voxels.
    """
    path = Path(path)
    if _may_be_dicom(path):
        from anatomykit.image.dicom import labels

        with _reading(path):
            return labels.read(path, scan)
    if MODULE_BY_SUFFIX[split_name(path)[1]] != "nrrd_file":
        return Segmentation.from_labels(read_image(path), names)
    from anatomykit.image import nrrd_file, seg_nrrd

    with _reading(path):
        array, matrix, header = nrrd_file.read_with_header(path)
        if "Segment0_ID" in header:
            return seg_nrrd.from_header(array, _grid(array, matrix, path), header, str(path))
    return Segmentation.from_labels(_single_volume(array, matrix, path), names)


def as_image(source: ImageSource) -> Image:
    return source if isinstance(source, Image) else read_image(source)


def as_segmentation(
    source: SegmentationSource, names: Mapping[int, str] | None = None, scan: Image | None = None
) -> Segmentation:
    if isinstance(source, Segmentation):
        return source
    if isinstance(source, Image):
        return Segmentation.from_labels(source, names)
    return read_segmentation(source, names, scan)


def write_image(image: Image, path: PathLike) -> None:
    path = Path(path)
    if split_name(path)[1] == ".nhdr":
        raise InputError(path, "detached NRRD headers are read but not written", "name the file .nrrd")
    _format(path).write(image, path)


def write_segmentation(segmentation: Segmentation, path: PathLike) -> None:
    """Only `.seg.nrrd` keeps names, colours and overlaps."""
    if split_name(path)[1] == SEGMENTATION_SUFFIX:
        from anatomykit.image import seg_nrrd

        seg_nrrd.write(segmentation, Path(path))
    else:
        write_image(segmentation.flattened(), path)


def _format(path: Path) -> ModuleType:
    if not (suffix := split_name(path)[1]):
        raise InputError(path, "this is not a known image format", "use NIfTI, NRRD or MetaImage")
    return importlib.import_module(f"anatomykit.image.{MODULE_BY_SUFFIX[suffix]}")


def _may_be_dicom(path: Path) -> bool:
    return path.is_dir() or not split_name(path)[1]


def _reading(path: Path) -> AbstractContextManager[None]:
    if not path.exists():
        raise InputError(path, "there is no such file", "check the path")
    return reading(path)


def _grid(array: np.ndarray, ijk_to_lps: np.ndarray, path: Path) -> Grid:
    grid = Grid.from_ijk((1, 1, *array.shape)[-3:], ijk_to_lps)
    if not np.isfinite(ijk_to_lps).all() or grid.voxel_mm3 <= 1e-3 * grid.spacing.prod():
        raise InputError(path, "its header gives the voxels no size or direction", "export it again")
    return grid


def _single_volume(array: np.ndarray, ijk_to_lps: np.ndarray, path: Path) -> Image:
    if (count := math.prod(array.shape[:-3])) > 1:
        raise InputError(path, f"it holds {count} volumes or channels", "save the one to use as a file of its own")
    if array.dtype.kind not in "uif":
        raise InputError(path, "its voxels are colours or complex numbers", "save it as a grey-value image")
    grid = _grid(array, ijk_to_lps, path)
    return Image(array.reshape(grid.shape).astype(array.dtype.newbyteorder("="), copy=False), grid, str(path))
