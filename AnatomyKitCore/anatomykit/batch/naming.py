"""What a case is called, and a folder of its own that it keeps from run to run."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from anatomykit.batch.cases import Case
from anatomykit.image.files import split_name

if TYPE_CHECKING:
    from anatomykit.image.dicom.headers import Header

SUFFIX = re.compile(r"\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)  # not the last number of a UID
UNSAFE = re.compile(r"[^\w ()+.-]")
RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # on Windows
LONGEST_FOLDER = 60


def name_of(path: Path, root: Path) -> str:
    """The path below `root`, without its suffix."""
    below = path.relative_to(root) if path.is_relative_to(root) and path != root else Path(path.name)
    stem, suffix = split_name(below)
    name = below.as_posix() if path.is_dir() else (below.parent / (stem if suffix else SUFFIX.sub("", stem))).as_posix()
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def names_patient(name: str, header: Header) -> bool:
    """Exports name their folders after the header's patient, and such a name must not reach the results."""
    return header.masked(name) != name


def with_folders(cases: Sequence[Case], known: Sequence[Case], same_scan: Callable[[Case, Case], bool]) -> list[Case]:
    """A case of an earlier run, among `known`, keeps its name and folder, and no other ever gets them.

    `same_scan(case, earlier)` recognises a file that has moved.
    """
    by_identity = {_identity(case): case for case in known}
    earlier = [by_identity.pop(_identity(case), None) for case in cases]
    by_name = defaultdict(list)
    for case in by_identity.values():
        for name in {case.name, _plain(case.name)}:
            by_name[name].append(case)
    for number, case in enumerate(cases):
        namesakes = by_name[case.name or "case"]
        if not earlier[number] and (moved := next((each for each in namesakes if same_scan(case, each)), None)):
            for name in {moved.name, _plain(moved.name)}:
                by_name[name].remove(moved)
            earlier[number] = moved
    names, folders = _Unique(c.name for c in known), _Unique(c.folder for c in known)
    placed = []
    for case, before in zip(cases, earlier):
        if before:
            placed.append(replace(case, name=case.name if case.named else before.name, folder=before.folder))
        else:
            name = case.name if case.named else names.take(case.name) if case.name else names.numbered("case {}")
            placed.append(replace(case, name=name, folder=folders.take(_safe(name))))
    return placed


class _Unique:
    """Names that differ even where the file system ignores letter case."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(map(str.casefold, taken))
        self._counts: dict[str, Iterator[int]] = {}

    def take(self, name: str) -> str:
        if name.casefold() in self._taken:
            return self.numbered(name.replace("{", "{{").replace("}", "}}") + " ({})", 2)
        self._taken.add(name.casefold())
        return name

    def numbered(self, pattern: str, start: int = 1) -> str:
        numbers = self._counts.setdefault(pattern, itertools.count(start))
        return self.take(next(name for name in map(pattern.format, numbers) if name.casefold() not in self._taken))


def _identity(case: Case) -> tuple[bool, str]:
    return case.named, case.name if case.named else case.files[0]


def _plain(name: str) -> str:
    """Without the number that made it unique."""
    return re.sub(r"(?<=^case) \d+$| \(\d+\)$", "", name)


def _safe(name: str) -> str:
    folder = UNSAFE.sub("_", unicodedata.normalize("NFC", name))[-LONGEST_FOLDER:].strip(". ") or "case"
    return f"_{folder}" if RESERVED.fullmatch(folder) else folder
