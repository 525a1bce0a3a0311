"""SeptumShape: how far, and which way, the septum bulges in an apical four-chamber view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anatomykit import progress
from anatomykit.echo import SEPTUM_METHODS
from anatomykit.echo.anchors import AnchorSource, Constraints, first_frame_pins
from anatomykit.echo.beats import find_beats
from anatomykit.echo.cavity import Cavity, find_cavity
from anatomykit.echo.evidence import Evidence
from anatomykit.echo.result import CineResult, beat_entry, frame_entries, mean_of, view_entry
from anatomykit.echo.tracking import track
from anatomykit.echo.wall import THINNEST, Wall, find_borders, network_wall, spaced, straight_wall
from anatomykit.errors import InputError, check_choice
from anatomykit.image.cine_files import CineSource, as_cine
from anatomykit.image.files import PathLike
from anatomykit.image.segmentation import ANATOMY, Structure, terminology_entry
from anatomykit.results.folder import check_destination

LEVELS = (0.25, 0.95)  # of the cavity's height, from the apex
ANCHOR_SHIFT_MM = 2.0
ANCHOR_SHIFT_OF_THICKNESS = 0.2  # about the same, where there is no calibration
FARTHEST_SNAP = 30  # window pixels, about 15 mm
SATURATED = 0.85
# The 5th and 95th percentiles on 400 patients' tracings (CAMUS), from Testing/benchmarks/echo_accuracy.py --ordinary.
ORDINARY = {"end_diastole": (-0.04, 0.61), "end_systole": (-0.07, 0.44)}
MEASURES = ("septum_measure", "bulge_mm", "anchor_sensitivity", "lv_diameter_mm")


@dataclass(frozen=True, eq=False)
class SeptumResult(CineResult):
    APPLICATION = "septum"
    STRUCTURE = Structure(
        1, "Septum", (0.3, 0.8, 0.95), terminology_entry(ANATOMY, "SCT^589001^Interventricular septum")
    )
    ANCHORS = ("apical", "basal")


def measure_septum(
    cine: CineSource,
    output: PathLike | None = None,
    anchors: AnchorSource | None = None,
    pixel_size: float | None = None,
    septum_side: str | None = None,
    method: str = "guided",
    model: PathLike | None = None,
    device: str | None = None,
    dicom: bool = False,
) -> SeptumResult:
    """Outline the septum and measure its shape. With `output`, also write the result folder."""
    from anatomykit.echo.analysis import analyse

    with progress.part(None, 0, 0.1):
        cine = as_cine(cine)
    original = cine.image if dicom else None
    if output:
        check_destination(output, original)
    with progress.part(None, 0.1, 1):
        evidence = analyse(cine, pixel_size, model, septum_side, device)
    result = solve_septum(evidence, Constraints(first_frame_pins(anchors, SeptumResult.ANCHORS, evidence)), method)
    if output:
        result.write(output, original)
    return result


def solve_septum(
    evidence: Evidence, constraints: Constraints | None = None, method: str = "guided", levels: Sequence[float] = LEVELS
) -> SeptumResult:
    """The quick step. Anchors are the pins, tracked, or else lie at `levels`; either way they snap to mid-wall."""
    _check(evidence, method)
    constraints = constraints or Constraints()
    cavity = find_cavity(evidence, Constraints())
    axes = np.array([[each.base, each.apex] for each in cavity.discs])
    top, height = _extent(cavity)
    pins = constraints.pins_in_window(evidence, axis=1)
    if pins:
        levels = np.mean([(points[:, 1] - top[frame]) / height[frame] for frame, points in pins.items()], 0)
    ends = top[:, None] + np.multiply.outer(height, levels)
    if not pins:
        ends[:, 1] = np.minimum(ends[:, 1], cavity.anchors[:, 0, 1] - 2)  # the wall ends at the valve
    guide = network_wall(evidence, spaced(*ends.T), axes)
    anchors = evidence.smooth_in_time(guide.anchors)
    if pins:
        if max(np.abs(points - anchors[frame])[:, 0].max() for frame, points in pins.items()) > FARTHEST_SNAP:
            raise InputError(evidence.source, "an anchor is not on the septum", "place both in the middle of that wall")
        anchors = track(evidence.pictures, pins, anchors)
        guide = network_wall(evidence, spaced(*anchors[..., 1].T), axes)
    guided = method == "guided"
    wall = find_borders(evidence, guide if guided else straight_wall(anchors), trust=float(guided))
    for frame, mask in constraints.corrections.items():
        wall.outer[frame], wall.inner[frame] = _drawn_borders(evidence, frame, mask, wall.rows[frame])
    summary = _summary(evidence, constraints, cavity, wall)
    summary["settings"] = {
        "method": method,
        "anchors": "given" if pins else "proposed",
        "levels": list(map(float, levels)),
    }
    return SeptumResult(evidence, constraints, list(wall.outlines), wall.anchors, summary)


def _check(evidence: Evidence, method: str) -> None:
    check_choice("method", method, SEPTUM_METHODS)
    if evidence.view == "two-chamber":
        cause = "this is a two-chamber view, which shows no septum"
        raise InputError(evidence.source, cause, "give an apical four-chamber view")
    if evidence.view != "four-chamber":
        cause = "it may be mirrored, which would flip the measure's sign, or a two-chamber view, which shows no septum"
        raise InputError(evidence.source, cause, "if it has four chambers, say on which side the septum is shown")


def _extent(cavity: Cavity) -> tuple[np.ndarray, np.ndarray]:
    y = np.array(cavity.outlines)[..., 1]
    return y.min(1), np.ptp(y, axis=1)


def _drawn_borders(evidence: Evidence, frame: int, mask: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    share = evidence.window.picture(mask * np.uint8(255)) / 255
    thickness = share.sum(1)
    full = np.flatnonzero(share.max(1) > 0.99)
    if len(full) < THINNEST:
        raise InputError(evidence.source, f"the septum is erased in frame {frame}", "draw it, or undo the change")
    middle = share[full] @ np.arange(share.shape[1]) / thickness[full]
    return [np.interp(rows, full, middle + side * thickness[full] / 2) for side in (-1, 1)]


def _summary(evidence: Evidence, constraints: Constraints, cavity: Cavity, wall: Wall) -> dict[str, Any]:
    thickness = np.mean(wall.inner - wall.outer)
    shift = ANCHOR_SHIFT_MM / evidence.millimetres if evidence.millimetres else ANCHOR_SHIFT_OF_THICKNESS * thickness
    measures, sensitivities = wall.measure(), (wall.measure(shift) - wall.measure(-shift)) / 2
    frames = frame_entries(evidence, constraints, SeptumResult.ANCHORS, wall.anchors)
    for entry, measure, bulge, moved, discs in zip(frames, measures, wall.bulge(), sensitivities, cavity.discs):
        entry |= dict(
            zip(MEASURES, (float(measure), evidence.in_mm(bulge), float(moved), evidence.in_mm(discs.diameter)))
        )
    beats = find_beats(cavity.volumes, evidence.times)
    whole_cycles = frames[beats[0].end_diastole : beats[-1].end_diastole] if len(beats) > 1 else frames
    phases = {
        "end_diastole": [frames[beat.end_diastole] for beat in beats],
        "end_systole": [frames[beat.end_systole] for beat in beats],
        "cycle": whole_cycles,
    }
    warnings = list(evidence.warnings)
    if not beats and len(frames) > 1:
        warnings.append("No end-diastole followed by its end-systole was found, so there are no values for them.")
    if np.abs(measures).max() > SATURATED:
        warnings.append(
            "The measure is near its limit of 1, where it stops growing. The bulge in millimetres does not."
        )
    summary: dict[str, Any] = {name: {key: mean_of(each, key) for key in MEASURES} for name, each in phases.items()}
    summary["cycle"] |= {"lowest_measure": float(measures.min()), "highest_measure": float(measures.max())}
    return {
        **summary,
        "ordinary_range": ORDINARY,
        **view_entry(evidence),
        "beats": [beat_entry(beat) for beat in beats],
        "frames": frames,
        "warnings": warnings,
    }
