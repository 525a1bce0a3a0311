"""Multi-atlas segmentation. Names load on first use, so that importing this package does not import torch."""

from typing import TYPE_CHECKING

from anatomykit.atlas.settings import CHOICES, DEFAULT_STEPS, FINISHES, FUSIONS, REFINEMENTS, REGISTRATIONS, Settings
from anatomykit.lazy import lazy_names

if TYPE_CHECKING:
    from anatomykit.atlas.building import add, build, remove, train
    from anatomykit.atlas.catalogue import describe, verdict
    from anatomykit.atlas.edits import Edits
    from anatomykit.atlas.evaluation import evaluate
    from anatomykit.atlas.evidence import Evidence
    from anatomykit.atlas.model import AtlasModel, load_model
    from anatomykit.atlas.scans import LabelledScan
    from anatomykit.atlas.segmenting import AtlasResult, analyse, segment, solve

__all__ = [
    "CHOICES",
    "DEFAULT_STEPS",
    "FINISHES",
    "FUSIONS",
    "REFINEMENTS",
    "REGISTRATIONS",
    "AtlasModel",
    "AtlasResult",
    "Edits",
    "Evidence",
    "LabelledScan",
    "Settings",
    "add",
    "analyse",
    "build",
    "describe",
    "evaluate",
    "load_model",
    "remove",
    "segment",
    "solve",
    "train",
    "verdict",
]

_NAMES_BY_MODULE = {
    "building": ("add", "build", "remove", "train"),
    "catalogue": ("describe", "verdict"),
    "edits": ("Edits",),
    "evaluation": ("evaluate",),
    "evidence": ("Evidence",),
    "model": ("AtlasModel", "load_model"),
    "scans": ("LabelledScan",),
    "segmenting": ("AtlasResult", "analyse", "segment", "solve"),
}
__getattr__ = lazy_names(__name__, _NAMES_BY_MODULE)
