"""Where things lie in a cohort's output folder, and the locks that guard them."""

from contextlib import AbstractContextManager
from pathlib import Path

from anatomykit.batch.cases import Case
from anatomykit.errors import InputError
from anatomykit.storage import holding_lock, replace_file

TABLE = "results.csv"
PAGE = "review.html"
CASES = "cases"
THUMBNAILS = "thumbnails"
PRIVATE = ".batch"
WAIT_SECONDS = 300


def thumbnail_path(output: Path, case: Case) -> Path:
    return output / THUMBNAILS / f"{case.folder}.jpg"


def locked(output: Path, name: str, wait: bool = True) -> AbstractContextManager[None]:
    busy = InputError(output, "another run is at work in it", "wait for that, or choose another folder")
    return holding_lock(output / PRIVATE / "locks" / name, WAIT_SECONDS if wait else 0, busy)


def write_whole(path: Path, data: bytes, scratch: Path) -> None:
    replace_file(path, data, scratch / f".{path.name}.unfinished")
