"""Multi-atlas segmentation, and the pericardium."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar

from anatomykit import atlas
from anatomykit.atlas import pericardium
from anatomykit.atlas.pericardium.settings import HIGHEST_UPPER_HU
from anatomykit.atlas.settings import CHOICES, DEFAULTS
from anatomykit.batch.applications.base import DICOM, Settings, Summary, doubt_of
from anatomykit.batch.applications.volumes import Corrected, OnVolumes
from anatomykit.batch.settings import Setting, choice, names, number
from anatomykit.image import Image, Segmentation

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

NAMED_IN_GIST = 3


class Atlas(OnVolumes):
    name = model_kind = "atlas"
    settings: ClassVar[Mapping[str, Setting]] = DICOM | {
        **{kind: Setting(choice(known), getattr(DEFAULTS, kind)) for kind, known in CHOICES.items()},
        "atlas_count": Setting(number(1, 10_000, int)),
    }

    def load(self, model: str | None) -> atlas.AtlasModel:
        return atlas.load_model(str(model))

    def analyse(self, scan: Image, model: Any, settings: Settings, device: str | None) -> atlas.AtlasResult:
        chosen = {each.name: settings[each.name] for each in fields(atlas.Settings) if each.name in settings}
        return atlas.segment(scan, model, None, atlas.Settings(**chosen), device=device)

    def correct(
        self, scan: Image, labels: Segmentation, before: Summary, settings: Settings, analyse: Callable[[], Any]
    ) -> Corrected:
        """It needs no model. A structure whose volume has changed is the reviewer's, and has no confidence."""
        earlier, rows = {row["label"]: row for row in before["structures"]}, []
        for structure in labels.structures:
            row = earlier.get(structure.label, {"label": structure.label, "volume_ml": None, "truncated": False})
            row = {**row, "name": structure.name, "confidence": row.get("confidence"), "needs_review": False}
            if (volume := round(labels.volume_ml(structure.label), 4)) != (row["volume_ml"] or 0):
                row |= {"volume_ml": volume, "confidence": None}
            rows.append(row)
        return Corrected(labels, {**before, "structures": rows, "warnings": []})

    def files(self, scan: Image, result: Any) -> tuple[str, Mapping[str, Image]]:
        from anatomykit.atlas.doubt import FILE
        from anatomykit.atlas.report import segmentation_report

        if isinstance(result, Corrected):
            return self.corrected_report(scan, result), {}
        extras = result.extras()
        return segmentation_report(scan, result.segmentation, result.summary, extras[FILE]), extras

    def thumbnail(self, scan: Image, result: Any) -> Picture:
        worst = next((row["label"] for row in _by_confidence(result.summary) if row["volume_ml"]), None)
        structures = result.segmentation.structures
        return self.planes(scan, result.segmentation, next((each for each in structures if each.label == worst), None))

    def doubt(self, result: Any) -> float:
        """Half from the worst structure and half from all, so that a small, hard one does not decide alone."""
        values = [row["confidence"] for row in result.summary["structures"] if row["confidence"] is not None]
        return 1 - (min(values) + sum(values) / len(values)) / 2 if values else 1.0

    def columns(self, summary: Summary) -> dict[str, Any]:
        rows = summary["structures"]
        called = [row["name"] for row in rows]
        titles = [name if called.count(name) == 1 else f"{name} ({row['label']})" for name, row in zip(called, rows)]
        return {
            **{f"{title} {key}": row[key] for key in ("volume_ml", "confidence") for title, row in zip(titles, rows)},
            **{key: "; ".join(row["name"] for row in rows if row.get(key)) for key in ("truncated", "needs_review")},
        }

    def in_order(self, titles: list[str]) -> list[str]:
        return sorted(titles, key=lambda title: (not title.endswith(" volume_ml"), not title.endswith(" confidence")))

    def gist(self, summary: Summary) -> list[str]:
        return [
            f"{row['name']}: {row['volume_ml']:.4g} ml"
            + (", corrected" if row["confidence"] is None else f", confidence {row['confidence']:.2f}")
            for row in _by_confidence(summary)[:NAMED_IN_GIST]
        ]


def _by_confidence(summary: Summary) -> list[dict[str, Any]]:
    in_view = [row for row in summary["structures"] if row["volume_ml"] is not None]
    return sorted(in_view, key=lambda row: row["confidence"] or 0)


class Pericardium(OnVolumes):
    name, model_kind, redraws = "pericardium", "atlas", True
    settings: ClassVar[Mapping[str, Setting]] = DICOM | {
        "upper_hu": Setting(number(pericardium.LOWER_HU, HIGHEST_UPPER_HU), pericardium.UPPER_HU),
        "structures": Setting(names, []),
        "method": Setting(choice(pericardium.METHODS), next(iter(pericardium.METHODS))),
    }

    def load(self, model: str | None) -> atlas.AtlasModel:
        return atlas.load_model(str(model))

    def analyse(self, scan: Image, model: Any, settings: Settings, device: str | None) -> Any:
        return pericardium.measure(scan, model, **settings, device=device)

    def correct(
        self, scan: Image, labels: Segmentation, before: Summary, settings: Settings, analyse: Callable[[], Any]
    ) -> Any:
        """The fat is found again in the edited sac. Only in a plain label map does it count as part of the sac."""
        if len(labels.layers) > 1:
            labels = replace(labels, structures=tuple(s for s in labels.structures if s.label != pericardium.FAT.label))
        return pericardium.measure(scan, sac=labels, upper_hu=before["fat_range_hu"][1])

    def report(self, scan: Image, result: Any) -> str:
        from anatomykit.atlas.pericardium.report import fat_report

        return fat_report(scan, result.segmentation, result.summary)

    def window(self, scan: Image) -> tuple[float, float]:
        from anatomykit.atlas.pericardium.report import DISPLAY_HU

        return DISPLAY_HU

    def thumbnail(self, scan: Image, result: Any) -> Picture:
        return self.planes(scan, result.segmentation, pericardium.SAC)

    def doubt(self, result: Any) -> float:
        fits = [each["fit"] for each in result.summary["atlases"]]
        return doubt_of(min(max(0, *fits), 1) if fits else 1, result.summary["warnings"])

    def columns(self, summary: Summary) -> dict[str, Any]:
        keys = ("fat_volume_ml", "fat_mean_hu", "sac_volume_ml", "truncated")
        return {key: summary[key] for key in keys} | {"upper_hu": summary["fat_range_hu"][1]}

    def gist(self, summary: Summary) -> list[str]:
        from anatomykit.atlas.pericardium.report import summary_lines

        return summary_lines(dict(summary))
