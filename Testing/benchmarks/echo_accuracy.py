"""Accuracy on traced frames: `python Testing/benchmarks/echo_accuracy.py FOLDER [--held-out] [--ordinary]`.

FOLDER holds CAMUS patients as `P_4CH_ED_image.nii.gz` and so on, with `reference.csv`.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from anatomykit import InputError, echo
from anatomykit.echo.septum import LEVELS
from anatomykit.image import read_image
from anatomykit.image.cine import Cine


def read_pair(folder, patient, view):
    images, labels = (
        [read_image(folder / f"{patient}_{view}_{phase}_{kind}.nii.gz") for phase in ("ED", "ES")]
        for kind in ("image", "labels")
    )
    cine = Cine.of_frames(np.concatenate([each.array for each in images]), images[0].grid.spacing[:0:-1])
    return cine, np.concatenate([each.array for each in labels])


def traced_septum(labels):
    """The measure and its anchors in pixels, from the myocardium left of the cavity, row by row."""
    cavity = np.argwhere(labels == 1)
    top, bottom = cavity[:, 0].min(), cavity[:, 0].max()
    spans = []
    for row in range(*(round(top + level * (bottom - top)) for level in LEVELS)):
        wall, inside = np.flatnonzero(labels[row] == 2), np.flatnonzero(labels[row] == 1)
        if len(wall := wall[wall < inside[0]]):
            run = np.split(wall, np.flatnonzero(np.diff(wall) > 1) + 1)[0]
            spans.append((row, run[0] - 0.5, run[-1] + 0.5))
    rows, outer, inner = np.transpose(spans)
    anchors = np.stack([(outer + inner) / 2, rows], 1)[[0, -1]]
    beyond = np.clip(np.interp(rows, anchors[:, 1], anchors[:, 0]) - outer, 0, inner - outer)
    return 2 * beyond.sum() / (inner - outer).sum() - 1, anchors


def dice(found, traced):
    return 2 * (found & traced).sum() / (found.sum() + traced.sum())


def score_patient(folder, row, scores, evidence_of=echo.analyse):
    patient, results = row["patient"], defaultdict(list)
    for view in ("4CH", "2CH"):
        if not (folder / f"{patient}_{view}_ED_image.nii.gz").exists():
            continue
        cine, labels = read_pair(folder, patient, view)
        try:
            evidence = evidence_of(cine)
        except InputError as error:
            print(patient, view, error)
            for method in echo.LV_METHODS:
                scores[f"Dice {view} {method}"].append(0)
            continue
        scores[f"{view} rightly taken or refused for the septum"].append(
            (evidence.view == "four-chamber") == (view == "4CH")
        )
        scores[f"{view} left unflipped"].append((evidence.window.step > 0).all())
        for method in echo.LV_METHODS:
            results[method].append(result := echo.solve_lv(evidence, None, method))
            scores[f"Dice {view} {method}"].append(np.mean([dice(result.mask(n), labels[n] == 1) for n in (0, 1)]))
            if view == "4CH":
                scores[f"EF one view {method}"].append((result.summary["ejection_fraction_percent"], row["ef_4ch"]))
                scores[f"EDV one view {method}"].append((result.summary["end_diastolic_volume_ml"], row["edv_4ch_ml"]))
        if view == "4CH":
            score_septum(evidence, labels, scores)
    for method, views in results.items():
        if row["ef_biplane"] and len(views) == 2:
            try:
                fraction = echo.biplane(*views).summary["ejection_fraction_percent"]
            except InputError:
                fraction = None
            scores[f"EF two views {method}"].append((fraction, row["ef_biplane"]))


def score_septum(evidence, labels, scores):
    for frame, traced in enumerate(labels):
        true, anchors = traced_septum(traced)
        for method, given in (("guided", True), ("edges", True), ("guided", False)):
            try:
                result = echo.solve_septum(
                    evidence.only(frame), echo.Constraints({0: anchors} if given else {}), method
                )
                found = result.summary["cycle"]["septum_measure"]
            except InputError:
                found = None
            scores[f"Septum {method}, anchors {'given' if given else 'proposed'}"].append((found, true))


def print_scores(scores):
    for name, values in sorted(scores.items()):
        values = np.array(values, float)
        if values.ndim == 1:
            print(f"{name:44} mean {values.mean():.4f}  lowest {values.min():.3f}  n {len(values)}")
            continue
        found, true = values[~np.isnan(values[:, 0])].T
        print(
            f"{name:44} error {np.abs(found - true).mean():.3f}  bias {np.mean(found - true):+.3f}",
            f" r {np.corrcoef(found, true)[0, 1]:.3f}  best constant {np.abs(true - np.median(true)).mean():.3f}",
            f" answered {len(true)} of {len(values)}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--held-out", action="store_true", help="only every tenth patient, as `lv train` holds out")
    parser.add_argument("--ordinary", action="store_true", help="print the range of the traced septum measure")
    arguments = parser.parse_args()
    with (arguments.folder / "reference.csv").open() as file:
        rows = list(csv.DictReader(file))[slice(9, None, 10) if arguments.held_out else slice(None)]
    if arguments.ordinary:
        traced = [
            [traced_septum(each)[0] for each in read_pair(arguments.folder, row["patient"], "4CH")[1]] for row in rows
        ]
        print("5th and 95th percentiles at end-diastole and end-systole:", np.quantile(traced, [0.05, 0.95], 0).T)
        return
    scores = defaultdict(list)
    for row in rows:
        score_patient(arguments.folder, row, scores)
    print_scores(scores)


if __name__ == "__main__":
    main()
