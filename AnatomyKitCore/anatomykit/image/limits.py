"""What a header may claim, checked before any voxel is read."""

import math
from pathlib import Path

from anatomykit.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_VOXELS = 2**30


def check_size(path: Path, shape: tuple[int, ...], bytes_per_voxel: int) -> None:
    voxels = math.prod(map(int, shape))
    size = " x ".join(map(str, shape))
    if voxels > MAX_VOXELS or voxels * bytes_per_voxel > MAX_BYTES:
        raise InputError(
            path,
            f"its header claims {size} voxels, past the limit of {MAX_VOXELS:,} voxels or {MAX_BYTES >> 30} GiB",
            "crop the scan, or export it again if the header is damaged",
        )
    if min(shape) < 1:
        raise InputError(path, f"its header claims {size} voxels", "export it again")
