"""A result in a few lines of text and as a curve, for the command line, the reports and Slicer."""

from typing import Any

PHASES = {"end_diastole": "End-diastole", "end_systole": "End-systole", "cycle": "Mean over the cycle"}


def lv_lines(summary: dict[str, Any]) -> list[str]:
    lines = [_view(summary)]
    if (fraction := summary["ejection_fraction_percent"]) is not None:
        count, spread = len(summary["beats"]), summary["ejection_fraction_sd_percent"]
        beats = f", mean of {count} beats, SD {spread:.1f}" if spread is not None else ""
        lines.append(f"Ejection fraction: {fraction:.1f} % ({summary['volume_method']}{beats})")
    values = {
        "End-diastolic volume: {:.0f} ml": summary["end_diastolic_volume_ml"],
        "End-systolic volume: {:.0f} ml": summary["end_systolic_volume_ml"],
        "End-diastolic diameter: {:.0f} mm": summary["end_diastolic_diameter_mm"],
        "Volume: {:.0f} ml": summary["frames"][0]["volume_ml"] if len(summary["frames"]) == 1 else None,
    }
    return lines + [text.format(value) for text, value in values.items() if value is not None]


def septum_lines(summary: dict[str, Any]) -> list[str]:
    lines = [_view(summary)]
    for phase, title in (PHASES if len(summary["frames"]) > 1 else {"cycle": "This frame"}).items():
        if (values := summary[phase])["septum_measure"] is not None:
            bulge = "" if values["bulge_mm"] is None else f", bulge {values['bulge_mm']:+.1f} mm"
            usual = summary["ordinary_range"].get(phase)
            ordinary = " (ordinary hearts: {:+.2f} to {:+.2f})".format(*usual) if usual else ""
            lines.append(f"{title}: {values['septum_measure']:+.2f}{ordinary}{bulge}")
    shift = "2 mm" if summary["calibrated"] else "a fifth of the wall's thickness"
    sensitivity = summary["cycle"]["anchor_sensitivity"]
    return [
        *lines,
        "Positive is towards the right ventricle.",
        f"Both anchors {shift} to one side would change the measure by {sensitivity:.2f}.",
    ]


def lv_curve(summary: dict[str, Any]) -> dict[str, list[Any]]:
    """Columns by title; the second is the one to plot over the first."""
    if summary["calibrated"]:
        wanted = {"Volume (ml)": "volume_ml", "Diameter (mm)": "diameter_mm", "Length (mm)": "length_mm"}
    else:
        wanted = {"Volume (% of largest)": "volume_percent_of_largest"}
    return _columns(summary, wanted)


def septum_curve(summary: dict[str, Any]) -> dict[str, list[Any]]:
    return _columns(summary, {"Septum measure": "septum_measure", "Bulge (mm)": "bulge_mm"})


def _columns(summary: dict[str, Any], wanted: dict[str, str]) -> dict[str, list[Any]]:
    frames = summary["frames"]
    keys = ({"Frame": "frame"} if frames[0]["time_s"] is None else {"Time (s)": "time_s"}) | wanted
    return {
        title: [round(each[key], 3) for each in frames] for title, key in keys.items() if frames[0][key] is not None
    }


def _view(summary: dict[str, Any]) -> str:
    flips = ", mirrored" * summary["mirrored"] + ", apex down" * summary["apex_down"]
    return f"View: apical {summary['view']}{flips}"
