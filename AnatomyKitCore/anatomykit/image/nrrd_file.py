"""NRRD. Headers are UTF-8, as Slicer writes them; pynrrd alone would drop or refuse such text."""

import gzip
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from anatomykit.errors import InputError
from anatomykit.image.grid import Grid, scale_and_shift
from anatomykit.image.image import Image
from anatomykit.image.limits import NO_ORIENTATION, check_size

SIGNS_BY_SPACE = {
    "left-posterior-superior": (1, 1, 1),
    "lps": (1, 1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}
TYPE_NAMES = {"float32": "float", "float64": "double"}


def read_with_header(path: Path, oriented: bool = True) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """The voxels with any non-spatial axes first, the matrix from (i, j, k) to LPS, and the header.

    A volume must state its orientation, unless `oriented` is false, as for a cine.
    """
    with path.open("rb") as stream:
        header = nrrd.read_header(line.decode(errors="replace") for line in iter(stream.readline, b""))
        check_size(path, tuple(header["sizes"]), 8 if re.search("double|64|long ?long", header["type"]) else 4)
        array = nrrd.read_data(header, stream, str(path), index_order="C")
    # ITK names no space when it writes four dimensions, and means LPS.
    signs = SIGNS_BY_SPACE.get(header.get("space", "lps").lower().removesuffix("-time"))
    if oriented and array.ndim > 2 and not (signs and "space directions" in header):
        raise InputError(path, NO_ORIENTATION, "save it again from Slicer")
    axes = header.get("space directions", np.diag(np.nan_to_num(header.get("spacings", np.ones(array.ndim)), nan=1)))
    spatial = [n for n, axis in enumerate(axes) if axis is not None and np.isfinite(axis).any()][:3]
    matrix = np.eye(4)
    for column, n in enumerate(spatial):
        matrix[: len(axes[n][:3]), column] = axes[n][:3]
    origin = header.get("space origin", [])[:3]
    matrix[: len(origin), 3] = origin
    last = [array.ndim - 1 - n for n in reversed(spatial)]
    array = np.expand_dims(np.moveaxis(array, last, range(-len(last), 0)), tuple(range(-3, -len(last))))
    return array, scale_and_shift(signs or 1) @ matrix, header


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    return read_with_header(path)[:2]


def unescape(text: str) -> str:
    return re.sub(r"\\([n\\])", lambda found: "\n" if found[1] == "n" else "\\", text)


def write_layers(layers: Sequence[np.ndarray], grid: Grid, path: Path, fields: Mapping[str, str]) -> None:
    """Several layers become a leading list axis, as in Slicer's segmentations."""
    matrix, dtype, listed = grid.ijk_to_lps, layers[0].dtype, len(layers) > 1
    lines = [
        "NRRD0004",
        f"type: {TYPE_NAMES.get(dtype.name, dtype.name)}",
        f"dimension: {3 + listed}",
        "space: left-posterior-superior",
        f"sizes: {f'{len(layers)} ' * listed}{nrrd.format_number_list(np.array(grid.shape[::-1]))}",
        f"space directions: {'none ' * listed}{nrrd.format_matrix(matrix[:3, :3].T)}",
        f"kinds: {'list ' * listed}domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {nrrd.format_vector(matrix[:3, 3])}",
    ]
    lines += [f"{key}:=" + "\\n".join(value.replace("\\", "\\\\").splitlines()) for key, value in fields.items()]
    with path.open("wb") as stream:
        stream.write("\n".join([*lines, "", ""]).encode())
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0) as packed:
            for planes in zip(*layers):
                packed.write(np.stack(planes, -1).astype(dtype.newbyteorder("<"), copy=False).tobytes())


def write(image: Image, path: Path) -> None:
    write_layers([image.array], image.grid, path, {})
