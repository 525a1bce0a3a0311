"""Naming and outlining the vertebrae in a CT (after Landgren, Enqvist, Svärm and Kahl). Names load on first use."""

from typing import TYPE_CHECKING

from anatomykit.lazy import lazy_names

if TYPE_CHECKING:
    from anatomykit.spine.analysis import SpineResult, identify, solve
    from anatomykit.spine.evidence import Evidence, analyse
    from anatomykit.spine.hints import Hints
    from anatomykit.spine.model import SpineModel, load_model
    from anatomykit.spine.training.run import train

TRAINING_STEPS = 6000

__all__ = ["Evidence", "Hints", "SpineModel", "SpineResult", "analyse", "identify", "load_model", "solve", "train"]

_NAMES_BY_MODULE = {
    "analysis": ("SpineResult", "identify", "solve"),
    "evidence": ("Evidence", "analyse"),
    "hints": ("Hints",),
    "model": ("SpineModel", "load_model"),
    "training.run": ("train",),
}
__getattr__ = lazy_names(__name__, _NAMES_BY_MODULE)
