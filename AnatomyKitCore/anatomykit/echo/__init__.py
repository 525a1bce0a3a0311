"""Ejection fraction and septum shape from apical ultrasound cines. Names load on first use."""

from typing import TYPE_CHECKING

from anatomykit.lazy import lazy_names

if TYPE_CHECKING:
    from anatomykit.echo.analysis import analyse
    from anatomykit.echo.anchors import Constraints
    from anatomykit.echo.learned.training import train
    from anatomykit.echo.lv import LVResult, biplane, segment_lv, solve_lv
    from anatomykit.echo.ramp import measure_ramp
    from anatomykit.echo.septum import SeptumResult, measure_septum, solve_septum

LV_METHODS = {
    "network": "the snake, on the network's probabilities",
    "statistics": "the snake, on each frame's grey values",
    "no-snake": "the network's own outline",
}
SEPTUM_METHODS = {
    "guided": "the picture's edges, and the network's wall where those are faint",
    "edges": "the picture's edges alone",
}
TRAINING_STEPS = 5200

__all__ = [
    "LV_METHODS",
    "SEPTUM_METHODS",
    "Constraints",
    "LVResult",
    "SeptumResult",
    "analyse",
    "biplane",
    "measure_ramp",
    "measure_septum",
    "segment_lv",
    "solve_lv",
    "solve_septum",
    "train",
]

_NAMES_BY_MODULE = {
    "analysis": ("analyse",),
    "anchors": ("Constraints",),
    "learned.training": ("train",),
    "lv": ("LVResult", "biplane", "segment_lv", "solve_lv"),
    "ramp": ("measure_ramp",),
    "septum": ("SeptumResult", "measure_septum", "solve_septum"),
}
__getattr__ = lazy_names(__name__, _NAMES_BY_MODULE)
