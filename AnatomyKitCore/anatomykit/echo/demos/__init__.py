"""The demos, on a simulated beating heart."""

from pathlib import Path

from anatomykit.echo.result import CineResult
from anatomykit.image import Image, write_image, write_segmentation
from anatomykit.image.cine import Cine
from anatomykit.results import folder


def write_with_cine(result: CineResult, cine: Cine, output: Path) -> None:
    with folder.staged(output, result.APPLICATION, result.summary) as stage:
        for name in (folder.LABELS, folder.SEGMENTATION):
            write_segmentation(result.segmentation, stage / name)
        (stage / folder.REPORT).write_text(result.report(), encoding="utf-8")
        write_image(Image(cine.frames, cine.grid), stage / "cine.nii.gz")
