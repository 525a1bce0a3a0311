"""Score a kidney model on the frozen simulated test set, and list its verdicts on real images.

python Testing/benchmarks/kidney_accuracy.py SHAPES [--real FOLDER] [--model MODEL] [--plot FILE] [--worst FILE]
"""

import argparse
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from anatomykit import InputError, kidney
from anatomykit.kidney import candidates, contour
from anatomykit.kidney.comparison import Candidates, figures, roc_of
from anatomykit.kidney.simulation import OTHER_CAMERAS, held_out_set, read_shapes, simulate
from anatomykit.kidney.simulation.sets import HELD_OUT_EVERY, TEST_PATIENTS

SIZES = {"3-6 %": (0, 0.06), "6-10 %": (0.06, 0.1), "10-20 %": (0.1, 0.2), "20-35 %": (0.2, 1)}
HORSESHOES = 50


class Scores:
    def __init__(self, model):
        self.model = model
        self.outlines, self.patients, self.scans, self.defects, self.sized = [], [], [], [], []
        self.probabilities = {name: [] for name in model.classifiers}

    def add(self, patient):
        """A refused scan scores as one in which nothing was found."""
        try:
            evidence = kidney.analyse(patient.scan(), self.model)
            both = kidney.solve(evidence)
            behind = kidney.solve(replace(evidence, scan=replace(evidence.scan, opposite=None))).summary
            kidneys, regions, summary = both.kidneys, both.regions, both.summary
        except InputError:
            kidneys, regions, summary, behind = {}, [], None, None
        for side, true in patient.kidneys.items():
            found = kidneys[side].mask if side in kidneys else np.zeros_like(true)
            dice = 2 * (found & true).sum() / (found.sum() + true.sum())
            length = contour.length(contour.ring_of(true, side))
            error = (
                abs(contour.length(kidneys[side].ring) - length) * patient.camera.pixel_mm if found.any() else np.nan
            )
            self.outlines.append((dice, bool(patient.defects[side]), error, patient, found))
        self.patients.append(
            (patient.condition, patient.left_percent, set(patient.kidneys) == set(kidneys), summary, behind)
        )
        defects = [defect for each in patient.defects.values() for defect in each]
        hits = [[n for n, d in enumerate(defects) if candidates.hits(each.region.mask, d.mask)] for each in regions]
        self.scans.append(Candidates("", len(patient.kidneys), len(defects), [], hits))
        self.defects += [(defect.kind, defect.area_share, defect.loss) for defect in defects]
        for each, hit in zip(regions, hits):
            if each.marked and len(hit) == 1:
                self.sized.append(
                    (each.area_share - defects[hit[0]].area_share, each.region.loss - defects[hit[0]].loss)
                )
        for name, classifier in self.model.classifiers.items():
            self.probabilities[name].append([classifier.probability(each.region.features) for each in regions])

    def print_outlines(self):
        dice, scarred, lengths = (np.array([row[n] for row in self.outlines]) for n in range(3))
        for name, values in {"without defects": dice[~scarred], "with defects": dice[scarred]}.items():
            print(f"Dice of {len(values)} {name}: {values.mean():.3f}, 5 % under {np.quantile(values, 0.05):.3f}")
        print(f"Kidneys with Dice under 0.8: {(dice < 0.8).sum()}; mean length error {np.nanmean(lengths):.1f} mm")

    def print_patients(self):
        pairs = [row for row in self.patients if row[0] != "single"]
        for name, column in {"both views": 3, "posterior only": 4}.items():
            splits = [(row[column] and row[column]["split_function_percent"]["left"], row[1]) for row in pairs]
            errors = np.array([abs(found - true) for found, true in splits if found is not None])
            print(
                f"Split error, {name}: mean {errors.mean():.2f}, worst {errors.max():.1f}",
                end="",
            )
            print(f", given for {len(errors)} of {len(pairs)} with two kidneys")
        for condition, count in Counter(row[0] for row in self.patients).items():
            rows = [row for row in self.patients if row[0] == condition]
            both, behind = (sum(bool(row[n] and row[n]["abnormal"]) for row in rows) for n in (3, 4))
            refused = sum(not row[3] for row in rows)
            marked = sum(bool(row[3] and row[3]["lesions"]) for row in rows)
            print(
                f"{condition}: {count}; sides right {sum(row[2] for row in rows)}, refused {refused},",
                end="",
            )
            print(f" abnormal {both} (posterior only {behind}), any region marked {marked}")

    def print_lesions(self):
        kidneys = sum(scan.kidneys for scan in self.scans)
        curves = {name: roc_of(self.scans, values) for name, values in self.probabilities.items()}
        for name, roc in curves.items():
            print(name, {key: value and round(value, 3) for key, value in figures(roc, kidneys).items()})
        roc, point = curves[self.model.best], self.model.classifier(None).point
        print(f"{len(roc.true)} defects, {np.isinf(roc.true).sum()} never proposed; {len(roc.false)} false candidates")
        for name, threshold in {"marked": point.threshold, "probable": point.certain}.items():
            false = (roc.false >= threshold).sum() / kidneys
            print(f"{name} from {threshold}: sensitivity {roc.sensitivity(threshold):.3f}, {false:.3f} false a kidney")
        kinds, shares, losses = map(np.array, zip(*self.defects))
        groups = {name: (low < shares) & (shares <= high) for name, (low, high) in SIZES.items()}
        groups |= {kind: kinds == kind for kind in sorted(set(kinds))} | {
            "loss < 45 %": losses < 0.45,
            "loss >= 45 %": losses >= 0.45,
        }
        found = roc.true >= roc.threshold_allowing(0.5 * kidneys)
        print(
            "At 0.5 false per kidney:",
            {str(name): f"{found[rows].mean():.3f} of {rows.sum()}" for name, rows in groups.items()},
        )
        errors = 100 * np.array(self.sized)
        print(
            "Area and loss of marked defects, in points: bias",
            errors.mean(0).round(1),
            "mean error",
            np.abs(errors).mean(0).round(1),
        )
        return curves

    def draw_worst(self, path):
        figure = Figure(figsize=(16, 8), layout="constrained")
        worst = sorted(self.outlines, key=lambda row: row[0])
        for axes, (dice, _, _, patient, found) in zip(figure.subplots(3, 6).flat, worst):
            axes.imshow(patient.posterior**0.7, cmap="gray")
            for mask, color in ((patient.marks().any_kidney, "lime"), (found, "red")):
                for line in contour.borders(mask):
                    axes.plot(*contour.closed(line).T[::-1], color=color, linewidth=0.6)
            axes.set(title=f"{patient.condition}, Dice {dice:.2f}", xticks=[], yticks=[])
        figure.savefig(path)


