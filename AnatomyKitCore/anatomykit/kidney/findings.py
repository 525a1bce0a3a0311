"""The measures of both kidneys, the reasons to call a scan abnormal, and the doubts about them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anatomykit.kidney import contour
from anatomykit.kidney.evidence import Kidney
from anatomykit.kidney.finding import LOW_LYING
from anatomykit.kidney.function import left_percents
from anatomykit.kidney.lesions import Lesion
from anatomykit.kidney.scan import SIDES, Scan

NORMAL_SPLIT = 45  # percent, for the weaker kidney
NORMAL_SPLIT_DISPLAYED = 42  # an unknown grey curve moves the split by a few points
VIEWS_AGREE = 15  # points
SHRUNKEN = 0.8  # of the other kidney, in both length and the square root of area
SHORTEST_NORMAL_MM, LONGEST_MM = 35, 170
FEWEST_PIXELS, NOISIEST = 16, 0.1
PLACES = {"upper": "upper pole", "middle": "middle third", "lower": "lower pole"}


@dataclass
class Findings:
    split: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(SIDES))
    split_method: str | None = None
    kidneys: list[dict[str, Any]] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def assess(scan: Scan, kidneys: dict[str, Kidney], lesions: list[Lesion]) -> Findings:
    findings = Findings()
    if kidneys:
        findings.kidneys = [_measures(scan, side, kidneys) for side in SIDES if side in kidneys]
        findings.reasons += [f"No functioning {side} kidney is seen." for side in SIDES if side not in kidneys]
        for measures in findings.kidneys:
            _judge_kidney(findings, measures, kidneys[measures["side"]])
        _split(findings, scan, kidneys)
    for lesion in lesions:
        place = f"the {PLACES[lesion.region.pole]} of the {lesion.side} kidney"
        if lesion.status in ("probable", "confirmed"):
            findings.reasons.append(f"Uptake defect in {place}.")
        elif lesion.status == "unmarked":
            findings.warnings.append(
                f"With the corrected outline, a region in {place} may be a defect; it is not marked."
            )
    if scan.view == "anterior":
        findings.warnings.append("Only the anterior view was given; defects and function are better read from behind.")
    if scan.pixel_mm is None:
        findings.warnings.append("The pixel size is unknown, so no length is given in millimetres.")
    return findings


def _measures(scan: Scan, side: str, kidneys: dict[str, Kidney]) -> dict[str, Any]:
    ring = kidneys[side].ring
    other = next((kidney.ring for name, kidney in kidneys.items() if name != side), ring)
    length_mm = None if scan.pixel_mm is None else round(contour.length(ring * scan.pixel_mm), 1)
    ratio = max(contour.length(ring) / contour.length(other), contour.size(ring) / contour.size(other))
    drop = (ring.mean(0) - other.mean(0))[0] / max(contour.size(ring), contour.size(other))
    return {
        "side": side,
        "length_mm": length_mm,
        "length_pixels": round(contour.length(ring), 1),
        "small": bool(ratio < SHRUNKEN or (length_mm is not None and length_mm < SHORTEST_NORMAL_MM)),
        "low_lying": bool(drop > LOW_LYING),
        "truncated": bool((ring < -1.5).any() or (ring > np.array(scan.pixels.shape) + 0.5).any()),
    }


def _judge_kidney(findings: Findings, measures: dict[str, Any], kidney: Kidney) -> None:
    name = f"The {measures['side']} kidney"
    findings.reasons += [
        f"{name} {state}." for key, state in (("small", "is small"), ("low_lying", "lies low")) if measures[key]
    ]
    outside = kidney.deviation.edge[:, -1]
    doubts = {
        "is cut by the edge of the image": measures["truncated"],
        "covers few pixels, so small defects cannot be seen": measures["length_pixels"] < FEWEST_PIXELS,
        "has few counts, so its outline and defects are uncertain": kidney.deviation.noise > NOISIEST,
        "is implausibly long: check the pixel size": (measures["length_mm"] or 0) > LONGEST_MM,
        "fits its outline poorly: check the outline": np.mean(outside > 0.45) > 0.15 or not kidney.plausible,
    }
    findings.warnings += [f"{name} {doubt}." for doubt, holds in doubts.items() if holds]


def _split(findings: Findings, scan: Scan, kidneys: dict[str, Kidney]) -> None:
    share, *by_view = left_percents(scan, {side: kidney.ring for side, kidney in kidneys.items()})
    obstacles = {
        "a low-lying kidney lies at another depth than the other, which only both views correct for": scan.opposite
        is None
        and any(kidney["low_lying"] for kidney in findings.kidneys),
        "part of a kidney is out of view": any(kidney["truncated"] for kidney in findings.kidneys),
        "the outlines hold no more uptake than their background": np.isnan(share),
    }
    if obstacle := next((text for text, holds in obstacles.items() if holds), None):
        findings.warnings.append(f"Split function is withheld: {obstacle}.")
        return
    left = round(share, 1)
    right = round(100 - left, 1)
    findings.split = {"left": left, "right": right}
    findings.split_method = f"{scan.view} view" if scan.opposite is None else "geometric mean of both views"
    if len(kidneys) == 1:
        return
    if by_view and np.ptp(by_view) > VIEWS_AGREE and not any(kidney["low_lying"] for kidney in findings.kidneys):
        cause = "the left kidney has {:.0f} % from behind and {:.0f} % from the front".format(*by_view)
        findings.warnings.append(f"The views disagree: {cause}. Check that neither is mirrored or of another child.")
    weaker = round(min(left, right))
    if weaker < (NORMAL_SPLIT if scan.counts else NORMAL_SPLIT_DISPLAYED):
        findings.reasons.append(f"Function is uneven: left {left:.0f} %, right {right:.0f} %.")
    elif weaker < NORMAL_SPLIT:
        findings.warnings.append("The split is outside 45 to 55 %, but by less than display values can tell.")
    if not scan.counts:
        findings.warnings.append("The image holds display values, not counts, so split function is approximate.")
