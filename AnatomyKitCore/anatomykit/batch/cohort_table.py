"""A cohort as a table: a row for each case, with its scan and, if wanted, its name and its own settings."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from anatomykit.batch.applications import Application
from anatomykit.batch.cases import FILE_SETTINGS, Case
from anatomykit.batch.naming import name_of, names_patient
from anatomykit.batch.settings import checked, file
from anatomykit.errors import InputError
from anatomykit.image.dicom.finding import folders_under, is_dicom
from anatomykit.image.files import split_name
from anatomykit.tables import Row, path_in, read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
TITLES = {
    "other_view": ["other view"],
    "image": ["image( path| file)?", "(scan|cine|clip|input)( path| file)?", "file( name| path)?|path|folder"],
    "case": ["case( id| name)?", "subject( id)?", "id"],
}
REMEDY = "give a CSV file with the column image, and case for the cases' names"


def read_cohort(application: Application, table: Path) -> list[Case]:
    """Paths are relative to the table. A row that cannot be used becomes a case that fails."""
    if not table.is_file():
        raise InputError(table, "there is no such file", "check the path")
    titles = {name: [name.replace("_", " ")] for name in application.settings} | TITLES
    patterns = {name: list(map(_whole_title, words)) for name, words in titles.items()}
    rows = [row for row in read_table(table, patterns, ["image"], REMEDY) if any(row.cells.values())]
    _check_unique(table, rows)
    paths = [_path(table, row.cells["image"]) for row in rows]
    root = table.parent
    with suppress(ValueError):  # on different drives
        root = Path(os.path.commonpath([path.parent for path, row in zip(paths, rows) if row.cells["image"]]))
    return [_case(application, table, row, path, root) for row, path in zip(rows, paths)]


def _whole_title(words: str) -> str:
    """With any or no separator between the words, and perhaps a unit."""
    return rf"^\W*(?:{words.replace(' ', '[ _.-]*')})([\s_(\[]*(mm|hu))?\W*$"


def _path(table: Path, cell: str) -> Path:
    return Path(file(path_in(table, cell)))


def _check_unique(table: Path, rows: Iterable[Row]) -> None:
    seen: dict[object, int] = {}
    for number, cells in rows:
        key = cells.get("case") or (_path(table, cells["image"]) if cells["image"] else number)
        if seen.setdefault(key, number) != number:
            cause = f"rows {seen[key]} and {number} are the same case"
            raise InputError(table, cause, "remove one, or give each its own name in the column case")


def _case(application: Application, table: Path, row: Row, path: Path, root: Path) -> Case:
    cells = {name: cell for name, cell in row.cells.items() if cell}
    name, other = cells.pop("case", ""), cells.pop("other_view", "")
    if not cells.pop("image", ""):
        return Case(name or f"row {row.number}", (str(table),), named=True, problem="Its row names no scan.")
    files = (str(path), *[str(_path(table, other))] * bool(other and "view" in application.settings))
    cells |= {key: str(_path(table, cells[key])) for key in FILE_SETTINGS if key in cells}
    try:
        settings, problem = checked(application.settings, cells), ""
    except InputError as error:
        settings, problem = {}, f"In the table, {error.reason}"
    return Case(name or _name(path, root), files, settings, bool(name), problem)


def _name(path: Path, root: Path) -> str:
    name = name_of(path, root)
    if not split_name(path)[1]:
        from anatomykit.image.dicom.headers import read_header

        with suppress(OSError):
            files = (each for folder in folders_under(path) for each in folder.iterdir()) if path.is_dir() else [path]
            headers = filter(None, map(read_header, filter(is_dicom, files)))
            if (header := next((each for each in headers if each.modality), None)) and names_patient(name, header):
                return ""
    return name
