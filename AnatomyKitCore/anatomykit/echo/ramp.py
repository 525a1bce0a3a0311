"""A ramp test: the septum and the ventricle's diameter at each of a pump's speeds. It never advises one."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

from anatomykit import progress
from anatomykit.echo.anchors import AnchorSource, Constraints, first_frame_pins
from anatomykit.echo.septum import LEVELS, ORDINARY, SeptumResult, solve_septum
from anatomykit.echo.summary import PHASES
from anatomykit.errors import InputError, blaming
from anatomykit.image.files import PathLike
from anatomykit.results import folder
from anatomykit.tables import Row, path_in, read_table

COLUMNS = {"speed": ["speed|rpm"], "clip": ["clip|cine|file|path"]}
THOUSANDS = re.compile(r"[1-9]\d?[,.]\d{3}")
REMEDY = "give a CSV file with the columns clip and speed"


class Clip(NamedTuple):
    row: int
    path: Path
    speed: float


def measure_ramp(
    table: PathLike,
    output: PathLike | None = None,
    anchors: AnchorSource | None = None,
    pixel_size: float | None = None,
    septum_side: str | None = None,
    method: str = "guided",
    model: PathLike | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Measure every clip of `table` with anchors at the same levels: those of `anchors` in its first clip, if given.

    Results name a clip by its row, as file names often hold the patient's.
    """
    from anatomykit.echo.analysis import analyse
    from anatomykit.echo.report import drawn_frame, ramp_report

    if output:
        folder.check_destination(output)
    clips, levels = read_clips(table), list(LEVELS)
    entries: list[dict[str, Any]] = []
    pictures: list[dict[str, Any]] = []
    warnings = []
    for number, clip in enumerate(clips):
        sets_levels = anchors is not None and not number
        try:
            with progress.part(None, number / len(clips), (number + 1) / len(clips)):
                evidence = analyse(clip.path, pixel_size, model, septum_side, device)
            if sets_levels:
                pins = first_frame_pins(anchors, SeptumResult.ANCHORS, evidence)
                levels = solve_septum(evidence, Constraints(pins), method).summary["settings"]["levels"]
            result = solve_septum(evidence, None, method, levels)
        except InputError as error:
            if sets_levels or (number == len(clips) - 1 and not pictures):
                raise
            problem = f"Not measured: {error.reason}".replace(clip.path.name, "the clip")
            entries.append({"row": clip.row, "speed": clip.speed, "problem": problem})
            warnings.append(f"Row {clip.row}: {problem}")
            continue
        summary = result.summary
        entries.append({"row": clip.row, "speed": clip.speed, "problem": None} | {key: summary[key] for key in PHASES})
        warnings += [f"Row {clip.row}: {warning}" for warning in summary["warnings"]]
        shown = summary["beats"][0]["end_diastole_frame"] if summary["beats"] else 0
        pictures.append({**drawn_frame(result, shown), "speed": clip.speed, "color": result.STRUCTURE.color})
    for each in (entries, pictures):
        each.sort(key=lambda entry: entry["speed"])
    settings = {"method": method, "levels": levels}
    summary = {"clips": entries, "ordinary_range": ORDINARY, "warnings": warnings, "settings": settings}
    if output:
        with folder.staged(output, "septum-ramp", summary) as stage:
            (stage / folder.REPORT).write_text(ramp_report(summary, pictures), encoding="utf-8")
    return summary


def read_clips(table: PathLike) -> list[Clip]:
    """Clips are found relative to the table."""
    return [_clip(Path(table), row) for row in read_table(Path(table), COLUMNS, ("clip", "speed"), REMEDY)]


def _clip(table: Path, row: Row) -> Clip:
    with blaming(table, f"row {row.number} is not a clip with a speed", REMEDY):
        written = re.sub(r"\s|rpm", "", row.cells["speed"].lower())
        speed = float(re.sub("[,.]", "" if THOUSANDS.fullmatch(written) else ".", written))
        if not 0 <= speed < 1e6:
            raise ValueError("no pump has that speed")
    path = path_in(table, row.cells["clip"])
    if not path.is_file():
        raise InputError(path, f"there is no such file, though row {row.number} names it", "check the table")
    return Clip(row.number, path, speed)
