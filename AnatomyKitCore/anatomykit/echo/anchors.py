"""What the user has said about a cine: anchors on some frames, and frames drawn by hand."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from anatomykit.echo.evidence import Evidence
from anatomykit.echo.window import SIZE
from anatomykit.errors import InputError, blaming
from anatomykit.image.files import PathLike

AnchorSource = Mapping[str, Sequence[float]] | PathLike

LEAST_GAP = 12  # window pixels, about 6 mm


@dataclass(frozen=True)
class Constraints:
    """By frame: both anchors as (column, row) in the cine, and masks (rows, columns) that replace the outline."""

    pins: Mapping[int, np.ndarray] = field(default_factory=dict)
    corrections: Mapping[int, np.ndarray] = field(default_factory=dict)

    def pins_in_window(self, evidence: Evidence, axis: int) -> dict[int, np.ndarray]:
        """Checked, and in ascending order along `axis`, so it does not matter which anchor is which."""
        pins = {}
        for frame, pixels in self.pins.items():
            points = evidence.window.from_frame(np.asarray(pixels, float))
            nearest = points.round().astype(int)
            if nearest.min() < 0 or nearest.max() >= SIZE or not _near(evidence.sector)[*nearest.T[::-1]].all():
                unit = "pixels" if (evidence.anchor_unit == 1).all() else "millimetres"
                remedy = f"place both on the ventricle's wall; a file gives them in {unit} from the first pixel"
                raise InputError(evidence.source, "an anchor lies outside the sector or far from the ventricle", remedy)
            if np.ptp(points[:, axis]) < LEAST_GAP:
                remedy = ["place them either side of the mitral valve", "place them at the septum's two ends"][axis]
                raise InputError(evidence.source, "the anchors are too close together", remedy)
            pins[frame] = points[np.argsort(points[:, axis])]
        return pins


def first_frame_pins(source: AnchorSource | None, names: Sequence[str], evidence: Evidence) -> dict[int, np.ndarray]:
    """From Slicer's `.mrk.json`, or from named points in the units of `evidence.anchor_unit`."""
    if source is None:
        return {}
    remedy = f'give two points as Slicer\'s .mrk.json, or as {{"{names[0]}": [x, y], "{names[1]}": [x, y]}}'
    with blaming("the anchors" if isinstance(source, Mapping) else source, "these are not two anchors", remedy):
        content = source if isinstance(source, Mapping) else json.loads(Path(source).read_bytes())
        if "markups" in content:
            points = _markups_in_pixels(content["markups"], evidence)
        else:
            named = {key.strip().lower(): point for key, point in content.items()}
            if missing := [name for name in names if name not in named]:
                raise ValueError(f"{missing[0]} is missing")
            points = np.array([_point(named[name], 2) for name in names]) / evidence.anchor_unit
    return {0: points}


def _point(coordinates: Any, count: int) -> np.ndarray:
    point = np.array(coordinates, float)
    if point.shape != (count,) or not np.isfinite(point).all():
        raise ValueError(f"{coordinates} is not {count} numbers with decimal points")
    return point


def _near(sector: np.ndarray) -> np.ndarray:
    """A wall may run along the sector's edge."""
    return ndimage.maximum_filter(sector, LEAST_GAP + 1)


def _markups_in_pixels(markups: Any, evidence: Evidence) -> np.ndarray:
    points = [
        _point(point["position"], 3) * ([-1, -1, 1] if markup.get("coordinateSystem", "").upper() == "RAS" else 1)
        for markup in markups
        for point in markup["controlPoints"]
        if point.get("positionStatus", "defined") == "defined"
    ]
    if len(points) != 2:
        raise ValueError(f"the number of points is {len(points)}")
    return evidence.grid.to_index(np.array(points))[:, :0:-1]
