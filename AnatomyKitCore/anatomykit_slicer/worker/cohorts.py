"""What the worker does for cohorts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from anatomykit import batch
from anatomykit.image import Grid, Image
from anatomykit_slicer.worker.display import Display, display
from anatomykit_slicer.worker.drawing import Drawing

if TYPE_CHECKING:
    from anatomykit.batch.publishing import Row


def run(application: str, cases: list[str], output: str, options: dict[str, Any]) -> tuple[list[Row], list[str]]:
    result = batch.run(application, cases, output, **options)
    return result.rows, result.warnings


def review_list(output: str) -> list[Row]:
    return batch.review_list(output)


def open_case(output: str, name: str) -> tuple[Image, Display, str]:
    case = batch.open_case(output, name)
    return case.image, display(case.labels), case.version


def save_review(output: str, name: str, drawing: Drawing, grid: Grid, version: str) -> Row:
    return batch.save_review(output, name, drawing.on(grid), version)
