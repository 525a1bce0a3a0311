"""Cines from any file that holds one."""

from pathlib import Path

import numpy as np

from anatomykit.errors import InputError
from anatomykit.image.cine import Cine, grey_frames, stacked
from anatomykit.image.dicom.finding import is_dicom
from anatomykit.image.files import MODULE_BY_SUFFIX, PathLike, read_image, split_name
from anatomykit.image.grid import Grid
from anatomykit.image.image import Image
from anatomykit.image.limits import reading
from anatomykit.image.picture import PICTURE_SUFFIXES, read_picture

CineSource = Cine | Image | PathLike

VIDEO_SUFFIXES = (".avi", ".mp4", ".mov", ".m4v", ".mkv", ".wmv")
SECONDS_PER_UNIT = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3}
FORMATS = "DICOM, AVI, MP4, NIfTI, NRRD, PNG or JPEG"


def as_cine(source: CineSource) -> Cine:
    if isinstance(source, Cine):
        return source
    return Cine.of_image(source) if isinstance(source, Image) else read_cine(source)


def read_cine(path: PathLike) -> Cine:
    path = Path(path)
    if not path.is_file():
        raise InputError(
            path, "this is a folder" if path.is_dir() else "there is no such file", f"give a {FORMATS} file"
        )
    with reading(path):
        if suffix := split_name(path)[1]:
            reader = {"nifti": _read_nifti, "nrrd_file": _read_nrrd}.get(MODULE_BY_SUFFIX[suffix])
            return reader(path) if reader else Cine.of_image(read_image(path))
        if path.suffix.lower() in VIDEO_SUFFIXES:
            from anatomykit.image import video

            return video.read(path)
        if path.suffix.lower() in PICTURE_SUFFIXES:
            return Cine.of_frames(stacked(grey_frames([read_picture(path)]), 1), (1, 1), source=str(path))
        if not is_dicom(path):
            raise InputError(path, "this is not a known format", f"use {FORMATS}")
        from anatomykit.image import us_dicom

        return us_dicom.read(path)


def seconds(values: list[str], unit: str) -> np.ndarray | None:
    """The times of a Slicer sequence, unless it is indexed by something else."""
    if unit not in SECONDS_PER_UNIT:
        return None
    times = np.array(values, float) * SECONDS_PER_UNIT[unit]
    return _plausible(times - times[0])


def _plausible(times: np.ndarray) -> np.ndarray | None:
    """Frame numbers labelled as seconds are no times."""
    return times if ((np.diff(times) > 0) & (np.diff(times) < 0.5)).all() else None


def _read_nifti(path: Path) -> Cine:
    from anatomykit.image import nifti

    array, matrix, header = nifti.read_with_header(path, oriented=False)
    step = float(header["pixdim"][4]) * SECONDS_PER_UNIT.get(header.get_xyzt_units()[1], 0) * (array.ndim == 4)
    colour = bool(array.dtype.names)
    if colour:
        array = np.stack([array[name] for name in "RGB"], -1)
    return _of_array(array, matrix, _plausible(np.arange(len(array)) * step), path, colour)


def _read_nrrd(path: Path) -> Cine:
    from anatomykit.image import nrrd_file

    array, matrix, header = nrrd_file.read_with_header(path, oriented=False)
    kinds = [kind.lower() for kind in header.get("kinds", [])]
    values: list[str] = next((text.split() for key, text in header.items() if key.endswith("index values")), [])
    units = [*header.get("units", []), *(text for key, text in header.items() if key.endswith("index unit"))]
    unit = next((unit for unit in units if unit in SECONDS_PER_UNIT), "")
    colour = (
        array.ndim > 3 and bool(kinds) and ("color" in kinds[0] or kinds[0] == "vector") and array.shape[-4] in (3, 4)
    )
    if colour:
        array = np.moveaxis(array, -4, -1)[..., :3]
    return _of_array(array, matrix, seconds(values, unit) if values else None, path, colour)


def _of_array(
    array: np.ndarray, matrix: np.ndarray, times: np.ndarray | None, path: Path, colour: bool = False
) -> Cine:
    *leading, rows, columns = array.shape[:-1] if colour else array.shape
    if sum(size > 1 for size in leading) > 1:
        raise InputError(path, "it is a series of volumes", "give a cine of two-dimensional frames")
    frames = array.reshape(-1, *array.shape[len(leading) :])
    if colour:
        frames = stacked(grey_frames(frames.astype(np.uint8, copy=False)), len(frames))
    if not np.isfinite(matrix).all() or not np.linalg.det(matrix):
        raise InputError(path, "its header gives the pixels no size", "export it again")
    image = Image(frames, Grid.from_ijk((len(frames), rows, columns), matrix), str(path))
    return Cine.of_image(image, times if times is not None and len(times) == len(frames) else None)
