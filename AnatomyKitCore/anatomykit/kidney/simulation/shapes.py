"""Shapes to simulate in: maps of an adult kidney's front-to-back thickness in 1 mm pixels, with the hilum at right."""

import csv
from pathlib import Path

import numpy as np
from scipy import ndimage

from anatomykit.errors import blaming
from anatomykit.image import read_image
from anatomykit.image.files import PathLike
from anatomykit.image.grid import bounding_box

MARGIN = 12


def read_shapes(folder: PathLike) -> list[np.ndarray]:
    """The kidneys that `healthy.csv` (case, side, label) names in `CASE_labels` and `CASE_thickness_mm.nii.gz`."""
    table = Path(folder) / "healthy.csv"
    shapes = []
    with blaming(table, "it cannot be read", "give a folder of kidney shapes, as the manual describes"):
        for row in csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()):
            labels, thickness = (
                read_image(table.with_name(f"{row['case']}_{part}.nii.gz")).array[0]
                for part in ("labels", "thickness_mm")
            )
            inside = ndimage.binary_fill_holes(labels == int(row["label"]))
            shape = _framed(np.maximum(thickness, 1.0) * inside)
            shapes.append(shape if row["side"] == "left" else shape[:, ::-1])
    return shapes


def bean_shapes(count: int, seed: int = 0) -> list[np.ndarray]:
    """Bent, notched ellipsoids, for when no real shapes are at hand."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[-80:80, -60:60]
    shapes = []
    for _ in range(count):
        tilt = rng.uniform(0.1, 0.35)
        along = (rows * np.cos(tilt) - columns * np.sin(tilt)) / 55
        across = (rows * np.sin(tilt) + columns * np.cos(tilt)) / rng.uniform(28, 33)
        across = (across - rng.uniform(0.1, 0.3) * along**2) / (1 + rng.uniform(-0.05, 0.15) * along)
        across *= 1 + rng.uniform(0.05, 0.25) * np.exp(-np.square(along / 0.3)) * (across > 0)
        shapes.append(_framed(52 * np.sqrt(np.maximum(1 - np.abs(along) ** 2.2 - across**2, 0))))
    return shapes


def _framed(thickness: np.ndarray) -> np.ndarray:
    return np.pad(thickness[bounding_box(thickness)], MARGIN).astype(np.float32)
