"""Telling DICOM files by their content, as exports seldom give them an extension."""

import os
from collections.abc import Iterator
from pathlib import Path

START_BYTES = 132
BARE_STARTS = (
    b"\2\0\0\0",
    b"\2\0\1\0",
    b"\x08\0\0\0",
    b"\x08\0\5\0",
    b"\x08\0\x08\0",
    b"\x08\0\x12\0",
    b"\x08\0\x16\0",
)


def starts_like_dicom(start: bytes) -> bool:
    """By a file's first bytes. Some planning systems leave out the preamble."""
    return start[128:132] == b"DICM" or (len(start) >= START_BYTES and start.startswith(BARE_STARTS))


def is_dicom(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return starts_like_dicom(stream.read(START_BYTES))


def folders_under(root: Path) -> Iterator[Path]:
    """`root` and every folder below it that is not hidden, each once however it is linked."""
    seen = set()
    for folder, inside, _ in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        inside[:] = [] if real in seen else sorted(name for name in inside if not name.startswith("."))
        if real not in seen:
            seen.add(real)
            yield Path(folder)


def holds_dicom(path: Path) -> bool:
    """Whether it is a DICOM file, or a folder with one anywhere below."""
    return is_dicom(path) or any(is_dicom(file) for folder in folders_under(path) for file in folder.iterdir())
