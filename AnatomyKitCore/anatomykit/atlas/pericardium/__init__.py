"""The pericardium and the epicardial fat in it. Names load on first use, so that importing this needs no torch."""

from typing import TYPE_CHECKING

from anatomykit.atlas.pericardium.settings import LOWER_HU, METHODS, UPPER_HU
from anatomykit.lazy import lazy_names

if TYPE_CHECKING:
    from anatomykit.atlas.pericardium.finding import Evidence, analyse
    from anatomykit.atlas.pericardium.measuring import PericardiumResult, measure, solve
    from anatomykit.atlas.pericardium.sac import FAT, SAC

__all__ = [
    "FAT",
    "LOWER_HU",
    "METHODS",
    "SAC",
    "UPPER_HU",
    "Evidence",
    "PericardiumResult",
    "analyse",
    "measure",
    "solve",
]
__getattr__ = lazy_names(
    __name__,
    {"finding": ("Evidence", "analyse"), "measuring": ("PericardiumResult", "measure", "solve"), "sac": ("FAT", "SAC")},
)
