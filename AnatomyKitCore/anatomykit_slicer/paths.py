"""Paths as users type them."""

from pathlib import Path

from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.image.files import PathLike


def absolute(path: PathLike | None, field: str) -> str:
    """The path for the worker, whose working folder may be another. `field` names it if it is empty."""
    if path is None or not str(path).strip():
        raise InputError(field, _("none is given"), _("choose one"))
    return str(Path(path).expanduser().absolute())


def optional(path: PathLike | None) -> str | None:
    """As `absolute`, for a field that may be left empty."""
    return absolute(path, "") if path and str(path).strip() else None
