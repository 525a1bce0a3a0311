"""NIfTI through nibabel, which accepts the sheared grids that ITK refuses."""

import gzip
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.volumeutils import array_from_file

from anatomykit.errors import InputError
from anatomykit.image.grid import FLIP_RAS_LPS, scale_and_shift
from anatomykit.image.image import Image
from anatomykit.image.limits import check_size

MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the header's code for metres and micrometres


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The voxels, slowest axis first, and the matrix from (i, j, k) to LPS."""
    file: Any = nibabel.load(path)
    header, stored = file.header, file.dataobj
    check_size(path, stored.shape, stored.dtype.itemsize)
    if not (header["sform_code"] or header["qform_code"]) and min(stored.shape[:3]) > 1 and len(stored.shape) > 2:
        raise InputError(
            path, "its header states no orientation, so left and right are unknown", "convert it again from DICOM"
        )
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
        array = array_from_file(stored.shape, stored.dtype, stream, stored.offset, mmap=False).T
        stream.read()  # gzip verifies its checksum only at the end
    if (stored.slope, stored.inter) != (1, 0):
        array = array.astype(np.float32)
        array *= stored.slope
        array += stored.inter
    unit = MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    return array, scale_and_shift(unit) @ FLIP_RAS_LPS @ file.affine


def write(image: Image, path: Path) -> None:
    ijk_to_ras = FLIP_RAS_LPS @ image.grid.ijk_to_lps
    file = nibabel.Nifti1Image(image.array.T, ijk_to_ras, dtype=image.array.dtype)
    file.set_sform(ijk_to_ras, "scanner")
    file.set_qform(ijk_to_ras, "scanner")
    file.header.set_xyzt_units("mm")
    file.to_filename(path)
