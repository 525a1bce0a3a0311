"""Cross-validation on the user's own atlases."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from anatomykit import progress
from anatomykit.atlas.building import co_register, prepare
from anatomykit.atlas.classes import holding
from anatomykit.atlas.member import Atlas
from anatomykit.atlas.model import load_model
from anatomykit.atlas.report import evaluation_report
from anatomykit.atlas.scans import ScanSource, as_scans
from anatomykit.atlas.segmenting import analyse, solve
from anatomykit.atlas.settings import DEFAULTS, FEWEST_TO_LEARN, Settings
from anatomykit.atlas.training import trained
from anatomykit.device import choose_device
from anatomykit.errors import InputError
from anatomykit.image import Image, Segmentation, Structure
from anatomykit.image.files import PathLike
from anatomykit.image.matching import has_default_name, match_structures
from anatomykit.learning.model_files import MANIFEST
from anatomykit.results.comparison import agreement
from anatomykit.results.folder import REPORT, check_destination, staged

DEFAULT_FOLDS = 5
MEASURES = ("dice", "mean_surface_distance_mm", "hausdorff95_mm")
STORED_COPIES = "Scored on the model's copies of the scans, which are cropped around their labels and may be coarser."

Row = dict[str, Any]
Case = tuple[Image, Segmentation, dict[int, int]]  # with the model's label for each of the segmentation's


def evaluate(
    atlases: ScanSource,
    output: PathLike | None = None,
    settings: Settings = DEFAULTS,
    *,
    folds: int | None = None,
    steps: int = 0,
    device: str | None = None,
) -> dict[str, Any]:
    """Segment each atlas of a folder, list or saved model with a model built without it, and trained for `steps`."""
    if output is not None:
        check_destination(output)
    where = choose_device(device)
    with progress.part("Reading the atlases", 0, 0.05):
        structures, prepared, read, warnings = _gather(atlases, where)
    if len(prepared) < 2:
        raise InputError(prepared[0].name, "one atlas cannot be checked against others", "label a second scan")
    if folds is not None and folds < 2:
        raise InputError(f"{folds} folds", "nothing would be left to build from", "choose 2 or more")
    folds = min(folds or DEFAULT_FOLDS, len(prepared))
    if settings.refinement not in ("auto", "none") and steps < 1:
        raise InputError(
            f"refinement '{settings.refinement}'", "each fold must train its own", "give a number of steps"
        )
    if steps and len(prepared) - math.ceil(len(prepared) / folds) < FEWEST_TO_LEARN:
        cause = f"a fold would have fewer than {FEWEST_TO_LEARN} atlases to train on"
        raise InputError(f"{folds} folds", cause, "use more folds or atlases, or no training")
    scores: list[Row] = []
    for fold in range(folds):
        with progress.part(f"Fold {fold + 1} of {folds}", 0.05 + 0.95 * fold / folds, 0.05 + 0.95 * (fold + 1) / folds):
            built, done = (0.05, 0.95) if steps else (0.6, 0.6)
            with progress.part(None, 0, built):
                model = co_register(structures, [a for n, a in enumerate(prepared) if n % folds != fold], where)
            with progress.part(None, built, done):
                model = trained(model, steps, where) if steps else model
            for number in progress.track(range(fold, len(prepared), folds), "Segmenting", done):
                image, reference, numbering = read(number)
                with progress.reporting(None):
                    found = solve(analyse(image, model, settings, device=device)).segmentation
                scores += _scores(prepared[number].name, found, reference, numbering)
    order = [atlas.name for atlas in prepared]
    scores.sort(key=lambda row: (order.index(row["case"]), row["label"]))
    summary = {
        "cases": len(prepared),
        "folds": folds,
        "steps": steps,
        "mean_dice": _mean(scores, "dice"),
        "structures": [_means(s, rows) for s in structures if (rows := [r for r in scores if r["label"] == s.label])],
        "scores": scores,
        "suspects": _suspects(scores),
        "warnings": warnings,
        "settings": asdict(settings),
    }
    if output is not None:
        with staged(output, "atlas evaluation", summary) as stage:
            (stage / REPORT).write_text(evaluation_report(summary), encoding="utf-8")
    return summary


def _gather(
    source: ScanSource, device: torch.device
) -> tuple[Sequence[Structure], Sequence[Atlas], Callable[[int], Case], list[str]]:
    if not isinstance(source, list | tuple) and (Path(str(source)) / MANIFEST).exists():
        model = load_model(str(source))
        return model.structures, model.atlases, lambda n: _stored(model.atlases[n], model.structures), [STORED_COPIES]
    scans = as_scans(source)
    structures, prepared = prepare(scans, device)
    named, warnings = prepared, []
    if any(map(has_default_name, structures)):  # only their positions tell which segments are the same
        model = co_register(structures, prepared, device)
        named, warnings = list(model.atlases), list(model.warnings)

    def read(number: int) -> Case:
        image, labels = scans[number].read()
        renamed = dict(zip(prepared[number].boxes, named[number].boxes))
        return image, labels, {own: renamed[first] for own, first in match_structures(structures, labels)[1].items()}

    return (structures if named is prepared else model.structures), named, read, warnings


def _stored(atlas: Atlas, structures: Sequence[Structure]) -> Case:
    drawn = [structure for structure in structures if structure.label in atlas.boxes]
    masks = (np.isin(atlas.voxel_classes, holding(atlas.classes, structure.label)) for structure in drawn)
    return atlas.image(), Segmentation.from_masks(atlas.grid, drawn, masks), {label: label for label in atlas.boxes}


def _scores(case: str, found: Segmentation, reference: Segmentation, numbering: dict[int, int]) -> list[Row]:
    """A structure that no other atlas has cannot be scored."""
    known = {structure.label: structure for structure in found.structures}
    rows = []
    for own, label in numbering.items():
        if label in known and own in reference.places:
            box = reference.places[own][1]
            inside = found.flattened().array[box][reference.mask(own, box)]
            values, counts = np.unique(inside, return_counts=True)
            mostly = known.get(int(values[counts.argmax()]))
            row = {"case": case, "label": label, "name": known[label].name, **agreement(found, label, reference, own)}
            rows.append({**row, "mostly_found_as": mostly.name if mostly else None})
    return rows


def _mean(rows: list[Row], key: str) -> float | None:
    values = [row[key] for row in rows if row[key] is not None]
    return float(np.mean(values)) if values else None


def _means(structure: Structure, rows: list[Row]) -> Row:
    return {"label": structure.label, "name": structure.name, **{key: _mean(rows, key) for key in MEASURES}}


def _suspects(scores: list[Row]) -> list[Row]:
    suspects = []
    for row in scores:
        others = np.array([other["dice"] for other in scores if other["label"] == row["label"] and other is not row])
        usual = float(np.median(others)) if len(others) else 0.0
        if row["dice"] < 0.2 and row["mostly_found_as"] not in (None, row["name"]):
            reason = f"the other atlases call this {row['mostly_found_as']}"
        elif len(others) >= 2 and row["dice"] < usual - max(0.15, 6 * float(np.median(np.abs(others - usual)))):
            reason = f"Dice {row['dice']:.2f}, where the others typically reach {usual:.2f}"
        else:
            continue
        suspects.append({"case": row["case"], "label": row["label"], "name": row["name"], "reason": reason})
    return suspects
