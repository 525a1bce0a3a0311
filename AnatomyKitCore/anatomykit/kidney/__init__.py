"""Uptake defects and split function from a child's DMSA scan (Landgren et al. 2011). Names load on first use."""

from typing import TYPE_CHECKING

from anatomykit.lazy import lazy_names

if TYPE_CHECKING:
    from anatomykit.kidney.analysis import KidneyResult, Review, analyze, solve
    from anatomykit.kidney.cases import save_case
    from anatomykit.kidney.evidence import Evidence, analyse
    from anatomykit.kidney.model import KidneyModel, load_model
    from anatomykit.kidney.scan import Scan, read_scan
    from anatomykit.kidney.training import train, train_on_simulations

CLASSIFIERS = ("linear", "quadratic", "network")

__all__ = [
    "CLASSIFIERS",
    "Evidence",
    "KidneyModel",
    "KidneyResult",
    "Review",
    "Scan",
    "analyse",
    "analyze",
    "load_model",
    "read_scan",
    "save_case",
    "solve",
    "train",
    "train_on_simulations",
]

_NAMES_BY_MODULE = {
    "analysis": ("KidneyResult", "Review", "analyze", "solve"),
    "cases": ("save_case",),
    "evidence": ("Evidence", "analyse"),
    "model": ("KidneyModel", "load_model"),
    "scan": ("Scan", "read_scan"),
    "training": ("train", "train_on_simulations"),
}
__getattr__ = lazy_names(__name__, _NAMES_BY_MODULE)
