"""A CT or MR series as an image: classic slices or enhanced multi-frame files, compressed or not."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import iter_pixels

from anatomykit.errors import InputError
from anatomykit.image.dicom.headers import Header, Plane
from anatomykit.image.dicom.lattice import even_sampling, stack
from anatomykit.image.dicom.series import Series, choose_series, shown
from anatomykit.image.grid import Grid
from anatomykit.image.image import DicomFrames, Image
from anatomykit.image.limits import check_size, reading

SHORT = np.iinfo(np.int16)


def read(path: Path) -> Image:
    """The voxels are 16-bit integers if the rescaled values are, and 32-bit floats otherwise."""
    series = choose_series(path)
    check_size(path, (len(series.planes), *series.headers[0].shape), 2)
    grid, slices = _grid(series, path)
    volume, places = np.empty(grid.shape, np.int16), iter(slices)
    for header in series.headers:
        try:
            for plane, stored in zip(header.planes, _stored_frames(header), strict=True):
                values = _rescaled(stored, plane)
                volume = volume.astype(np.result_type(volume, values), copy=False)
                volume[next(places)] = values
        except Exception:
            with reading(shown(header, path)):
                raise
    frames = tuple((str(series.planes[n][0].path), series.planes[n][1].frame) for n in np.argsort(slices))
    space = series.headers[0].values.text("FrameOfReferenceUID")
    return Image(volume, grid, str(path), DicomFrames(frames, grid, space))


def _grid(series: Series, path: Path) -> tuple[Grid, np.ndarray]:
    planes = [plane for _, plane in series.planes]
    positions, thickness = np.array([plane.position for plane in planes]), planes[0].thickness * (len(planes) == 1)
    grid, slices = stack(positions, even_sampling(planes, path), series.headers[0].shape, thickness, path)
    counts = np.bincount(slices)
    if counts.max() > 1:
        cause = f"it holds {counts.max()} volumes, with slices at the same positions"
        raise InputError(path, cause, "export the one to use as a series of its own")
    if len(missing := np.flatnonzero(counts == 0)):
        cause = f"{len(missing)} of its {len(counts)} slices are missing, the first after slice {missing[0]}"
        if len(missing) == 1:
            cause = f"slice {missing[0] + 1} of its {len(counts)} is missing"
        raise InputError(path, cause, "export the whole series again")
    return grid, slices


def _stored_frames(header: Header) -> Iterator[np.ndarray]:
    """Each may be overwritten by the next. Uncompressed ones are read in place, with no second pass over the header."""
    allocated, signed = header.values.integer("BitsAllocated"), header.values.integer("PixelRepresentation")
    if header.offset is None or allocated not in (8, 16):
        yield from iter_pixels(pydicom.dcmread(header.path, force=True))
        return
    frame = np.empty(header.shape, f"<{'i' if signed else 'u'}{allocated // 8}")
    unused = allocated - (header.values.integer("BitsStored") or allocated)
    with header.path.open("rb") as stream:
        stream.seek(header.offset)
        for _ in header.planes:
            if stream.readinto(frame.data) < frame.nbytes:
                raise EOFError("its pixels end early")
            if unused:  # old overlays lie there
                frame <<= unused
                frame >>= unused
            yield frame


def _rescaled(stored: np.ndarray, plane: Plane) -> np.ndarray:
    shift = int(plane.intercept)
    whole = plane.slope == 1 and shift == plane.intercept and SHORT.min <= shift <= SHORT.max
    if whole and SHORT.min - shift <= int(stored.min()) and int(stored.max()) <= SHORT.max - shift:
        return np.add(stored, np.int16(shift), dtype=np.int16, casting="unsafe")
    return (stored * plane.slope + plane.intercept).astype(np.float32)