def draw_curves(curves, path):
    figure = Figure(figsize=(5.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, roc in curves.items():
        axes.plot(*roc.curve(), label=f"{name}, AUC {roc.auc:.3f}")
    axes.set(xlabel="Share of false candidates accepted", ylabel="Sensitivity", xlim=(0, 1), ylim=(0.5, 1))
    axes.set_title("Simulated test set")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110, metadata={"Software": None})


def count_horseshoes(shapes, model):
    flagged = 0
    for n in range(HORSESHOES):
        patient = simulate(shapes[::HELD_OUT_EVERY], "horseshoe", np.random.default_rng([3, n]), OTHER_CAMERAS)
        with suppress(InputError):
            flagged += kidney.analyse(patient.scan(), model).layout.horseshoe is not None
    print(f"Horseshoe kidneys flagged: {flagged} of {HORSESHOES}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes")
    parser.add_argument("--patients", type=int, default=TEST_PATIENTS)
    for option in ("--real", "--model", "--plot", "--worst"):
        parser.add_argument(option, type=Path)
    arguments = parser.parse_args()
    shapes, model = read_shapes(arguments.shapes), kidney.load_model(arguments.model)
    scores = Scores(model)
    for patient in held_out_set(shapes, arguments.patients):
        scores.add(patient)
    scores.print_outlines()
    scores.print_patients()
    curves = scores.print_lesions()
    count_horseshoes(shapes, model)
    if arguments.plot:
        draw_curves(curves, arguments.plot)
    if arguments.worst:
        scores.draw_worst(arguments.worst)
    for path in sorted(arguments.real.iterdir()) if arguments.real else []:
        summary = kidney.analyze(path, view="posterior", model=model).summary
        print(path.name, summary["split_function_percent"], summary["abnormal_reasons"] or "normal")


if __name__ == "__main__":
    main()
