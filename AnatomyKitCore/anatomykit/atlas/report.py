"""The pages that `segment` and `evaluate` write."""

from typing import Any

import numpy as np

from anatomykit.image import Image, Segmentation
from anatomykit.image.intensity import Window
from anatomykit.results.overlay import three_planes
from anatomykit.results.report import figure_uri, picture_uri, render


def segmentation_report(
    image: Image, segmentation: Segmentation, summary: dict[str, Any], doubt: Image | None = None
) -> str:
    """The least certain structure first, each through its most doubtful place. `doubt` lies on the image's grid."""
    window = Window.of(image).display_range
    rows = []
    for structure, row in zip(segmentation.structures, summary["structures"]):
        planes = {}
        if structure.label in segmentation.places:
            planes = three_planes(image, window, segmentation, structure, row["most_doubtful_lps_mm"], doubt)
        rows.append({**row, "color": structure.color, "pictures": {k: picture_uri(v) for k, v in planes.items()}})
    rows.sort(key=lambda row: np.inf if row["confidence"] is None else row["confidence"])
    return render(__package__, "segmentation.html", **{**summary, "structures": rows})


def evaluation_report(summary: dict[str, Any]) -> str:
    from matplotlib.figure import Figure

    structures = summary["structures"]
    suspects = {(suspect["case"], suspect["label"]) for suspect in summary["suspects"]}
    figure = Figure(figsize=(9, 1.1 + 0.3 * len(structures)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for panel, key, title in zip(panels, ("dice", "mean_surface_distance_mm"), ("Dice", "Mean surface distance (mm)")):
        for place, structure in enumerate(structures):
            scores = [s for s in summary["scores"] if s["label"] == structure["label"] and s[key] is not None]
            colors = ["#d1341f" if (s["case"], s["label"]) in suspects else "#3b76b0" for s in scores]
            panel.scatter([s[key] for s in scores], place + np.linspace(-0.2, 0.2, len(scores)), s=14, c=colors)
            if scores:
                panel.plot(structure[key], place, "|", color="black", markersize=16)
        panel.set_xlabel(title)
        panel.grid(axis="x", alpha=0.3)
    panels[0].set_yticks(range(len(structures)), [s["name"] for s in structures], parse_math=False)
    panels[0].set_ylim(len(structures) - 0.5, -0.5)
    return render(__package__, "evaluation.html", plot=figure_uri(figure), **summary)
