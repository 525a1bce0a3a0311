"""The real pipeline, end to end, on generated phantoms."""

from pathlib import Path

import numpy as np

from anatomykit import atlas, progress
from anatomykit.atlas.phantom import make_phantom
from anatomykit.results.comparison import compare

ATLASES = 5


def run(output: Path) -> list[str]:
    """Write the results to `output`, and return the lines to print."""
    seeds = progress.track(range(1, ATLASES + 1), "Generating phantoms", 0, 0.1)
    scans = [atlas.LabelledScan(f"phantom {seed}", *make_phantom(seed)) for seed in seeds]
    with progress.part(None, 0.1, 0.7):
        model = atlas.build(scans, steps=0)
    image, truth = make_phantom(0)
    with progress.part(None, 0.7, 1.0):
        scores = compare(atlas.segment(image, model, output).segmentation, truth)
    return [
        f"Segmented a simulated CT from {ATLASES} simulated atlases.",
        *(f"  {row['name']:14}{row['dice']:.3f}" for row in scores),
        f"Mean Dice: {np.mean([row['dice'] for row in scores]):.3f}",
    ]
