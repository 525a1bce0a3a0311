"""What the applications on CT and MR volumes share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from anatomykit.batch.applications.base import Application, Settings
from anatomykit.image import Image, Segmentation, Structure, read_image

if TYPE_CHECKING:
    from PIL.Image import Image as Picture


class Corrected(NamedTuple):
    segmentation: Segmentation
    summary: dict[str, Any]


class OnVolumes(Application):
    modality = "CT"

    def read(self, files: Sequence[str], settings: Settings) -> Image:
        return read_image(files[0])

    def image(self, scan: Image) -> Image:
        return scan

    def window(self, scan: Image) -> tuple[float, float]:
        from anatomykit.image.intensity import Window

        return Window.of(scan).display_range

    def planes(self, scan: Image, labels: Segmentation, structure: Structure | None) -> Picture:
        from anatomykit.batch.thumbnails import side_by_side
        from anatomykit.results.overlay import three_planes

        if not (structure and structure.label in labels.places):
            return side_by_side([])
        return side_by_side(list(three_planes(scan, self.window(scan), labels, structure).values()))

    def corrected_report(self, scan: Image, result: Corrected) -> str:
        """The application's own tells how the model decided, which says nothing of a reviewer's labels."""
        from anatomykit.results.overlay import three_planes
        from anatomykit.results.report import picture_uri, render

        labels, window = result.segmentation, self.window(scan)
        rows = [
            (each, labels.volume_ml(each.label), map(picture_uri, three_planes(scan, window, labels, each).values()))
            for each in labels.structures
            if each.label in labels.places
        ]
        return render("anatomykit.batch", "corrected.html", rows=rows, warnings=result.summary["warnings"])
