"""The three classifiers, compared by cross-validation over patients, and their operating points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from anatomykit import progress
from anatomykit.errors import InputError
from anatomykit.kidney.model import Classifier, OperatingPoint
from anatomykit.learning.discriminant import Discriminant
from anatomykit.learning.perceptron import BATCH, Perceptron
from anatomykit.learning.roc import NEVER_PROPOSED, Roc

FOLDS = 5
NETWORK_STEPS = 2500
WANTED_SENSITIVITY = 0.965
FALSE_PER_KIDNEY = 0.15  # the most that the default threshold pays for sensitivity
FALSE_ALARMS = 0.03  # the share of scans without defects that a false one may make abnormal


@dataclass(frozen=True)
class Candidates:
    """Those of one scan: their `features`, and for each, which of the scan's `lesions` it hits."""

    patient: str
    kidneys: int
    lesions: int = 0
    features: list[np.ndarray] = field(default_factory=list)
    hits: list[list[int]] = field(default_factory=list)


def _network(features: np.ndarray, positive: np.ndarray) -> Perceptron:
    epochs = int(np.clip(NETWORK_STEPS * BATCH / len(features), 10, 150))
    return Perceptron.train(features, positive, (48,), epochs, decay=0.2)


TRAINERS: dict[str, Callable[[np.ndarray, np.ndarray], Discriminant | Perceptron]] = {
    "linear": partial(Discriminant.train, quadratic=False),
    "quadratic": partial(Discriminant.train, quadratic=True),
    "network": _network,
}


def roc_of(scans: Sequence[Candidates], scores: Sequence[Sequence[float]]) -> Roc:
    true, false = [], []
    for scan, values in zip(scans, scores, strict=True):
        pairs = list(zip(values, scan.hits, strict=True))
        true += [max((v for v, hit in pairs if n in hit), default=NEVER_PROPOSED) for n in range(scan.lesions)]
        false += [value for value, hit in pairs if not hit]
    return Roc(np.array(true), np.array(false))


def figures(roc: Roc, kidneys: int) -> dict[str, Any]:
    return {
        "auc": roc.auc,
        "misclassified_at_96.5_percent_sensitivity": roc.misclassified_at(WANTED_SENSITIVITY),
        "sensitivity_at_0.5_false_per_kidney": roc.sensitivity(roc.threshold_allowing(0.5 * kidneys)),
    }


def compare_classifiers(
    scans: Sequence[Candidates], never_scored: set[str], source: object
) -> tuple[dict[str, Classifier], dict[str, Roc], dict[str, Any]]:
    """Each classifier trained on all `scans`, its cross-validated curve, and the figures for the model's card."""
    scored = [scan for scan in scans if scan.patient not in never_scored]
    patients = list(dict.fromkeys(scan.patient for scan in sorted(scored, key=lambda scan: scan.lesions)))
    kidneys, positive = sum(scan.kidneys for scan in scored), _positive(scored)
    if min(positive.sum(), (~positive).sum()) < 3:
        raise InputError(source, "the marked defects hardly lie where uptake is low", "check the labels and the views")
    classifiers, curves, rows = {}, {}, {}
    for name, trainer in progress.track(TRAINERS.items(), "Comparing classifiers"):
        held_out_by: dict[str, Discriminant | Perceptron] = {}
        for fold in (set(patients[n::FOLDS]) for n in range(FOLDS)):
            rest = [scan for scan in scans if scan.patient not in fold]
            held_out_by |= dict.fromkeys(fold, trainer(_features(rest), _positive(rest)))
        log_odds = [held_out_by[scan.patient](_features([scan])) if scan.hits else np.empty(0) for scan in scored]
        point = _calibrated(np.concatenate(log_odds), positive)
        probabilities = [point.probability(values).tolist() for values in log_odds]
        curves[name] = roc = roc_of(scored, probabilities)
        point = _with_thresholds(point, roc, scored, probabilities)
        classifiers[name] = Classifier(trainer(_features(scans), _positive(scans)), point)
        rows[name] = figures(roc, kidneys) | {
            "sensitivity_at_default": roc.sensitivity(point.threshold),
            "false_per_kidney_at_default": float(np.sum(roc.false >= point.threshold) / kidneys),
        }
    totals = {"patients": len(patients), "lesions": sum(scan.lesions for scan in scored), "candidates": len(positive)}
    return classifiers, curves, {**totals, "classifiers": rows}


def _features(scans: Sequence[Candidates]) -> np.ndarray:
    return np.array([row for scan in scans for row in scan.features])


def _positive(scans: Sequence[Candidates]) -> np.ndarray:
    return np.array([bool(hit) for scan in scans for hit in scan.hits], bool)


def _calibrated(log_odds: np.ndarray, positive: np.ndarray) -> OperatingPoint:
    """Platt's scaling, without which a discriminant's probabilities are nearly all 0 or 1."""
    from sklearn.linear_model import LogisticRegression

    fit = LogisticRegression().fit(log_odds[:, None], positive)
    return OperatingPoint(max(float(fit.coef_[0, 0]), 1e-3), float(fit.intercept_[0]), 0.5, 0.5)


def _with_thresholds(
    point: OperatingPoint, roc: Roc, scans: Sequence[Candidates], probabilities: Sequence[Sequence[float]]
) -> OperatingPoint:
    sensitive = roc.threshold_allowing(FALSE_PER_KIDNEY * sum(scan.kidneys for scan in scans))
    worst = [max(values, default=0) for scan, values in zip(scans, probabilities) if not scan.lesions]
    certain = np.quantile(worst, 1 - FALSE_ALARMS) if worst else 0.5
    return replace(
        point,
        threshold=round(float(np.clip(sensitive, 0.02, 0.5)), 3),
        certain=round(float(np.clip(certain, 0.5, 0.95)), 3),
    )
