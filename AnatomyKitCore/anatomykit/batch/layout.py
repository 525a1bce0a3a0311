"""Where things lie in a cohort's output folder, and the locks that guard them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anatomykit.batch.cases import Case
from anatomykit.errors import InputError

TABLE = "results.csv"
PAGE = "review.html"
CASES = "cases"
THUMBNAILS = "thumbnails"
PRIVATE = ".batch"
WAIT_SECONDS = 300


def thumbnail_path(output: Path, case: Case) -> Path:
    return output / THUMBNAILS / f"{case.folder}.jpg"


@contextmanager
def locked(output: Path, name: str, wait: bool = True) -> Iterator[None]:
    """The system frees the lock when its holder dies."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(output / PRIVATE / "locks" / name, timeout=WAIT_SECONDS if wait else 0).acquire()
    except Timeout:
        raise InputError(output, "another run is at work in it", "wait for that, or choose another folder") from None
    with lock:
        yield


def write_whole(path: Path, data: bytes, scratch: Path) -> None:
    """Replace a file in one step, from the folder `scratch`. The caller holds a lock on it."""
    unfinished = scratch / f".{path.name}.unfinished"
    with unfinished.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    unfinished.replace(path)
