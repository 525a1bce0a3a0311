"""What the worker does for this module. Slicer imports this file too, so torch must stay out of its imports."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from anatomykit import InputError, progress, spine
from anatomykit.image import Image
from anatomykit.learning.model_files import MANIFEST
from anatomykit.spine.hints import Hints
from anatomykit_slicer.worker.cache import Latest, fingerprint
from anatomykit_slicer.worker.display import Display, display
from anatomykit_slicer.worker.drawing import Drawing

_evidence: "Latest[spine.Evidence]" = Latest()


@dataclass(frozen=True)
class Shown:
    """A result as the scene has it: its scan, the hints that made it, and its segments with any edits."""

    image: Image
    model: str | None
    hints: Hints
    drawing: Drawing


@dataclass(frozen=True)
class Answer:
    display: Display
    summary: dict[str, Any]
    hints: Hints


def identify(image: Image, model: str | None) -> Answer:
    return _answer(spine.solve(_analyse(image, model)))


def refit(shown: Shown, hints: Hints) -> Answer:
    """An earlier pin gives way to the last one, unless both can hold without a vertebra being dropped or made up."""
    evidence = _analyse(shown.image, shown.model)
    result = spine.solve(evidence, replace(hints, pins=hints.pins[-1:]))
    for pin in reversed(hints.pins[:-1]):
        with suppress(InputError):
            wider = spine.solve(evidence, replace(hints, pins=[pin, *result.hints.pins]))
            result = wider if len(wider.vertebrae) == len(result.vertebrae) else result
    return _answer(_with_edits(result, shown))


def write(shown: Shown, folder: str) -> None:
    _with_edits(spine.solve(_analyse(shown.image, shown.model), shown.hints), shown).write(folder)


def _with_edits(result: "spine.SpineResult", shown: Shown) -> "spine.SpineResult":
    from anatomykit.spine.labelling import carry_edits

    before = spine.solve(result.evidence, shown.hints).segmentation
    edited = shown.drawing.only(from_result=True).on(shown.image.grid)
    return replace(result, edited=carry_edits(before, edited, result.segmentation))


def _answer(result: "spine.SpineResult") -> Answer:
    return Answer(display(result.segmentation), result.summary, result.hints)


def _analyse(image: Image, model: str | None) -> "spine.Evidence":
    progress.report("Loading the model", 0.02)
    loaded = spine.load_model(model)
    manifest = model and (Path(model) / MANIFEST).read_bytes()
    with progress.part(None, 0.1, 0.9):
        return _evidence.get((fingerprint(image), manifest), lambda: spine.analyse(image, loaded))
