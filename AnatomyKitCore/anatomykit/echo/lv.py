"""LVSnake: volumes and ejection fraction from one apical view, or from two."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anatomykit import progress
from anatomykit.echo import LV_METHODS, apex
from anatomykit.echo.anchors import AnchorSource, Constraints, first_frame_pins
from anatomykit.echo.beats import Beat, find_beats
from anatomykit.echo.cavity import find_cavity
from anatomykit.echo.evidence import Evidence
from anatomykit.echo.outlines import Discs
from anatomykit.echo.result import CineResult, beat_entry, frame_entries, mean_of, view_entry
from anatomykit.errors import InputError, check_choice
from anatomykit.image.cine_files import CineSource, as_cine
from anatomykit.image.files import PathLike
from anatomykit.image.segmentation import ANATOMY, Structure, terminology_entry
from anatomykit.results.folder import check_destination

VOLUMES = ("ejection_fraction_percent", "end_diastolic_volume_ml", "end_systolic_volume_ml")
WIDE_SPREAD = 8  # points of ejection fraction
LENGTH_MISMATCH = 0.2
SURE_OF_VIEW = 0.98
NO_BEAT = "No end-diastole followed by its end-systole was found, so there is no ejection fraction."


@dataclass(frozen=True, eq=False)
class LVResult(CineResult):
    APPLICATION = "lv"
    STRUCTURE = Structure(
        1, "Left ventricle cavity", (0.95, 0.35, 0.3), terminology_entry(ANATOMY, "SCT^87878005^Left ventricle")
    )
    ANCHORS = ("septal", "lateral")

    phases: tuple[Discs, ...] = ()  # of the typical beat, or of the largest frame if there is no beat
    two_chamber: LVResult | None = None


def segment_lv(
    cine: CineSource,
    output: PathLike | None = None,
    anchors: AnchorSource | None = None,
    pixel_size: float | None = None,
    two_chamber: CineSource | None = None,
    method: str = "network",
    cannula: bool = False,
    model: PathLike | None = None,
    device: str | None = None,
    dicom: bool = False,
) -> LVResult:
    """Outline the cavity and measure its function. With `output`, also write the result folder.

    `anchors` belong to `cine`. `pixel_size` overrides its own, and serves `two_chamber` only if that has none.
    """
    from anatomykit.echo.analysis import analyse

    with progress.part(None, 0, 0.1):
        cine = as_cine(cine)
    original = cine.image if dicom else None
    if output:
        check_destination(output, original)
    with progress.part(None, 0.1, 1 if two_chamber is None else 0.5):
        evidence = analyse(cine, pixel_size, model, device=device)
    result = solve_lv(evidence, Constraints(first_frame_pins(anchors, LVResult.ANCHORS, evidence)), method, cannula)
    if two_chamber is not None:
        with progress.part(None, 0.5, 1):
            other = as_cine(two_chamber)
            second = analyse(other, None if other.calibrated else pixel_size, model, device=device)
        result = biplane(result, solve_lv(second, None, method, cannula))
    if output:
        result.write(output, original)
    return result


def solve_lv(
    evidence: Evidence, constraints: Constraints | None = None, method: str = "network", cannula: bool = False
) -> LVResult:
    """The quick step. `cannula` states that one hides the apex, whether or not it is found."""
    check_choice("method", method, LV_METHODS)
    constraints = constraints or Constraints()
    cavity = find_cavity(evidence, constraints, method)
    volumes = cavity.volumes
    beats = find_beats(volumes, evidence.times)
    beats_by_fraction = sorted(beats, key=lambda beat: volumes[beat.end_systole] / volumes[beat.end_diastole])
    typical: tuple[int, ...] = beats_by_fraction[len(beats) // 2] if beats else (int(volumes.argmax()),)
    fullest = typical[0]
    hidden = (
        "a cannula" if cannula else apex.hidden_by(evidence, fullest, cavity.outlines[fullest], cavity.discs[fullest])
    )
    frames = frame_entries(evidence, constraints, LVResult.ANCHORS, cavity.anchors)
    for entry, discs, volume in zip(frames, cavity.discs, volumes):
        entry["volume_ml"] = None if hidden else evidence.in_mm(volume / 1000, 3)
        entry["volume_percent_of_largest"] = None if hidden else float(100 * volume / volumes.max())
        entry["length_mm"] = None if hidden else evidence.in_mm(discs.length)
        entry["diameter_mm"] = evidence.in_mm(discs.diameter)
    entries = [_beat(beat, frames) for beat in beats]
    fractions = [entry[VOLUMES[0]] for entry in entries if entry[VOLUMES[0]] is not None]
    spread = float(np.std(fractions, ddof=1)) if len(fractions) > 1 else None
    warnings = list(evidence.warnings)
    warnings += [f"The apex is hidden by {hidden}, so there are no volumes and no ejection fraction."] * bool(hidden)
    warnings += [NO_BEAT] * (not beats)
    if spread and spread > WIDE_SPREAD:
        warnings.append("The ejection fraction differs widely between beats. Check the rhythm and the contours.")
    summary = {
        **{key: mean_of(entries, key) for key in (*VOLUMES, "end_diastolic_diameter_mm")},
        "ejection_fraction_sd_percent": spread,
        "volume_method": "single-plane",
        **view_entry(evidence),
        "apex_hidden": bool(hidden),
        "beats": entries,
        "frames": frames,
        "warnings": warnings,
        "settings": {"method": method, "anchors": "given" if constraints.pins else "proposed", "cannula": cannula},
    }
    phases = tuple(cavity.discs[frame] for frame in typical)
    return LVResult(evidence, constraints, cavity.outlines, cavity.anchors, summary, phases)


def biplane(first: LVResult, second: LVResult) -> LVResult:
    """`first`, with the volumes of both views together. Each view gives its typical beat."""
    one, other = first.evidence, second.evidence
    if (
        min(one.four_chamber, other.four_chamber) > SURE_OF_VIEW
        or max(one.four_chamber, other.four_chamber) < 1 - SURE_OF_VIEW
    ):
        cause = f"both cines show the {first.summary['view']} view"
        raise InputError(other.source, cause, "give one four-chamber and one two-chamber view")
    warnings = [*first.summary["warnings"], *(f"Second view: {each}" for each in second.summary["warnings"])]
    summary = {**first.summary, "two_chamber": second.summary, "warnings": warnings}
    same_length = first.phases[0].length / second.phases[0].length
    scale = other.millimetres / one.millimetres if one.millimetres and other.millimetres else same_length
    if abs(scale / same_length - 1) > LENGTH_MISMATCH:
        warnings.append("The ventricle's length differs by over 20 % between the views: one may be foreshortened.")
    if any(each.summary[VOLUMES[0]] is None for each in (first, second)):
        warnings.append("The views are not combined, as that needs a whole beat and a visible apex in both.")
    else:
        full, empty = (own.volume(theirs, scale) for own, theirs in zip(first.phases, second.phases))
        values = (100 * (1 - empty / full), one.in_mm(full / 1000, 3), one.in_mm(empty / 1000, 3))
        summary |= dict(zip(VOLUMES, values), volume_method="biplane", ejection_fraction_sd_percent=None)
        summary["single_plane"] = {key: first.summary[key] for key in VOLUMES}
    return replace(first, summary=summary, two_chamber=second)


def _beat(beat: Beat, frames: list[dict[str, Any]]) -> dict[str, Any]:
    full, empty = (frames[frame] for frame in beat)
    share = "volume_percent_of_largest"
    fraction = None if full[share] is None else 100 * (1 - empty[share] / full[share])
    values = dict(zip(VOLUMES, (fraction, full["volume_ml"], empty["volume_ml"])))
    return {**beat_entry(beat), **values, "end_diastolic_diameter_mm": full["diameter_mm"]}
