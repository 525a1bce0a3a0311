"""A result in a few lines of plain text."""

from collections.abc import Mapping
from typing import Any


def summary_lines(summary: Mapping[str, Any]) -> list[str]:
    """The gist of a result, for a terminal or a panel."""
    left, right = summary["split_function_percent"].values()
    method = ("approximate, " if summary["split_function_approximate"] else "") + f"{summary['split_function_method']}"
    equivocal = sum(lesion["status"] == "equivocal" for lesion in summary["lesions"])
    return [
        "Abnormal:" if summary["abnormal"] else f"No {'definite ' * bool(equivocal)}abnormality found.",
        *(f"  {reason}" for reason in summary["abnormal_reasons"]),
        *[f"Equivocal regions to review: {equivocal}"] * bool(equivocal),
        "Split function: " + ("withheld" if left is None else f"left {left:.1f} %, right {right:.1f} % ({method})"),
        *(f"Length, {each['side']}: {each['length_mm']:.0f} mm" for each in summary["kidneys"] if each["length_mm"]),
        *["The model was trained on simulations."] * bool(summary["model"]["simulated"]),
    ]
