"""How multi-atlas segmentation holds up: more atlases, awkward scans, huge scans and edits."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measuring import (
    ANATOMYKIT,
    built_model,
    machine,
    mean_dice,
    print_header,
    print_row,
    scored_cases,
    seconds_of,
    set_parser,
    timed,
)
from scipy import ndimage

from anatomykit import atlas, compare, register
from anatomykit.atlas.phantom import make_phantom
from anatomykit.atlas.scans import find_scans
from anatomykit.image import Image, Segmentation, write_image
from anatomykit.image.grid import scale_and_shift
from anatomykit.registration.affine import rotation


class Bench:
    def __init__(self, options, work):
        self.data, self.sets, self.work = options.data, options.sets, work
        self.models = options.models or work

    def atlases(self, name):
        return find_scans(self.data / name / "atlases")

    def model(self, name):
        return built_model(self.data, name, self.models)

    def cases(self, name):
        return [case.read() for case in scored_cases(self.data, name)]

    def dice(self, name, model, **keywords):
        return np.mean([dice_of(image, truth, model, **keywords) for image, truth in self.cases(name)])

    def command(self, image, model):
        return timed(*ANATOMYKIT, "atlas", "segment", image, "--model", model, "-o", tempfile.mkdtemp(dir=self.work))


def dice_of(image, truth, model, **keywords):
    return mean_dice(atlas.segment(image, model, **keywords).segmentation, truth)


def deformed(scan, seed):
    image, labels = scan.read()
    shape, random = image.grid.shape, np.random.default_rng(seed)
    where = np.indices(shape, np.float32)
    for axis, spacing in enumerate(image.grid.spacing):
        where[axis] += ndimage.zoom(random.normal(0, 6 / spacing, (5, 5, 5)), np.divide(shape, 5), order=1)
    moved, drawn = (ndimage.map_coordinates(a, where, order=n) for a, n in ((image.array, 1), (labels.layers[0], 0)))
    return atlas.LabelledScan(f"{scan.name} {seed}", replace(image, array=moved), replace(labels, layers=(drawn,)))


def more_atlases(bench):
    scans, image = bench.atlases("abdomen_mr"), scored_cases(bench.data, "abdomen_mr")[0].image
    atlas.build([*scans, *(deformed(scan, seed) for seed, scan in enumerate(3 * scans))], bench.work / "forty", steps=0)
    atlas.build(scans, bench.work / "ten", steps=0)
    print_header("atlases", "measure", "value")
    for count, model in ((10, bench.work / "ten"), (40, bench.work / "forty")):
        seconds, memory = np.median([bench.command(image, model) for _ in range(3)], axis=0)
        print_row(f"{count} abdomens", "command", f"{seconds:.1f} s, {memory:.2f} GB")
    for count in (5, 20):
        model = atlas.build(bench.atlases("hippocampus_mr")[:count], steps=0)
        print_row(f"{count} hippocampi", "Dice", f"{bench.dice('hippocampus_mr', model):.3f}")


def awkward_scans(bench):
    """Halves are scored on structures with a tenth in view, beside the whole scan's result on the same slices."""
    print_header(
        "set", "as it is", "turned 30° and moved 1 m", "half the slices", "the same slices of the whole", "folded"
    )
    for name in bench.sets:
        model, rows = atlas.load_model(bench.model(name)), []
        for number, (image, truth) in enumerate(bench.cases(name)):
            whole = atlas.segment(image, model).segmentation
            grid = image.grid.moved(scale_and_shift(shift=577.4) @ rotation(number % 3, 30))
            middle = image.grid.shape[0] // 2
            half = image.crop((slice(None, middle) if number % 2 else slice(middle, None), slice(None), slice(None)))
            part = truth.on(half.grid)
            seen = [s.label for s in truth.structures if part.volume_ml(s.label) > 0.1 * truth.volume_ml(s.label)]
            part = Segmentation.from_labels(Image(part.layers[0] * np.isin(part.layers[0], seen), half.grid))
            turned = dice_of(replace(image, grid=grid), replace(truth, grid=grid), model)
            folded = register(bench.atlases(name)[number].image, image).summary["folded_voxels_percent"]
            halves = dice_of(half, part, model), mean_dice(whole.on(half.grid), part)
            rows.append((mean_dice(whole, truth), turned, *halves, folded))
        *means, _ = np.mean(rows, axis=0)
        print_row(f"`{name}`", *(f"{mean:.3f}" for mean in means), f"{np.max(rows, axis=0)[-1]:.3f} %")


