"""What the worker does for this module. Slicer imports this file too, so torch must stay out of its imports."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from anatomykit import atlas, progress
from anatomykit.image import Image, Segmentation
from anatomykit.learning.model_files import MANIFEST
from anatomykit_slicer.worker.cache import Latest, fingerprint
from anatomykit_slicer.worker.display import Display, display
from anatomykit_slicer.worker.drawing import Drawing, Labels
from anatomykit_slicer.worker.edits import History, refined

PHANTOM_ATLASES = 4

Scan = tuple[str, Image, Labels]

_model: "Latest[atlas.AtlasModel]" = Latest()
_evidence: "Latest[atlas.Evidence]" = Latest()


@dataclass(frozen=True)
class Answer:
    display: Display
    summary: dict[str, Any]
    history: str


def segment(image: Image, model: str, settings: atlas.Settings) -> Answer:
    evidence = _analyse(image, model, settings)
    with progress.part("Labelling", 0.85, 0.95):
        result = atlas.solve(evidence)
    history = History(result.segmentation, result.segmentation)
    return Answer(display(result.segmentation), result.summary, history.to_text())


def refine(image: Image, model: str, settings: atlas.Settings, drawing: Drawing, history: str) -> Answer:
    summary: dict[str, Any] = {}

    def solve(before: Segmentation, after: Segmentation) -> Segmentation:
        evidence = _analyse(image, model, settings)
        structures = load(model)[1].structures
        with progress.part("Refining", 0.85, 0.95):
            result = atlas.solve(evidence, atlas.Edits(*(replace(s, structures=structures) for s in (before, after))))
        summary.update(result.summary)
        return result.segmentation

    new = refined(drawing, image.grid, history, solve)
    return Answer(display(new.shown), summary, new.to_text())


def doubt(image: Image, model: str, settings: atlas.Settings) -> Image:
    return atlas.solve(_analyse(image, model, settings)).doubt


def build(atlases: str | list[Scan], model: str, steps: int) -> list[str]:
    if isinstance(atlases, str):
        return list(atlas.build(atlases, model, steps=steps).warnings)
    scans = [atlas.LabelledScan(name, image, labels.on(image.grid)) for name, image, labels in atlases]
    return list(atlas.build(scans, model, steps=steps).warnings)


def train(model: str, steps: int) -> list[str]:
    return list(atlas.train(model, steps=steps).warnings)


def add(scan: Scan, model: str) -> list[str]:
    name, image, labels = scan
    return list(atlas.add(model, image, labels.on(image.grid), name=name).warnings)


def remove(model: str, name: str) -> list[str]:
    return list(atlas.remove(model, name).warnings)


def evaluate(atlases: str, output: str | None, settings: atlas.Settings, steps: int) -> dict[str, Any]:
    return atlas.evaluate(atlases, output, settings, steps=steps)


def phantom(model: str) -> Image:
    """Build a model of generated atlases, and give one more scan of their kind."""
    from anatomykit.atlas.phantom import make_phantom

    seeds = progress.track(range(1, PHANTOM_ATLASES + 1), "Generating phantoms", 0, 0.2)
    scans = [atlas.LabelledScan(f"Phantom {seed}", *make_phantom(seed)) for seed in seeds]
    with progress.part("Building their model", 0.2, 1):
        atlas.build(scans, model, steps=0)
    return make_phantom(0)[0]


def load(model: str) -> "tuple[bytes, atlas.AtlasModel]":
    manifest = (Path(model) / MANIFEST).read_bytes()
    return manifest, _model.get(manifest, lambda: atlas.load_model(model))


def _analyse(image: Image, model: str, settings: atlas.Settings) -> "atlas.Evidence":
    progress.report("Loading the model", 0.02)
    manifest, loaded = load(model)
    with progress.part(None, 0.05, 0.85):
        return _evidence.get((fingerprint(image), manifest, settings), lambda: atlas.analyse(image, loaded, settings))
