"""Tables as spreadsheets save them: with any separator, a byte-order mark, a title above, and blank rows."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from anatomykit.errors import InputError, blaming


class Row(NamedTuple):
    """`number` counts as a spreadsheet does. `cells` has each column that was found."""

    number: int
    cells: dict[str, str]


def read_table(path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str], remedy: str) -> list[Row]:
    """The rows below the first that has titles for the `required` columns.

    `columns` gives each one's patterns, best first, which are sought in the titles in any letter case.
    """
    with blaming(path, "the table cannot be read", "save it as CSV UTF-8"):
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise ValueError("it is not UTF-8")
        readings = [
            [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(text), delimiter=d)] for d in ";\t,"
        ]
    for rows in readings:
        for start, titles in enumerate(rows, 1):
            places = _places(titles, columns)
            if places.keys() >= set(required) and any(map(any, rows[start:])):
                below = [
                    (number, row) for number, row in enumerate(rows[start:], start + 1) if any(row) and row != titles
                ]
                if long := next((number for number, row in below if any(row[len(titles) :])), None):
                    raise InputError(path, f"row {long} has more cells than there are titles", remedy)
                return [Row(n, {name: "".join(row[at : at + 1]) for name, at in places.items()}) for n, row in below]
    raise InputError(path, f"it has no rows under the titles {' and '.join(required)}", remedy)


def path_in(table: Path, cell: str) -> Path:
    """Relative to the table, and perhaps as Windows copies it: in quotes, with backslashes."""
    return table.parent / Path(cell.strip('"').replace("\\", "/")).expanduser()


def _places(titles: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    places: dict[str, int] = {}
    for name, patterns in columns.items():
        free = [at for at in range(len(titles)) if at not in places.values()]
        found = (at for pattern in patterns for at in free if re.search(pattern, titles[at], re.IGNORECASE))
        if (at := next(found, None)) is not None:
            places[name] = at
    return places
