"""The one-page report of a scan, and the report of a training."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from anatomykit.image.polygons import filled
from anatomykit.kidney import contour, pictures
from anatomykit.kidney.findings import PLACES
from anatomykit.kidney.marks import STRUCTURES
from anatomykit.results.report import figure_uri, picture_uri, render

if TYPE_CHECKING:
    from anatomykit.kidney.analysis import KidneyResult
    from anatomykit.kidney.model import KidneyModel
    from anatomykit.learning.roc import Roc


def scan_report(result: KidneyResult) -> str:
    """Every picture is as seen from behind, with the patient's left at the left."""
    scan, horseshoe = result.evidence.scan, result.evidence.layout.horseshoe
    rings = {side: kidney.ring for side, kidney in result.kidneys.items()}
    if horseshoe and not rings:
        points = horseshoe.centre + horseshoe.size * np.array([[-0.6, -0.6], [0.6, 0.6]])
        pixels = pictures.without_text(scan, filled(horseshoe.ring(1.2), scan.pixels.shape))
    else:
        points, pixels = np.vstack(list(rings.values())), pictures.without_text(scan, result.marks.any_kidney)
    size = max(map(contour.size, rings.values()), default=0.0)
    box = pictures.square_around(points, scan.pixels.shape, size * (0.3 if len(rings) == 2 else 1.1))
    corner = np.array([part.start for part in box]) - 0.5
    smooth = ndimage.gaussian_filter(pixels[box], 0.012 * size)
    inside = result.marks.any_kidney[box]
    white = max(1.03 * float(np.quantile(smooth[inside] if inside.any() else smooth, 0.998)), 1e-9)

    def path(lines: list[np.ndarray]) -> str:
        return " ".join("M" + " ".join(f"{x:.1f},{y:.1f}" for y, x in line - corner) + "Z" for line in lines)

    lesions = [each for each in result.regions if each.marked]
    return render(
        "anatomykit.kidney",
        "scan.html",
        **result.summary,
        scan_uri=picture_uri(pictures.grey_picture(smooth, white)),
        z_uri=picture_uri(pictures.z_picture(result.z[box], inside)),
        z_colours=pictures.Z_COLOURS,
        shape=smooth.shape,
        outlines=[(path([ring]), STRUCTURES[side].color) for side, ring in rings.items()],
        defects=[(path(contour.borders(each.region.mask)), each.pixel - corner, each.status) for each in lesions],
        places=PLACES,
    )


def training_report(model: KidneyModel, curves: dict[str, Roc]) -> str:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, roc in curves.items():
        axes.plot(*roc.curve(), label=f"{name}, AUC {roc.auc:.3f}")
    axes.set(xlabel="Share of false candidates accepted", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1.005))
    axes.legend(loc="lower right")
    axes.grid(alpha=0.3)
    return render("anatomykit.kidney", "training.html", model=model, roc_uri=figure_uri(figure), warnings=[])