def huge_scan(bench):
    """Phantoms stretched to a trunk's length, whose bodies are cut into 130 labelled blocks."""

    def save(seed, stem, shape):
        image, _ = make_phantom(seed, spacing=3)
        grid = image.grid.moved(scale_and_shift([1.2, 1.5, 3.5]))
        body = ndimage.binary_fill_holes(image.array > -500, np.ones((1, 3, 3)))
        k, j, i = (index * n // size for index, n, size in zip(np.indices(grid.shape), (13, 2, 5), grid.shape))
        for kind, array in {"image": image.array, "labels": np.uint8(body * (1 + 10 * k + 5 * j + i))}.items():
            for axis, n in enumerate(shape):
                array = array.take(np.arange(n) * array.shape[axis] // n, axis)
            write_image(Image(array, grid.resized(shape)), bench.work / f"{stem}_{kind}.nii.gz")

    (bench.work / "trunks").mkdir()
    for seed in range(1, 11):
        save(seed, f"trunks/{seed}", (1000, 512, 512) if seed == 1 else (380, 180, 190))
    save(0, "huge", (1000, 512, 512))
    print_header("512 x 512 x 1000 voxels, 130 labels, 10 atlases", "seconds", "peak GB")
    runs = {
        "build": timed(*ANATOMYKIT, "atlas", "build", bench.work / "trunks", "-o", bench.work / "trunk", "--steps", 200)
    }
    runs["segment"] = bench.command(bench.work / "huge_image.nii.gz", bench.work / "trunk")
    for step, (seconds, memory) in runs.items():
        print_row(step, f"{seconds:.0f}", f"{memory:.2f}")


def growing_model(bench):
    from matplotlib.figure import Figure

    counts, figure = (1, 2, 3, 5, 10), Figure(figsize=(5, 3), layout="constrained")
    panel = figure.subplots(subplot_kw={"xlabel": "Atlases, added one by one", "ylabel": "Mean Dice", "xticks": counts})
    print_header("set", *counts, "10, built at once", "slowest add, s", "one segmentation, s")
    for name in (name for name in bench.sets if len(bench.atlases(name)) >= 10):
        scans, folder, dice, seconds = bench.atlases(name)[:10], bench.work / "grown", [], []
        model = atlas.build(scans[:1], folder)
        for count, scan in enumerate(scans, 1):
            if count > 1:
                taken, model = seconds_of(atlas.add, folder, scan.image, scan.labels)
                seconds.append(taken)
            if count in counts:
                dice.append(bench.dice(name, model))
        once, _ = seconds_of(atlas.segment, scored_cases(bench.data, name)[0].image, folder)
        fresh = bench.dice(name, atlas.build(scans, steps=0))
        print_row(f"`{name}`", *(f"{value:.3f}" for value in (*dice, fresh)), f"{max(seconds):.1f}", f"{once:.1f}")
        panel.plot(counts, dice, "o-", label=name)
        shutil.rmtree(folder)
    panel.legend(frameon=False)
    figure.savefig(Path(__file__).parents[2] / "docs/images/added_atlases.png", dpi=110)


def edits(bench):
    print_header(
        "set", "wrong voxels removed from untouched slices", "worst case", "slowest, s", "without the graph cut"
    )
    for name in bench.sets:
        model, rows = atlas.load_model(bench.model(name)), []
        for image, truth in bench.cases(name):
            evidence = atlas.analyse(image, model)
            before = atlas.solve(evidence).segmentation
            after = before.layers[0].copy()
            after[::5] = truth.layers[0][::5]
            made = atlas.Edits(before, replace(before, layers=(after,)))
            seconds, refined = seconds_of(atlas.solve, evidence, made)
            with patch("anatomykit.atlas.edits.graph_cut", lambda scan, shares, free: shares):
                uncut = atlas.solve(evidence, made).segmentation
            outcomes = (after, *refined.segmentation.layers, *uncut.layers)
            wrong = np.array([np.delete(a != truth.layers[0], np.s_[::5], 0).sum() for a in outcomes])
            rows.append((*100 * (1 - wrong[1:] / wrong[0]), seconds))
        removed, without, seconds = np.transpose(rows)
        cells = f"{removed.mean():.0f} %", f"{removed.min():.0f} %", f"{seconds.max():.1f}", f"{without.mean():.0f} %"
        print_row(f"`{name}`", *cells)


def confidence(bench):
    print_header("set", "structures", "correlation", "mean error", "flagged, of Dice < 0.7", "flagged, of Dice > 0.8")
    tables = {}
    for name in bench.sets:
        model, by_label = atlas.load_model(bench.model(name)), {}
        for image, truth in bench.cases(name):
            result = atlas.segment(image, model)
            found = {row["label"]: row for row in result.summary["structures"]}
            for row in (row for row in compare(result.segmentation, truth) if row["reference_volume_ml"]):
                own = found[row["label"]]
                by_label.setdefault(row["label"], []).append((row["dice"], own["confidence"] or 0, own["needs_review"]))
        tables[f"`{name}`"] = np.vstack([np.c_[rows, rows - np.mean(rows, axis=0)] for rows in by_label.values()])
    for name, table in {**tables, "All": np.vstack(list(tables.values()))}.items():
        dice, predicted, flagged, *centred, _ = table.T
        flags = (f"{flagged[which].sum():.0f} of {which.sum()}" for which in (dice < 0.7, dice > 0.8))
        print_row(
            name, len(dice), f"{np.corrcoef(centred)[0, 1]:.2f}", f"{np.abs(dice - predicted).mean():.3f}", *flags
        )


def start_up(_):
    print(f"\n--help: {np.median([timed(*ANATOMYKIT, '--help')[0] for _ in range(5)]):.2f} s")


def main():
    parts = {
        p.__name__: p for p in (start_up, more_atlases, awkward_scans, huge_scan, growing_model, edits, confidence)
    }
    parser = set_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(options, Path(work))
        for part in options.parts:
            parts[part](bench)


if __name__ == "__main__":
    main()
