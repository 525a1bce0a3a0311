"""Reports that play the cine with its contours. They show only the heart's surroundings within the sector."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image
from matplotlib.figure import Figure

from anatomykit.echo import summary as text
from anatomykit.echo.evidence import USUAL_FRAME_SECONDS
from anatomykit.echo.sector import without_writing
from anatomykit.echo.window import SIZE
from anatomykit.results.report import figure_uri, picture_uri, render

if TYPE_CHECKING:
    from anatomykit.echo.result import CineResult

MOST_FRAMES = 300
STILL_MILLISECONDS = 700
ORDINARY_COLOUR = "#dfeadf"


def cine_report(result: CineResult) -> str:
    views = [result, *filter(None, [getattr(result, "two_chamber", None)])]
    lines = {"lv": text.lv_lines, "septum": text.septum_lines}[result.APPLICATION](result.summary)
    players = [_player(each) for each in views]
    return render(__package__, f"{result.APPLICATION}.html", **result.summary, lines=lines, players=players, size=SIZE)


def ramp_report(summary: dict[str, Any], pictures: list[dict[str, Any]]) -> str:
    figure = Figure(figsize=(9, 3), layout="constrained")
    titles = {"septum_measure": "Septum measure", "bulge_mm": "Bulge (mm)", "lv_diameter_mm": "LV diameter (mm)"}
    clips = [clip for clip in summary["clips"] if not clip["problem"]]
    for axes, (key, title) in zip(figure.subplots(1, 3), titles.items()):
        for phase, name in text.PHASES.items():
            values = np.array([clip[phase][key] for clip in clips], float)
            axes.plot([clip["speed"] for clip in clips], values, "o-", label=name)
        axes.set(xlabel="Pump speed", title=title)
        axes.grid(alpha=0.3)
    figure.axes[0].axhspan(*summary["ordinary_range"]["end_diastole"], color=ORDINARY_COLOUR, label="Ordinary hearts")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return render(__package__, "ramp.html", **summary, plot=figure_uri(figure), pictures=pictures, size=SIZE)


def drawn_frame(result: CineResult, frame: int) -> dict[str, Any]:
    """A picture, and what is drawn on it as SVG paths."""
    picture = without_writing(result.evidence.pictures[frame])
    return {
        "picture": picture_uri(PIL.Image.fromarray(picture)),
        "outline": _path(result.outlines[frame]) + "Z",
        "anchors": _path(result.anchors[frame]),
    }


def _player(result: CineResult) -> dict[str, Any]:
    summary, count = result.summary, len(result.evidence)
    phases = {beat[f"{key}_frame"]: text.PHASES[key] for beat in summary["beats"] for key in list(text.PHASES)[:2]}
    times = result.evidence.times
    step = USUAL_FRAME_SECONDS if times is None or count < 2 else float(np.diff(times).mean())
    columns = {"lv": text.lv_curve, "septum": text.septum_curve}[result.APPLICATION](summary)
    return {
        "view": summary["view"],
        "frames": [
            {**drawn_frame(result, frame), "caption": f"Frame {frame} {phases.get(frame, '').lower()}"}
            for frame in range(min(count, MOST_FRAMES))
        ],
        "count": count,
        "milliseconds": STILL_MILLISECONDS if count < 4 else round(1000 * step),
        "color": result.STRUCTURE.color,
        "plot": _plot(columns, summary) if len(columns) > 1 and count > 1 else None,
    }


def _plot(columns: dict[str, list[Any]], summary: dict[str, Any]) -> str:
    (x_title, x), (y_title, y), *_ = columns.items()
    figure = Figure(figsize=(5.2, 3.7), layout="constrained")
    axes = figure.subplots()
    if "ordinary_range" in summary:
        axes.axhspan(*summary["ordinary_range"]["end_diastole"], color=ORDINARY_COLOUR, label="Ordinary hearts")
        axes.set_ylim(-1, 1)
    axes.plot(x, y, color="#34495e")
    for key, marker in (("end_diastole", "^"), ("end_systole", "v")):
        frames = [beat[f"{key}_frame"] for beat in summary["beats"]]
        axes.plot(np.take(x, frames), np.take(y, frames), marker, label=text.PHASES[key])
    axes.set(xlabel=x_title, ylabel=y_title)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize="small")
    return figure_uri(figure)


def _path(points: np.ndarray) -> str:
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points + 0.5)
