"""A result in a few lines of plain text."""

from collections.abc import Mapping
from typing import Any

LOW_BELOW = 0.8
ANCHORS = {
    "pin": "your pin",
    "C2": "C2",
    "sacrum": "the sacrum",
    "first rib": "the first rib",
    "last rib": "the last rib",
}


def rows_of(summary: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The vertebrae, and then the sacrum if it is in view."""
    return [*summary["vertebrae"], *filter(None, [summary["sacrum"]])]


def is_doubtful(row: Mapping[str, Any]) -> bool:
    return bool(row["confidence"] < LOW_BELOW)


def other_name(row: Mapping[str, Any]) -> str | None:
    """Its name in the runner-up naming, if that differs."""
    return None if row["runner_up"] == row["name"] else row["runner_up"]


def summary_lines(summary: Mapping[str, Any]) -> list[str]:
    """The gist of a result, for a terminal, a panel or a report."""
    names = [row["name"] for row in summary["vertebrae"]]
    anchors = [ANCHORS[anchor] for anchor in summary["anchors"]]
    found = (
        f"{len(names)} vertebrae, {names[0]} to {names[-1]}"
        if len(names) > 1
        else f"{''.join(names) or 'The sacrum'} alone"
    )
    lines = [f"{found}, counted from {anchors[0] if anchors else 'no anchor'}."]
    if anchors[1:]:
        lines.append(f"Also in view: {', '.join(anchors[1:])}.")
    changes = [f"{row['name']} would be {row['runner_up']}" for row in summary["vertebrae"] if other_name(row)]
    if summary["needs_review"] and changes:
        shown = changes if len(changes) <= 2 else [changes[0], "and so on until " + changes[-1]]
        lines.append(f"In the runner-up naming, {', '.join(shown)}.")
    return lines
