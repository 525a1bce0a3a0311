"""Training a kidney model from marked scans.

Half of the patients train the outline and the normal map. The classifiers are compared on the other half, by
cross-validation over patients, so a scored patient's marks have influenced nothing that scores it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from anatomykit import progress
from anatomykit.errors import InputError
from anatomykit.image.files import PathLike
from anatomykit.kidney import candidates, contour
from anatomykit.kidney.cases import Case, read_cases
from anatomykit.kidney.closeup import Closeup
from anatomykit.kidney.comparison import Candidates, compare_classifiers
from anatomykit.kidney.evidence import blob_of
from anatomykit.kidney.finding import find_kidneys
from anatomykit.kidney.function import counts_in_view
from anatomykit.kidney.marks import pieces
from anatomykit.kidney.model import FILES, KidneyModel, load_model
from anatomykit.kidney.normal_map import Frame, NormalMap
from anatomykit.kidney.outline import MarkedKidney, OutlineModel
from anatomykit.kidney.report import training_report
from anatomykit.results.folder import REPORT

FEWEST_HEALTHY_KIDNEYS = 12
FEWEST_PATIENTS_WITH_DEFECTS = 10
SIMULATED_PATIENTS = 2400
SIMULATED_CARD = {
    "simulated": True,
    "licence": "CC BY-NC-SA 4.0, as the kidney shapes of KiTS19 (Heller et al. 2019) from which it derives",
    "limits": "It has seen no real scan and no real scar. Its scores describe the simulator, not clinical accuracy.",
}


@dataclass(frozen=True)
class _Example:
    """What training keeps of a scan. `lesions` are the pixels (n, 2) of each, by side."""

    patient: str
    kidneys: dict[str, MarkedKidney]
    lesions: dict[str, list[np.ndarray]]
    counts: dict[str, float]


def train(folder: PathLike, output: PathLike, view: str | None = None) -> KidneyModel:
    """Build a model from a folder of marked scans. `view` is that of the scans that do not state theirs."""
    FILES.check_destination(output)
    cases, count = read_cases(folder, view)
    card = {"simulated": False, "training_data": f"{count} marked scans, and simulations for finding edges"}
    return _train(cases, count, output, folder, card, load_model().outline.adapted)


def train_on_simulations(shapes: PathLike, output: PathLike, count: int = SIMULATED_PATIENTS) -> KidneyModel:
    """Build the shipped model, from a folder of real kidney shapes."""
    from anatomykit.kidney.simulation import read_shapes, training_set

    FILES.check_destination(output)
    patients = training_set(read_shapes(shapes), count)
    cases = (Case(str(n), patient.scan(both_views=False), patient.marks()) for n, patient in enumerate(patients))
    card = {"training_data": f"{count} simulated scans, and no real ones", **SIMULATED_CARD}
    return _train(cases, count, output, shapes, card, OutlineModel.train)


def _train(
    cases: Iterable[Case],
    count: int,
    output: PathLike,
    source: object,
    card: Mapping[str, Any],
    train_outline: Callable[[list[MarkedKidney]], OutlineModel],
) -> KidneyModel:
    examples = [_example(case) for _, case in zip(progress.track(range(count), "Reading scans", 0, 0.5), cases)]
    first_half = _first_half(examples, source)
    with progress.part("Learning outlines", 0.5, 0.7):
        outline = train_outline([k for e in examples if e.patient in first_half for k in e.kidneys.values()])
    rings = [
        {side: outline.fit(kidney.closeup, kidney.blob, side) for side, kidney in example.kidneys.items()}
        for example in progress.track(examples, "Fitting outlines", 0.7, 0.8)
    ]
    healthy = [
        (example.kidneys[side].closeup, ring, side)
        for example, fitted in zip(examples, rings)
        for side, ring in fitted.items()
        if example.patient in first_half and not example.lesions[side]
    ]
    normal_map = NormalMap.train(Frame.around(outline.shapes.mean), healthy)
    found = [
        _candidates(examples[n], rings[n], normal_map)
        for n in progress.track(range(count), "Finding candidates", 0.8, 0.9)
    ]
    with progress.part("Comparing classifiers", 0.9, 1):
        classifiers, curves, scores = compare_classifiers(found, first_half, source)
    best = max(scores["classifiers"], key=lambda name: scores["classifiers"][name]["auc"])
    model = KidneyModel(outline, normal_map, classifiers, best, {**card, "cross_validation": scores})
    page = training_report(model, curves)
    model.save(output)
    if not (report := Path(output) / REPORT).exists():
        report.write_text(page, encoding="utf-8")
    return model


def _example(case: Case) -> _Example:
    try:
        found = find_kidneys(case.scan).kidneys
    except InputError:
        found = {}
    kidneys, lesions = {}, {}
    for side, mask in case.marks.kidneys.items():
        blob = blob_of(mask, case.scan)
        if side in found and blob.radius_at(found[side].centre) < 0.7 and 0.6 < found[side].size / blob.size < 1.4:
            blob = found[side]  # start where the analysis would
        kidneys[side] = MarkedKidney(Closeup.around(case.scan.pixels, blob), blob, side, contour.ring_of(mask, side))
        lesions[side] = [np.argwhere(piece) for piece in pieces(case.marks.defects & mask)]
    counts = counts_in_view(case.scan.pixels, {side: kidney.ring for side, kidney in kidneys.items()})
    return _Example(case.patient, kidneys, lesions, counts)


def _first_half(examples: list[_Example], source: object) -> set[str]:
    """Every second patient, with and without defects alike."""
    scarred = {example.patient for example in examples if any(example.lesions.values())}
    clear = {(e.patient, side) for e in examples for side, lesions in e.lesions.items() if not lesions}
    if len(scarred) < FEWEST_PATIENTS_WITH_DEFECTS or len(clear) < FEWEST_HEALTHY_KIDNEYS:
        cause = f"it has {len(scarred)} patients with a marked defect and {len(clear)} kidneys without one"
        raise InputError(source, cause, f"give at least {FEWEST_PATIENTS_WITH_DEFECTS} and {FEWEST_HEALTHY_KIDNEYS}")
    clear_kidneys = {example.patient: sum(not each for each in example.lesions.values()) for example in examples}
    return set(sorted(clear_kidneys, key=lambda patient: -clear_kidneys[patient])[::2])


def _candidates(example: _Example, rings: dict[str, np.ndarray], normal_map: NormalMap) -> Candidates:
    frame, found = normal_map.frame, Candidates(example.patient, len(rings))
    for side, ring in rings.items():
        deviation = normal_map.compare(example.kidneys[side].closeup, ring, side)
        context, pixels = candidates.context(side, rings, example.counts), frame.to_scan(ring).round()
        lesions = [np.isin(pixels @ [1e6, 1], lesion @ [1e6, 1]) for lesion in example.lesions[side]]
        for region in candidates.propose(frame, deviation):
            found.features.append(candidates.features(frame, deviation, region, context))
            found.hits.append(
                [found.lesions + n for n, lesion in enumerate(lesions) if candidates.hits(region, lesion)]
            )
        found = replace(found, lesions=found.lesions + len(lesions))
    return found
