"""The septum measure and the tracker on simulated cines: `python Testing/benchmarks/echo_simulated.py [SEED]`."""

import sys
from collections import defaultdict

import numpy as np

from anatomykit import echo
from anatomykit.echo.phantom import Heart, simulate

BULGES_MM = (-8, -4, -1.5, 1.5, 4, 8)


def cases(seed):
    for number, bulge in enumerate(BULGES_MM):
        for heart in (Heart(bulge=bulge), Heart.assisted(bulge)):
            yield heart, simulate(heart, frames=21, frames_per_beat=20, seed=seed + number)


def errors_of(heart, truth, evidence):
    def distances(result, true):
        found = [list(frame["anchors"].values()) for frame in result.summary["frames"]]
        return np.linalg.norm(found - true, axis=2)

    pixel = truth.cine.pixel
    given = echo.Constraints({0: truth.septum_anchors[0] / pixel})
    ventricle = echo.solve_lv(evidence, echo.Constraints({0: truth.hinges[0] / pixel}))
    errors = {
        "Mitral anchors (mm)": distances(ventricle, truth.hinges)[1:].mean(),
        "Mitral anchors after one cycle (mm)": distances(ventricle, truth.hinges)[-1].mean(),
        "Septum anchors (mm)": distances(echo.solve_septum(evidence, given), truth.septum_anchors).mean(),
        "Apex wrongly hidden or shown": ventricle.summary["apex_hidden"] != heart.cannula,
    }
    for name, settings in {"given": (given,), "proposed": (), "given, edges": (given, "edges")}.items():
        frames = echo.solve_septum(evidence, *settings).summary["frames"]
        errors[f"Measure, anchors {name}"] = np.abs([each["septum_measure"] for each in frames] - truth.measures).mean()
        errors[f"Bulge (mm), anchors {name}"] = np.mean([abs(each["bulge_mm"] - heart.bulge) for each in frames])
    if not heart.cannula:
        for method in echo.LV_METHODS:
            found = echo.solve_lv(evidence, None, method).summary["ejection_fraction_percent"]
            errors[f"Ejection fraction, {method}"] = abs((found or np.nan) - truth.ejection_fraction)
    return errors


def report(analysed):
    errors, measures = defaultdict(list), []
    for heart, truth, evidence in analysed:
        measures += list(truth.measures)
        errors["Share that asks for the septum's side"].append(asks := evidence.view != "four-chamber")
        if asks:
            evidence = echo.analyse(truth.cine, septum_side="left")
        for name, error in errors_of(heart, truth, evidence).items():
            errors[name].append(error)
    print(f"True measures from {min(measures):.2f} to {max(measures):.2f}")
    for name, values in errors.items():
        print(f"{name:40} mean error {np.mean(values):.3f}  worst cine {np.max(values):.3f}")


if __name__ == "__main__":
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    report((heart, truth, echo.analyse(truth.cine)) for heart, truth in cases(seed))
