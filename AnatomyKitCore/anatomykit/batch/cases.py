"""A case of a cohort, and telling whether its input has changed."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from anatomykit.errors import InputError
from anatomykit.image.dicom.finding import is_dicom
from anatomykit.image.files import split_name
from anatomykit.results.folder import file_hash

FILE_SETTINGS = ("anchors", "two_chamber")
DETACHED_HEADERS = (".nhdr", ".mhd")
DATA_FILE = re.compile(r"^(?:data ?file:|ElementDataFile *=) *(.+?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Case:
    """`named` says that a table gave the name, which then identifies the case; otherwise its first file does.

    An empty `name` is to be replaced by a number. `folder` names its results.
    With a `problem`, the case cannot run.
    """

    name: str
    files: tuple[str, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    named: bool = False
    problem: str = ""
    folder: str = ""

    @property
    def choices(self) -> dict[str, Any]:
        """The settings without their paths: a file counts by its content."""
        return {name: name in FILE_SETTINGS or value for name, value in sorted(self.settings.items())}


class Fingerprint(NamedTuple):
    """`stamp` comes from sizes and dates, and while it stays the same, `digest` need not be read from the content."""

    stamp: str
    digest: str


def fingerprint(case: Case, known: Fingerprint | None = None) -> Fingerprint:
    """A missing file counts as empty, and is left to the reader to report."""
    given = [*case.files, *(case.settings[name] for name in FILE_SETTINGS if name in case.settings)]
    paths = [path for each in given for path in _files_of(Path(each)) if path.exists()]
    facts = [(str(path), (s := path.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for path in paths]
    stamp = hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]
    if known and known.stamp == stamp:
        return known
    return Fingerprint(stamp, hashlib.sha256("".join(map(file_hash, paths)).encode()).hexdigest())


def _files_of(path: Path) -> list[Path]:
    """All that the reader of `path` will open."""
    if path.suffix.lower() in DETACHED_HEADERS and path.is_file():
        return [path, *map(path.parent.joinpath, DATA_FILE.findall(path.read_text("utf-8", "replace")))]
    if path.is_dir() or (not split_name(path)[1] and is_dicom(path)):
        from anatomykit.image.dicom.series import choose_series

        with suppress(InputError):
            return choose_series(path).files
    return sorted(filter(is_dicom, path.iterdir())) if path.is_dir() else [path]
