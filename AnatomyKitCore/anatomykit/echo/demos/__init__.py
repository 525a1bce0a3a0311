"""The demos, on a simulated beating heart."""

from pathlib import Path

from anatomykit.echo.result import CineResult
from anatomykit.image.cine import Cine
from anatomykit.results.folder import write_analysis


def write_with_cine(result: CineResult, cine: Cine, output: Path) -> None:
    extras = {"cine.nii.gz": cine.image}
    write_analysis(output, result.APPLICATION, result.summary, result.segmentation, result.report(), extras=extras)
