"""The panel of a module whose result is a few lines of text that follow its edits, and a report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.results.folder import RESULT
from anatomykit_slicer.jobs import Job
from anatomykit_slicer.results import Result
from anatomykit_slicer.widget import ERROR_COLOR, WARNING_COLOR, AnatomyKitWidget, showNotice


class ReportingWidget(AnatomyKitWidget):
    """Its form has `modelPath`, `summaryLabel`, `warningsLabel` and `resultsPath`, and its parameters `model`."""

    lines: Callable[[dict[str, Any]], list[str]]
    watched: slicer.vtkMRMLNode | None = None

    def showSummary(self, node: slicer.vtkMRMLNode | None) -> dict[str, Any]:
        """Call it from `refresh`, which then runs whenever the result changes. Gives its record."""
        ui = self.ui
        if ui.modelPath.currentPath != self.parameters.model:
            ui.modelPath.currentPath = self.parameters.model
        if node is not self.watched:
            self.removeObservers(self._onResultModified)
            self.watched = node
            if node:
                self.addObserver(node, "ModifiedEvent", self._onResultModified)
            self.onResultChosen()
        try:
            record = Result(node).record if node else {}
        except InputError as error:
            record = {"problem": str(error)}
        problem = record.get("problem") or ""
        summary = None if problem else record.get("summary")
        ui.summaryLabel.text = "\n".join(self.lines(summary)) if summary else ""
        notices = summary["warnings"] if summary else [problem]
        showNotice(ui.warningsLabel, notices, ERROR_COLOR if problem else WARNING_COLOR)
        return record

    def onResultChosen(self) -> None:
        """Called when the panel turns to another result."""

    def onModelTyped(self, path: str) -> None:
        if self.parameters:
            self.parameters.model = path

    def writeReport(self, start: Callable[[str], Job[Path]]) -> None:
        """`start` writes into the chosen folder, and its report is then opened."""

        def show(report: Path) -> None:
            self.tell(_("The report is in {folder}.").format(folder=report.parent))
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(report)))

        folder = self.ui.resultsPath.currentPath.strip()
        question = _("{folder} already holds a result, perhaps another patient's. Replace it?").format(folder=folder)
        if not (folder and (Path(folder).expanduser() / RESULT).exists()) or self.confirm(question):
            self.run(lambda: start(folder), show)

    def _onResultModified(self, *event: object) -> None:
        self._onModified()
