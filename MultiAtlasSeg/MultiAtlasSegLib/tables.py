"""The columns of this module's tables."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from anatomykit_slicer.jobs import Steps
from anatomykit_slicer.nodes import Columns
from anatomykit_slicer.segmentations import drawingFromNode, volumesInMl

SCORES = {"dice": "Dice", "mean_surface_distance_mm": "Mean distance (mm)", "hausdorff95_mm": "Hausdorff 95 (mm)"}


def measureVolumes(node: slicer.vtkMRMLSegmentationNode, summary: dict[str, Any], scale: float = 1.0) -> Steps[Columns]:
    """The segments as they are now, edits included."""
    drawing = yield from drawingFromNode(node)
    volumes = yield from volumesInMl(drawing)
    found = {entry["label"]: entry for entry in summary["structures"]}
    columns: dict[str, list[Any]] = {"Structure": [], "Volume (ml)": [], "Confidence": [], "Note": []}
    for segment in drawing.segments:
        entry = found.get(segment.structure.label, {}) if segment.from_result else {}
        outOfView = not volumes[segment.id] and entry.get("volume_ml", 0) is None
        columns["Structure"].append(segment.structure.name)
        columns["Volume (ml)"].append(None if outOfView else _rounded(volumes[segment.id] * scale))
        columns["Confidence"].append(_rounded(entry.get("confidence"), 2))
        notes = {_("review"): entry.get("needs_review"), _("cut off"): entry.get("truncated")}
        columns["Note"].append(_("out of view") if outOfView else ", ".join(filter(notes.get, notes)))
    return columns


def scoreColumns(rows: list[dict[str, Any]], **titles: str) -> Columns:
    """`titles` names the text columns, by their keys in the rows."""
    names = {title: [row[key] for row in rows] for key, title in titles.items()}
    return names | {title: [_rounded(row[key]) for row in rows] for key, title in SCORES.items()}


def _rounded(value: float | None, digits: int = 3) -> float | None:
    return None if value is None else round(value, digits)
