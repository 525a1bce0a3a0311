"""Vertebrae."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from anatomykit import spine
from anatomykit.batch.applications.base import Settings, Summary, doubt_of
from anatomykit.batch.applications.volumes import Corrected, OnVolumes
from anatomykit.batch.labels import renumbered
from anatomykit.errors import InputError
from anatomykit.image import Image, Segmentation
from anatomykit.spine.levels import LABELS, NAMES, SACRUM, level_named, structure_of
from anatomykit.spine.summary import summary_lines

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

BONE_HU = (-250.0, 850.0)
REVIEWED = "reviewed"


class Spine(OnVolumes):
    name = model_kind = package = "spine"
    redraws = True

    def load(self, model: str | None) -> spine.SpineModel:
        return spine.load_model(model)

    def analyse(self, scan: Image, model: Any, settings: Settings, device: str | None) -> spine.SpineResult:
        return spine.identify(scan, model=model, device=device)

    def correct(
        self, scan: Image, labels: Segmentation, before: Summary, settings: Settings, analyse: Callable[[], Any]
    ) -> Corrected:
        """Each segment is the vertebra that its name says."""
        levels = {s.label: level_named(s.name) for s in labels.structures if s.label in labels.places}
        names = [name for name in NAMES if name in levels.values()]
        if len(names) < len(levels) or not names:
            cause = "not every segment is named as a level of its own"
            raise InputError(labels.source, cause, "name them like T12, or Sacrum, and delete the others")
        values = {label: LABELS[str(name)] for label, name in levels.items()}
        labels = renumbered(labels, list(map(structure_of, names)), values)
        earlier = [*before["vertebrae"], *filter(None, [before["sacrum"]])]
        rows = {name: row for name in names if (row := _row(labels, name, earlier))}
        partly = [name for name in names if name not in rows]
        sacrum = rows.pop(SACRUM, None)
        decided: Summary = {"anchor": None, "anchors": [], "needs_review": False, "runner_up": None, "warnings": []}
        found = {"vertebrae": list(rows.values()), "sacrum": sacrum, "partly_in_view": partly}
        return Corrected(labels, {**before, **decided, **found, REVIEWED: True})

    def report(self, scan: Image, result: Any) -> str:
        return self.corrected_report(scan, result) if isinstance(result, Corrected) else result.report()

    def window(self, scan: Image) -> tuple[float, float]:
        return BONE_HU

    def thumbnail(self, scan: Image, result: Any) -> Picture:
        from anatomykit.spine.report import straightened

        if isinstance(result, Corrected):
            structures = result.segmentation.structures
            return self.planes(scan, result.segmentation, structures[len(structures) // 2])
        picture = straightened(result)
        picture.thumbnail((336, 336))
        return picture

    def doubt(self, result: Any) -> float:
        confidence = min((row["confidence"] for row in result.summary["vertebrae"]), default=0.0)
        return doubt_of(confidence, result.summary["warnings"])

    def columns(self, summary: Summary) -> dict[str, Any]:
        rows = summary["vertebrae"]
        columns = {
            "vertebrae": len(rows),
            "highest": rows[0]["name"] if rows else None,
            "lowest": rows[-1]["name"] if rows else None,
            "needs_review": summary["needs_review"],
        }
        for row in rows:
            numbers = dict(zip(("l_mm", "p_mm", "s_mm"), row["position_lps_mm"]))
            numbers |= {key: row[key] for key in ("volume_ml", "truncated", "confidence")}
            columns |= {f"{row['name']} {key}": value for key, value in numbers.items()}
        return columns

    def in_order(self, titles: list[str]) -> list[str]:
        return sorted(titles, key=lambda title: NAMES.index(title.split()[0]) if " " in title else -1)

    def gist(self, summary: Summary) -> list[str]:
        if summary.get(REVIEWED):
            return [", ".join(row["name"] for row in summary["vertebrae"])]
        return summary_lines(summary)


def _row(labels: Segmentation, name: str, earlier: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Its centre is the model's, if one lies in it, or else its deepest point. None if that is out of view."""
    from scipy import ndimage

    box = labels.places[LABELS[name]][1]
    mask, grid = labels.mask(LABELS[name], box), labels.grid.crop(box)
    cut = any(side.start == 0 or side.stop == size for side, size in zip(box, labels.grid.shape))
    points = [row["position_lps_mm"] for row in earlier if grid.contains(row["position_lps_mm"])]
    centres = [p for p in points if mask[*grid.to_index(p).round().astype(int).clip(0, np.array(mask.shape) - 1)]]
    if not centres and cut:
        return None
    if len(centres) != 1:
        depth = ndimage.distance_transform_edt(np.pad(mask, 1), grid.spacing)
        centres = [grid.to_world(np.argwhere(depth > 0.9 * depth.max()).mean(0) - 1).round(2).tolist()]
    unknown = dict.fromkeys(("confidence", "runner_up", "rib_joints"))
    measures = {"position_lps_mm": centres[0], "volume_ml": round(labels.volume_ml(LABELS[name]), 1), "truncated": cut}
    return {"name": name, "label": LABELS[name], **measures, **unknown, "origin": REVIEWED}
