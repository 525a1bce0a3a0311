"""The names of a label image's values, from a file beside it."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from anatomykit.errors import InputError, blaming
from anatomykit.tables import read_table

FILES = ("labels.json", "labels.csv", "labels.tsv", "dataset.json")
COLUMNS = {"value": (r"value|\bid\b|_id|index|number", "^label$"), "name": ("name", "structure|organ|label")}
WHOLE_NUMBER = re.compile(r"\s*(\d+)([.,]0{1,2})?\s*")


def label_names(folder: Path) -> dict[int, str]:
    """From a table, or from JSON that maps values to names or names to values, as nnU-Net's `dataset.json` does."""
    inside = {path.name.lower(): path for path in folder.iterdir()}
    if not (path := next((inside[name] for name in FILES if name in inside), None)):
        return {}
    if path.suffix.lower() != ".json":
        rows = read_table(path, COLUMNS, list(COLUMNS), "give it the columns value and name")
        return _checked(((row.cells["value"], row.cells["name"]) for row in rows), path)
    with blaming(path, "it does not give each label's name", 'write it as UTF-8 JSON like {"1": "liver"}'):
        pairs = json.loads(path.read_bytes(), object_pairs_hook=tuple)
        pairs = next((inner for key, inner in pairs if key.lower() == "labels" and isinstance(inner, tuple)), pairs)
        pairs = [pair for pair in pairs if not isinstance(pair[1], list)]  # nnU-Net's regions
        by_value = any(WHOLE_NUMBER.fullmatch(key) for key, _ in pairs)
        return _checked((pair if by_value else pair[::-1] for pair in pairs), path)


def _checked(pairs: Iterable[tuple[Any, str | None]], path: Path) -> dict[int, str]:
    names: dict[int, str] = {}
    for value, name in pairs:
        if not (number := WHOLE_NUMBER.fullmatch(str(value))):
            raise InputError(path, f"'{value}', beside '{name}', is not a label's value", "use whole numbers from 0 up")
        name = " ".join((name or "").replace("\0", " ").split())
        if names.setdefault(int(number[1]), name) != name:
            raise InputError(path, f"the value {number[1]} has two names", "keep one")
    return names
