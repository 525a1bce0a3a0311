"""Changing files that other programs may be reading or changing too."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anatomykit.errors import InputError


@contextmanager
def holding_lock(path: Path, wait_seconds: float, busy: InputError) -> Iterator[None]:
    """The system frees the lock when its holder dies."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(path, timeout=wait_seconds).acquire()
    except Timeout:
        raise busy from None
    with lock:
        yield


def replace_file(path: Path, data: bytes, unfinished: Path) -> None:
    """In one step, by way of the file `unfinished`. The caller holds a lock on that."""
    with unfinished.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    unfinished.replace(path)
