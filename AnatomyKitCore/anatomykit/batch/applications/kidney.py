"""DMSA scans."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from anatomykit import kidney
from anatomykit.batch.applications.base import DICOM, Application, Settings, Summary, doubt_of
from anatomykit.batch.settings import Setting, choice, number
from anatomykit.image import Image, Segmentation
from anatomykit.image.picture import PICTURE_SUFFIXES
from anatomykit.image.planar import VIEWS
from anatomykit.kidney.summary import summary_lines

if TYPE_CHECKING:
    from PIL.Image import Image as Picture


class Kidney(Application):
    name = model_kind = package = "kidney"
    modality, suffixes, saving_confirms = "NM", PICTURE_SUFFIXES, True
    settings: ClassVar[Mapping[str, Setting]] = DICOM | {
        "view": Setting(choice(VIEWS)),
        "pixel_size": Setting(number(0.05, 10)),
        "threshold": Setting(number(0, 1)),
        "classifier": Setting(choice(kidney.CLASSIFIERS)),
    }

    def load(self, model: str | None) -> kidney.KidneyModel:
        return kidney.load_model(model)

    def read(self, files: Sequence[str], settings: Settings) -> kidney.Scan:
        return kidney.read_scan(files, settings.get("view"), settings.get("pixel_size"))

    def image(self, scan: kidney.Scan) -> Image:
        return scan.frame.image

    def analyse(self, scan: kidney.Scan, model: Any, settings: Settings, device: str | None) -> kidney.KidneyResult:
        threshold, classifier = settings.get("threshold"), settings.get("classifier")
        return kidney.analyze(scan, model=model, threshold=threshold, classifier=classifier)

    def correct(
        self, scan: kidney.Scan, labels: Segmentation, before: Summary, settings: Settings, analyse: Callable[[], Any]
    ) -> kidney.KidneyResult:
        """A defect that the reviewer has left is confirmed."""
        evidence, choices = analyse().evidence, (settings.get("threshold"), settings.get("classifier"))
        left = [each.pixel for each in kidney.solve(evidence, kidney.Review(labels), *choices).regions if each.marked]
        return kidney.solve(evidence, kidney.Review(labels, left), *choices)

    def thumbnail(self, scan: kidney.Scan, result: kidney.KidneyResult) -> Picture:
        from anatomykit.batch.thumbnails import outlined
        from anatomykit.kidney import contour, pictures
        from anatomykit.kidney.marks import STRUCTURES

        rings = [(each.ring, STRUCTURES[side].color) for side, each in result.kidneys.items()]
        points = np.vstack([ring for ring, _ in rings] or [np.array([(0, 0), scan.pixels.shape])])
        box = pictures.square_around(points, scan.pixels.shape, 0.12 * np.ptp(points, axis=0).max())
        corner = np.array([side.start for side in box])
        pixels = pictures.without_text(scan, result.marks.any_kidney)[box]
        rings += [(line + corner, STRUCTURES["defect"].color) for line in contour.borders(result.marks.defects[box])]
        grey = 255 * np.clip(
            pixels / max(pixels[result.marks.any_kidney[box]].max(initial=0) or pixels.max(), 1e-9), 0, 1
        )
        return outlined(grey, [((ring - corner)[:, ::-1], color) for ring, color in rings])

    def doubt(self, result: kidney.KidneyResult) -> float:
        """A region of probability one half leaves no confidence."""
        confidence = min((abs(2 * each.probability - 1) for each in result.regions), default=1.0)
        return doubt_of(confidence, result.summary["warnings"])

    def columns(self, summary: Summary) -> dict[str, Any]:
        lengths = {each["side"]: each["length_mm"] for each in summary["kidneys"]}
        definite = [each["side"] for each in summary["lesions"] if each["status"] != "equivocal"]
        columns = {"abnormal": summary["abnormal"]}
        for side, percent in summary["split_function_percent"].items():
            columns[f"{side}_function_percent"] = percent
            columns[f"{side}_length_mm"] = lengths.get(side)
            columns[f"{side}_lesions"] = definite.count(side) if side in lengths else None
        return columns | {
            "equivocal_lesions": len(summary["lesions"]) - len(definite),
            "split_function_method": summary["split_function_method"],
            "abnormal_reasons": " ".join(summary["abnormal_reasons"]),
        }

    def gist(self, summary: Summary) -> list[str]:
        return [line.strip() for line in summary_lines(summary) if not line.startswith(("Length", "The model"))]
