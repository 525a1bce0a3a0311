"""What a header may claim, checked before any voxel is read, and what users are told when reading fails."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anatomykit.errors import InputError, blaming

DAMAGED = "the file is truncated or damaged", "copy or export it again"
NO_ORIENTATION = "its header states no orientation, so left and right are unknown"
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


@contextmanager
def reading(path: Path) -> Iterator[None]:
    with blaming(path, *DAMAGED):
        try:
            yield
        except PermissionError as error:
            raise InputError(
                path, "it may not be read", "check its permissions, and close programs that use it"
            ) from error
        except MemoryError as error:
            raise InputError(
                path, "it does not fit into the free memory", "close other programs, or crop it"
            ) from error
