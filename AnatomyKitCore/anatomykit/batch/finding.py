"""The cases in folders and patterns, or in a table."""

import glob
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from anatomykit.batch import settings
from anatomykit.batch.applications import Application
from anatomykit.batch.cases import Case
from anatomykit.batch.cohort_table import TABLE_SUFFIXES, read_cohort
from anatomykit.batch.layout import CASES, PRIVATE, THUMBNAILS
from anatomykit.batch.naming import name_of
from anatomykit.errors import InputError
from anatomykit.image.dicom.finding import is_dicom
from anatomykit.image.files import PathLike, split_name
from anatomykit.results.folder import RESULT

LABELS_NAME = re.compile(r"((^|.*_)labels\.[a-z.]+|.*\.seg\.nrrd|labelst[rs])", re.IGNORECASE)
VIEW_IN_NAME = re.compile(r"(?P<case>.*?)[ _-]*(?<![a-z])(?P<view>posterior|anterior)(_image)?", re.IGNORECASE)
REMEDY = "give folders and patterns, or one table"
WILDCARD = re.compile(r"[*?[]")


def find_cases(application: Application, sources: Sequence[PathLike], output: Path) -> tuple[list[Case], list[str]]:
    """The cases, and warnings about what was left out."""
    paths = [Path(settings.file(source)) for source in sources]
    if len(paths) == 1 and paths[0].suffix.lower() in TABLE_SUFFIXES and not paths[0].is_dir():
        return read_cohort(application, paths[0]), []
    if not paths:
        raise InputError("the cohort", "it is empty", REMEDY)
    ours = tuple(f"{output / name}{os.sep}" for name in (CASES, THUMBNAILS))
    matches = sorted({match for path in paths for match in _matches(path)})
    root = _root(paths)
    files = list(dict.fromkeys(file for match in matches for file in _files(match, ours)))
    images = [file for file in files if split_name(file)[1] or file.suffix.lower() in application.suffixes]
    dicom = list(filter(_is_dicom, sorted(set(files).difference(images))))
    cases = _paired_by_view(images, root) if "view" in application.settings else [_case(root, f) for f in images]
    warnings = []
    if dicom:
        from anatomykit.batch.dicom_cases import dicom_cases

        found, unused = dicom_cases(application.modality, dicom, root)
        cases += found
        warnings += [f"Left out: {unused} DICOM files of other kinds, such as scouts and reports."] * bool(unused)
    if not cases:
        raise InputError(sources[0], f"it holds no scans for {application.name}", REMEDY)
    return sorted(cases, key=lambda case: (_natural(case.files[0]), case.files)), warnings


def _matches(path: Path) -> list[Path]:
    """Windows' shell leaves patterns to the program."""
    if os.path.lexists(path):
        return [path]
    fixed = _fixed_part(path)
    matches = glob.glob(str(path.relative_to(fixed)), root_dir=fixed, recursive=True)  # noqa: PTH207 - omits hidden files
    if not matches:
        raise InputError(path, "no file or folder matches", "check the path")
    return [fixed / match for match in matches]


def _fixed_part(path: Path) -> Path:
    """The folder above a pattern's first wildcard."""
    existing = next(parent for parent in path.parents if parent.exists())
    below = path.relative_to(existing).parts[:-1]
    return existing.joinpath(*itertools.takewhile(lambda part: not WILDCARD.search(part), below))


def _root(paths: Sequence[Path]) -> Path:
    """What cases are named from."""
    folders = [path if path.is_dir() else _fixed_part(path) for path in paths]
    with suppress(ValueError):  # on different drives
        return Path(os.path.commonpath(folders))
    return folders[0]


def _files(path: Path, ours: tuple[str, ...], above: tuple[str, ...] = ()) -> Iterator[Path]:
    """Without hidden files, labels and results."""
    if path.name.startswith(".") or LABELS_NAME.fullmatch(path.name) or str(path).startswith(ours):
        return
    if not path.is_dir():
        yield path
    elif (real := os.path.realpath(path)) not in above:
        names = sorted(os.listdir(path))  # noqa: PTH208
        if not above or not (PRIVATE in names or RESULT in names):
            for name in names:
                yield from _files(path / name, ours, (*above, real))


def _is_dicom(path: Path) -> bool:
    with suppress(OSError):
        return path.suffix.lower() == ".dcm" or is_dicom(path)
    return False


def _case(root: Path, *files: Path, name: str | None = None, **own: str) -> Case:
    return Case(name or name_of(files[0], root), tuple(map(str, files)), own)


def _paired_by_view(images: list[Path], root: Path) -> list[Case]:
    """`X_posterior` and `X_anterior` are the two views of X."""
    cases, views = [], defaultdict[str, list[tuple[str, Path]]](list)
    for path in images:
        if match := VIEW_IN_NAME.fullmatch(name_of(path, root)):
            views[match["case"].rstrip("/") or root.name].append((match["view"].lower(), path))
        else:
            cases.append(_case(root, path))
    for name, stated in views.items():
        stated.sort(reverse=True)
        cases.append(_case(root, *(path for _, path in stated), name=name, view=stated[0][0]))
    return cases


def _natural(text: str) -> list[object]:
    """So that scan 2 comes before scan 10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", text.casefold()))]
