"""What the worker does with cines: all that needs a package which Slicer does not bundle."""

from dataclasses import replace

from anatomykit import echo
from anatomykit.echo.evidence import Evidence
from anatomykit.echo.sector import find_sector
from anatomykit.image.cine import Cine
from anatomykit.image.cine_files import read_cine


def read(path: str) -> Cine:
    """With all but the sector blanked, so that a saved scene holds no banner."""
    cine = read_cine(path)
    sector = find_sector(cine)
    return replace(cine, frames=cine.frames * sector)


def analyse(cine: Cine, pixel_size: float | None, model: str | None, septum_side: str | None) -> Evidence:
    return echo.analyse(cine, pixel_size, model, septum_side)


def ramp(
    table: str, folder: str, pixel_size: float | None, septum_side: str | None, method: str, model: str | None
) -> None:
    echo.measure_ramp(table, folder, None, pixel_size, septum_side, method, model)
