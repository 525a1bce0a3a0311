"""A case's settings, as a command, a script or a table's cells give them."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from anatomykit.errors import InputError, check_choice

YES, NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


class Setting(NamedTuple):
    """`parse` takes a value or its text, and raises a ValueError that says what it wants."""

    parse: Callable[[Any], Any]
    default: Any = None


def checked(known: Mapping[str, Setting], given: Mapping[str, Any]) -> dict[str, Any]:
    settings = {}
    for name, value in given.items():
        check_choice("setting", name, known)
        try:
            if value is not None:
                settings[name] = known[name].parse(value)
        except ValueError as error:
            raise InputError(name, f"the {name.replace('_', ' ')} '{value}' is not valid", f"give {error}") from None
    return settings


def without_defaults(known: Mapping[str, Setting], settings: Mapping[str, Any]) -> dict[str, Any]:
    """So that the same choices look the same from every interface."""
    return {name: value for name, value in settings.items() if value != known[name].default}


def choice(options: Collection[str]) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if (word := str(value).lower()) not in options:
            raise ValueError(" or ".join(options))
        return word

    return parse


def number(low: float, high: float, kind: type = float) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        try:
            found = float(str(value).lower().removesuffix("mm").replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            found = float("nan")
        if not low <= found <= high:
            raise ValueError(f"a number from {low:g} to {high:g}")
        return kind(found)

    return parse


def flag(value: Any) -> bool:
    return choice((*YES, *NO))(value) in YES


def file(value: Any) -> str:
    return os.path.abspath(Path(value).expanduser())  # noqa: PTH100 - keeps links


def names(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(map(str, value))
