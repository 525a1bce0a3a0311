"""The pericardium and the epicardial fat in it. Names load on first use, so that importing this needs no torch."""

from typing import TYPE_CHECKING

from anatomykit.atlas.pericardium.fat import LOWER_HU, UPPER_HU
from anatomykit.atlas.pericardium.sac import FAT, SAC
from anatomykit.lazy import lazy_names

if TYPE_CHECKING:
    from anatomykit.atlas.pericardium.finding import Evidence, analyse
    from anatomykit.atlas.pericardium.measuring import PericardiumResult, measure, solve

METHODS = {
    "network": "Fused distances, then a small network along the normals and a graph cut, repeated",
    "forest": "Fused distances, then a random forest in their local frame and a graph cut",
    "distances": "The atlases' fused signed distances alone",
}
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
    __name__, {"finding": ("Evidence", "analyse"), "measuring": ("PericardiumResult", "measure", "solve")}
)
