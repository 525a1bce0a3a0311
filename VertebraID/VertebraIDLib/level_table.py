"""The list of levels, in the scene's table and in the panel."""

from typing import Any

import qt
from slicer.i18n import tr as _

from anatomykit.spine.summary import is_doubtful, other_name, rows_of
from anatomykit_slicer.nodes import Columns


def columnsOf(summary: dict[str, Any]) -> Columns:
    rows = rows_of(summary)
    return {
        _("Name"): [row["name"] + "?" * is_doubtful(row) for row in rows],
        _("Confidence"): [row["confidence"] for row in rows],
        _("Runner-up"): [other_name(row) for row in rows],
        _("Origin"): [row["origin"] for row in rows],
    }


def fill(table: qt.QTableWidget, columns: Columns) -> None:
    table.setColumnCount(len(columns))
    table.setRowCount(max(map(len, columns.values()), default=0))
    table.setHorizontalHeaderLabels(list(columns))
    for column, values in enumerate(columns.values()):
        for row, value in enumerate(values):
            table.setItem(row, column, qt.QTableWidgetItem(f"{value:.2f}" if isinstance(value, float) else value or ""))
    table.visible = bool(columns)
