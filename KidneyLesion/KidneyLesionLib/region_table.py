"""The list of regions, each with its Accept and Reject buttons."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _


class RegionTable:
    def __init__(self, table: qt.QTableWidget, decide: Callable[[int, bool], None]) -> None:
        self._table, self._decide = table, decide
        self._rows: list[dict[str, Any]] | None = None
        titles = [_("Region"), _("Area"), _("Loss"), _("Prob."), _("Status"), "", ""]
        table.setColumnCount(len(titles))
        table.setHorizontalHeaderLabels(titles)

    def show(self, rows: list[dict[str, Any]]) -> None:
        if rows == self._rows:
            return
        self._rows, table = rows, self._table
        table.setRowCount(len(rows))
        for index, row in enumerate(rows):
            shares = [f"{row[key]:.0f} %" for key in ("area_percent", "uptake_loss_percent")]
            texts = [f"{row['side']} {row['pole']}", *shares, f"{row['probability']:.2f}", row["status"]]
            for column, text in enumerate(texts):
                table.setItem(index, column, qt.QTableWidgetItem(text))
            for column, accept in enumerate((True, False), len(texts)):
                button = table.cellWidget(index, column) or self._addButton(index, column, accept)
                button.enabled = row["status"] not in (
                    ("confirmed",) if accept else ("rejected", "unlikely", "unmarked")
                )
        table.resizeColumnsToContents()
        table.visible = bool(rows)

    def _addButton(self, index: int, column: int, accept: bool) -> qt.QToolButton:
        button = qt.QToolButton()
        button.text = _("Accept") if accept else _("Reject")
        button.connect("clicked()", lambda: self._decide(index + 1, accept))
        self._table.setCellWidget(index, column, button)
        return button
