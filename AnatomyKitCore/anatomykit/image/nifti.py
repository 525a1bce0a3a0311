"""NIfTI through nibabel, which accepts the sheared grids that ITK refuses."""

import gzip
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from anatomykit.errors import InputError
from anatomykit.image.grid import FLIP_RAS_LPS, scale_and_shift
from anatomykit.image.image import Image
from anatomykit.image.limits import NO_ORIENTATION, check_size

PIECE_BYTES = 2**20
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the header's code for metres and micrometres


def read_with_header(path: Path, oriented: bool = True) -> tuple[np.ndarray, np.ndarray, Any]:
    """The voxels, slowest axis first, the matrix from (i, j, k) to LPS, and the header.

    A volume must state its orientation, unless `oriented` is false, as for a cine.
    """
    file: Any = nibabel.load(path)
    header, stored = file.header, file.dataobj
    check_size(path, stored.shape, stored.dtype.itemsize)
    volume = len(stored.shape) > 2 and min(stored.shape[:3]) > 1
    if oriented and volume and not (header["sform_code"] or header["qform_code"]):
        raise InputError(path, NO_ORIENTATION, "convert it again from DICOM")
    array = _voxels(path, stored)
    if (stored.slope, stored.inter) != (1, 0):
        array = array.astype(np.float32)
        array *= stored.slope
        array += stored.inter
    unit = MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    return array, scale_and_shift(unit) @ FLIP_RAS_LPS @ file.affine, header


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    return read_with_header(path)[:2]


def _voxels(path: Path, stored: Any) -> np.ndarray:
    """In pieces: nibabel would hold a compressed file's voxels twice, and fill the memory for a truncated one."""
    array = np.empty(stored.shape[::-1], stored.dtype)
    raw = array.reshape(-1).view(np.uint8)
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
        stream.seek(stored.offset)
        for start in range(0, len(raw), PIECE_BYTES):
            piece = raw[start : start + PIECE_BYTES]
            if stream.readinto(piece.data) < len(piece):
                raise EOFError("its voxels end early")
        while stream.read(PIECE_BYTES):  # gzip verifies its checksum only at the end
            pass
    return array


def write(image: Image, path: Path) -> None:
    ijk_to_ras = FLIP_RAS_LPS @ image.grid.ijk_to_lps
    file = nibabel.Nifti1Image(image.array.T, ijk_to_ras, dtype=image.array.dtype)
    file.set_sform(ijk_to_ras, "scanner")
    file.set_qform(ijk_to_ras, "scanner")
    file.header.set_xyzt_units("mm")
    file.to_filename(path)
