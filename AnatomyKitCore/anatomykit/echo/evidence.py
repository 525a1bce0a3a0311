"""What the slow step finds in a cine. It holds no full frame, and using it needs no torch."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy

from anatomykit.echo.window import Window
from anatomykit.image.grid import Grid

SURE_OF_SIDE = 0.75
SMOOTHING_SECONDS = 0.16
USUAL_FRAME_SECONDS = 1 / 30


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays have frames first, and cover the window. Points are (x, y) in its pixels."""

    source: str
    grid: Grid
    frame_shape: tuple[int, ...]
    times: np.ndarray | None
    window: Window
    millimetres: float | None  # per window pixel
    anchor_unit: np.ndarray  # a frame's pixel in the units of an anchors file
    sector: np.ndarray  # one mask for all frames
    pictures: np.ndarray
    cavity: np.ndarray  # probabilities from 0 to 255, at half the pictures' resolution
    wall: np.ndarray
    atrium: np.ndarray
    hinges: np.ndarray  # the mitral valve's septal and lateral ends
    four_chamber: float  # the probability, against a two-chamber view
    side_certainty: float  # that the septum is on the window's left
    warnings: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.pictures)

    @property
    def view(self) -> str:
        """A two-chamber view can pass for a mirrored four-chamber one, so a doubtful side leaves the view open."""
        if self.four_chamber < 0.5:
            return "two-chamber"
        return "four-chamber" if self.side_certainty >= SURE_OF_SIDE else "four- or two-chamber"

    def only(self, frame: int) -> Evidence:
        names = ("pictures", "cavity", "wall", "atrium", "hinges")
        return replace(self, times=None, **{name: getattr(self, name)[frame : frame + 1] for name in names})

    def in_mm(self, length: float, power: int = 1) -> float | None:
        return None if self.millimetres is None else float(length * self.millimetres**power)

    def smooth_in_time(self, values: np.ndarray) -> np.ndarray:
        """By local parabolas, which keep the height of end-diastole and end-systole. Stills are left alone."""
        if len(self) < 7:
            return values
        step = USUAL_FRAME_SECONDS if self.times is None else float(np.median(np.diff(self.times)))
        half = min(round(SMOOTHING_SECONDS / step / 2), (len(self) - 1) // 2)
        return scipy.signal.savgol_filter(values, 2 * half + 1, 2, axis=0) if half > 1 else values
