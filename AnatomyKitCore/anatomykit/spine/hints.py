"""What the user has said about a spine, and its effect on the detections."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anatomykit.errors import InputError
from anatomykit.spine.levels import level_named

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Hints:
    """Points are LPS millimetres.

    A pin names the vertebra at a point. An added point is the exact centre of a vertebra, and a removed one is none.
    """

    pins: Sequence[tuple[str, Point]] = ()
    added: Sequence[Point] = ()
    removed: Sequence[Point] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "pins", tuple((checked_level(name), _point(point)) for name, point in self.pins))
        for field in ("added", "removed"):
            object.__setattr__(self, field, tuple(map(_point, getattr(self, field))))


def checked_level(text: str) -> str:
    if not (name := level_named(text)):
        raise InputError(f"'{text}'", "this is no vertebra's name", "use C1 to C7, T1 to T13, L1 to L6 or S1")
    return name


def _point(values: Sequence[float]) -> Point:
    if np.shape(values) != (3,) or not np.isfinite(values).all():
        raise InputError(values, "this is no point", "give three numbers, in LPS millimetres")
    return float(values[0]), float(values[1]), float(values[2])
