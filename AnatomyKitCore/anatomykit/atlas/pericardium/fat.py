"""The fat in a sac, thresholded on the scan's own voxels. Slicer calls this after each edit, so it needs no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from anatomykit.atlas.pericardium.doubts import CUT, doubts, is_cut
from anatomykit.atlas.pericardium.settings import HIGHEST_UPPER_HU, LOWER_HU, UPPER_HU
from anatomykit.errors import InputError
from anatomykit.image import Image


@dataclass(frozen=True)
class Fat:
    """`mask` lies on the sac's grid. `numbers` are entries of `result.json`."""

    mask: Image
    numbers: dict[str, Any]
    warnings: list[str]


def check_level(upper_hu: float) -> None:
    if not LOWER_HU < upper_hu <= HIGHEST_UPPER_HU:
        remedy = f"choose one above {LOWER_HU:g} and up to {HIGHEST_UPPER_HU:g}, such as {UPPER_HU:g}"
        raise InputError(f"upper level {upper_hu:g} HU", "fat does not end there", remedy)


def fat_in(sac: Image, image: Image, upper_hu: float = UPPER_HU, cut: bool = False) -> Fat:
    """`sac` is a mask on a part of the image's grid. Both levels count as fat. `cut` says that it leaves the view."""
    check_level(upper_hu)
    voxels = image.array[image.grid.box_around(sac.grid.corners)]
    mask = sac.array & (voxels >= LOWER_HU) & (voxels <= upper_hu)
    values, voxel_ml = voxels[mask], image.grid.voxel_mm3 / 1000
    numbers = {
        "fat_volume_ml": round(len(values) * voxel_ml, 3),
        "fat_mean_hu": round(float(values.mean(dtype=np.float64)), 2) if len(values) else None,
        "sac_volume_ml": round(int(np.count_nonzero(sac.array)) * voxel_ml, 3),
        "fat_range_hu": [LOWER_HU, float(upper_hu)],
        "truncated": cut or is_cut(sac, image),
    }
    return Fat(Image(mask, sac.grid), numbers, [*([CUT] if numbers["truncated"] else []), *doubts(sac, image, numbers)])
