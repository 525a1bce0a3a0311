"""What the results of both applications share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from anatomykit.echo.anchors import Constraints
from anatomykit.echo.beats import Beat
from anatomykit.echo.evidence import Evidence
from anatomykit.echo.outlines import filled
from anatomykit.image.files import PathLike
from anatomykit.image.image import Image
from anatomykit.image.segmentation import Segmentation, Structure


@dataclass(frozen=True, eq=False)
class CineResult:
    """Each frame's outline and anchors, in window pixels, and `summary` as in `result.json`."""

    APPLICATION: ClassVar[str]
    STRUCTURE: ClassVar[Structure]
    ANCHORS: ClassVar[tuple[str, str]]

    evidence: Evidence
    constraints: Constraints
    outlines: list[np.ndarray]
    anchors: np.ndarray
    summary: dict[str, Any]

    def mask(self, frame: int) -> np.ndarray:
        """On the cine's own pixels."""
        if frame in self.constraints.corrections:
            return self.constraints.corrections[frame]
        return filled(self.evidence.window.to_frame(self.outlines[frame]), self.evidence.frame_shape)

    @cached_property
    def segmentation(self) -> Segmentation:
        labels = np.zeros((len(self.evidence), *self.evidence.frame_shape), np.uint8)
        for frame, plane in enumerate(labels):
            plane[self.mask(frame)] = self.STRUCTURE.label
        return Segmentation((labels.reshape(self.evidence.grid.shape),), self.evidence.grid, (self.STRUCTURE,))

    def report(self) -> str:
        from anatomykit.echo.report import cine_report

        return cine_report(self)

    def write(self, folder: PathLike, dicom: Image | None = None) -> None:
        from anatomykit.results.folder import write_analysis

        write_analysis(folder, self.APPLICATION, self.summary, self.segmentation, self.report(), dicom)


def frame_entries(
    evidence: Evidence, constraints: Constraints, names: tuple[str, str], anchors: np.ndarray
) -> list[dict[str, Any]]:
    """The start of each entry of `frames`. Anchors are in the units of an anchors file."""
    positions = (evidence.window.to_frame(anchors) * evidence.anchor_unit).round(2).tolist()
    return [
        {
            "frame": frame,
            "time_s": None if evidence.times is None else round(float(evidence.times[frame]), 4),
            "anchors": dict(zip(names, points)),
            "corrected": frame in constraints.corrections,
        }
        for frame, points in enumerate(positions)
    ]


def view_entry(evidence: Evidence) -> dict[str, Any]:
    mirrored, inverted = (evidence.window.step < 0).tolist()
    return {
        "view": evidence.view,
        "mirrored": mirrored,
        "apex_down": inverted,
        "calibrated": evidence.millimetres is not None,
        "anchor_unit": "pixel" if (evidence.anchor_unit == 1).all() else "mm",
    }


def beat_entry(beat: Beat) -> dict[str, Any]:
    return {"end_diastole_frame": beat.end_diastole, "end_systole_frame": beat.end_systole}


def mean_of(entries: list[dict[str, Any]], key: str) -> float | None:
    values = [entry[key] for entry in entries if entry[key] is not None]
    return float(np.mean(values)) if values else None
