"""From evidence and a review to a result, and the whole analysis in one call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from anatomykit.errors import InputError
from anatomykit.image import Image, Segmentation, SegmentationSource, as_segmentation
from anatomykit.image.files import PathLike
from anatomykit.kidney.evidence import Evidence, Kidney, analyse
from anatomykit.kidney.finding import Layout
from anatomykit.kidney.findings import assess
from anatomykit.kidney.lesions import Lesion, Pixel, classified, marked_in, reviewed
from anatomykit.kidney.marks import Marks, unknown_segments
from anatomykit.kidney.model import KidneyModel, load_model
from anatomykit.kidney.scan import Scan, ScanSource, read_scan
from anatomykit.results import folder

HORSESHOE = "The kidneys appear joined at their lower poles, as a horseshoe kidney."
NOT_COUNTED = "Segments without left, right, defect, lesion or scar in their names were not counted."
NOT_MEASURED = "A horseshoe kidney is not outlined or measured. To measure its limbs, draw each as a kidney."


@dataclass(frozen=True)
class Review:
    """The segmentation as a reviewer left it, and a pixel of the scan in each lesion that was accepted as it stood."""

    segmentation: Segmentation
    confirmed: Sequence[Pixel] = ()


@dataclass(frozen=True, eq=False)
class KidneyResult:
    """`regions` are the lesions and then the other candidates; `summary` is the content of `result.json`."""

    evidence: Evidence
    kidneys: dict[str, Kidney]
    regions: list[Lesion]
    marks: Marks
    summary: dict[str, Any]

    @cached_property
    def segmentation(self) -> Segmentation:
        return self.marks.segmentation(self.evidence.scan)

    @cached_property
    def z(self) -> np.ndarray:
        """The z-score of each pixel of the scan, and 0 outside the kidneys."""
        maps = (kidney.in_scan(kidney.deviation.plain_z) for kidney in self.kidneys.values())
        return sum(maps, np.zeros(self.marks.defects.shape)).astype(np.float32)

    @property
    def z_image(self) -> Image:
        return self.evidence.scan.to_input(self.z)

    def report(self) -> str:
        from anatomykit.kidney.report import scan_report

        return scan_report(self)

    def write(self, output: PathLike, dicom: bool = False) -> None:
        image = self.evidence.scan.frame.image if dicom else None
        folder.write_analysis(output, "kidney", self.summary, self.segmentation, self.report(), image)


def analyze(
    image: Scan | ScanSource,
    output: PathLike | None = None,
    *,
    view: str | None = None,
    pixel_size: float | None = None,
    model: KidneyModel | PathLike | None = None,
    threshold: float | None = None,
    classifier: str | None = None,
    labels: SegmentationSource | None = None,
    dicom: bool = False,
) -> KidneyResult:
    """Analyse a DMSA scan, and write the result to `output` if one is given.

    `labels` are outlines and defects to measure in place of the model's, such as a corrected result.
    `dicom` also writes a DICOM segmentation.
    """
    scan, model = read_scan(image, view, pixel_size), load_model(model)
    if output is not None:
        folder.check_destination(output, scan.frame.image if dicom else None)
    try:
        evidence = analyse(scan, model)
    except InputError:
        if labels is None:
            raise
        evidence = analyse(scan, model, Layout({}))
    review = None if labels is None else Review(as_segmentation(labels, scan=scan.frame.image))
    result = solve(evidence, review, threshold, classifier)
    if output is not None:
        result.write(output, dicom)
    return result


def solve(
    evidence: Evidence, review: Review | None = None, threshold: float | None = None, classifier: str | None = None
) -> KidneyResult:
    """Decide and measure. With a `threshold`, every region of at least that probability is a defect."""
    scan, model, kidneys = evidence.scan, evidence.model, evidence.kidneys
    chosen = model.classifier(classifier)
    if threshold is not None:
        if not 0 <= threshold <= 1:
            raise InputError(scan.source, f"the threshold {threshold:g} is not a probability", "give one from 0 to 1")
        chosen = replace(chosen, point=replace(chosen.point, threshold=threshold, certain=threshold))
    regions = classified(kidneys, chosen)
    defects = marked_in(regions, scan.pixels.shape)
    marks, edited = Marks({side: kidney.mask for side, kidney in kidneys.items()}, defects), False
    if review:
        marks = Marks.read(review.segmentation, scan)
        if not marks.kidneys and not evidence.layout.horseshoe:
            raise InputError(review.segmentation.source, "no kidney is marked", "draw a Left kidney or a Right kidney")
        kidneys = evidence.with_outlines(marks.kidneys)
        regions = reviewed(kidneys, chosen, regions, marks.defects, review.confirmed)
        edited = kidneys is not evidence.kidneys or any(each.status in ("confirmed", "rejected") for each in regions)
    findings = assess(scan, kidneys, regions)
    doubts = evidence.layout.doubts if kidneys.keys() == evidence.kidneys.keys() else ()
    if evidence.layout.horseshoe:
        findings.reasons.insert(0, HORSESHOE)
        doubts = () if kidneys else (NOT_MEASURED,)
    if review and unknown_segments(review.segmentation):
        doubts = (*doubts, NOT_COUNTED)
    rows = [each.summary(scan.pixel_mm) | {"centre_index": _input_index(scan, each.pixel)} for each in regions]
    summary = {
        "abnormal": bool(findings.reasons),
        "abnormal_reasons": findings.reasons,
        "split_function_percent": findings.split,
        "split_function_method": findings.split_method,
        "split_function_approximate": not scan.counts,
        "horseshoe": evidence.layout.horseshoe is not None,
        "kidneys": findings.kidneys,
        "lesions": [row for row, each in zip(rows, regions) if each.marked],
        "other_candidates": [row for row, each in zip(rows, regions) if not each.marked],
        "edited": edited,
        "warnings": [*scan.notes, *doubts, *findings.warnings],
        "model": {key: model.card.get(key) for key in ("simulated", "training_data")},
        "settings": {
            "view": scan.view,
            "pixel_size_mm": None if scan.pixel_mm is None else scan.pixel_mm.round(4).tolist(),
            "classifier": classifier or model.best,
            "threshold": chosen.point.threshold,
            "abnormal_threshold": chosen.point.certain,
        },
    }
    return KidneyResult(evidence, kidneys, regions, marks, summary)


def _input_index(scan: Scan, pixel: Pixel) -> list[int]:
    """As (i, j, k) on the input's grid."""
    return scan.frame.image.grid.to_index(scan.grid.to_world([0, *pixel])).round().astype(int)[::-1].tolist()
