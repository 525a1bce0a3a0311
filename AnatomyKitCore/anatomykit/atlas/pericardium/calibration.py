"""Taking the bias out of the fat volume.

An error inwards always loses fat, while one outwards often gains only lung or liver. So a surface that is right on
average holds too little, and a tenth of a millimetre is some per cent.
"""

from collections.abc import Iterable

import numpy as np

from anatomykit.atlas.pericardium.settings import LOWER_HU, UPPER_HU
from anatomykit.atlas.pericardium.surface import RAYS, Surface
from anatomykit.image.volume import Volume

PROBE_MM, LARGEST_MM = 0.2, 0.5


def unbiased_margin(cases: Iterable[tuple[Volume, Surface, Surface]]) -> float:
    """The median step outwards, in mm, that gives a found sac the true one's fat. A case is (scan, found, true)."""
    steps = []
    for scan, found, true in cases:
        inner, outer, wanted = (_fat(scan, sac) for sac in (found, found.moved(np.full(RAYS, PROBE_MM)), true))
        if outer > inner:
            steps.append(PROBE_MM * (wanted - inner) / (outer - inner))
    return float(np.clip(np.median(steps), -LARGEST_MM, LARGEST_MM)) if steps else 0.0


def _fat(scan: Volume, surface: Surface) -> int:
    sac = surface.mask_on(scan.grid)
    values = scan.data[0].numpy()[scan.grid.box_around(sac.grid.corners)][sac.array]
    return int(np.count_nonzero((values >= LOWER_HU) & (values <= UPPER_HU)))
