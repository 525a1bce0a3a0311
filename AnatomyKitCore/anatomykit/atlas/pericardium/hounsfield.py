"""Scans in Hounsfield units."""

import numpy as np
import torch

from anatomykit.atlas.pericardium.fat import LOWER_HU
from anatomykit.atlas.pericardium.surface import Surface
from anatomykit.errors import InputError
from anatomykit.image import Image
from anatomykit.image.intensity import AIR_HU, DENSE_BONE_HU, Window
from anatomykit.image.volume import Volume

HOUNSFIELD = Window(AIR_HU, DENSE_BONE_HU, True)
CONTEXT_MM = 24.0


def check_hounsfield(image: Image) -> None:
    remedy = "give the CT as the scanner wrote it"
    if not Window.of(image).hounsfield:
        raise InputError(image.source, "it is not CT in Hounsfield units, by which fat is told", remedy)
    if (lowest := float(np.nanmin(image.array))) >= LOWER_HU:
        raise InputError(image.source, f"its values are cut off at {lowest:g} HU, so air would count as fat", remedy)


def working_scan(image: Image, surface: Surface, spacing: float) -> Volume:
    """The surface's surroundings, averaged down to `spacing`."""
    part = image.crop(image.grid.box_around(surface.points, CONTEXT_MM))
    return HOUNSFIELD.reduce(part, spacing, torch.device("cpu"))
