"""The section of every module's panel that steps through a cohort's results."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import slicer
from slicer.i18n import tr as _

from anatomykit_slicer import views
from anatomykit_slicer.cohorts.logic import CohortLogic
from anatomykit_slicer.jobs import contentOf
from anatomykit_slicer.segmentations import referenceVolume

if TYPE_CHECKING:
    from anatomykit.batch.publishing import Row
    from anatomykit_slicer.widget import AnatomyKitWidget

FORM = Path(__file__).parents[1] / "ui" / "Cohort.ui"


class CohortSection:
    """The list keeps its order while it is open, and only one case is in the scene at a time."""

    def __init__(self, panel: AnatomyKitWidget) -> None:
        self.panel, self.logic = panel, CohortLogic(panel.logic.needsTorch)
        self.form = slicer.util.loadUI(str(FORM))
        self.ui = slicer.util.childWidgetVariables(self.form)
        self.output, self.number = "", 0
        self.rows: list[Row] = []
        self._node: slicer.vtkMRMLSegmentationNode | None = None
        self._saved: object = None
        self._earlier: list[slicer.vtkMRMLSegmentationNode] = []  # than the open case
        self.ui.caseBox.connect("activated(int)", self.goTo)
        for button, action in [
            (self.ui.openCohortButton, self.onOpen),
            (self.ui.previousButton, lambda: self.goTo(self.number - 1)),
            (self.ui.nextButton, lambda: self.goTo(self.number + 1)),
            (self.ui.editCaseButton, self.onEdit),
            (self.ui.saveReviewButton, self.onSave),
        ]:
            button.connect("clicked()", action)
        self.refresh()

    @property
    def node(self) -> slicer.vtkMRMLSegmentationNode | None:
        """The open case's segmentation."""
        return self._node if self._node and slicer.mrmlScene.IsNodePresent(self._node) else None

    def refresh(self) -> None:
        ui, idle = self.ui, not self.panel.job
        ui.caseBox.currentIndex = self.number
        ui.caseArea.visible = bool(self.rows)
        ui.openCohortButton.enabled = ui.caseBox.enabled = idle
        ui.previousButton.enabled = idle and self.number > 0
        ui.nextButton.enabled = idle and self.number + 1 < len(self.rows)
        ui.editCaseButton.enabled = ui.saveReviewButton.enabled = idle and bool(self.node)
        if self.rows:
            row, reviewed = self.rows[self.number], sum(row.reviewed for row in self.rows)
            count = _("{reviewed} of {all} cases are reviewed.").format(reviewed=reviewed, all=len(self.rows))
            ui.caseLabel.text = "\n".join([*row.gist, *row.warnings, count])

    def goTo(self, number: int) -> None:
        def show(node: slicer.vtkMRMLSegmentationNode) -> None:
            self._node, self._saved, self._earlier = node, _stateOf(node), _segmentations()
            views.showLabelled(referenceVolume(node), node)

        if self._leave():
            self.number = number
            self.panel.run(lambda: self.logic.open.start(self.output, self.rows[number].case), show)
        self.refresh()

    def onOpen(self) -> None:
        output = self.ui.cohortPath.currentPath

        def show(rows: list[Row]) -> None:
            self.output, self.rows, self.number = output, rows, 0
            self.ui.caseBox.clear()
            self.ui.caseBox.addItems([_entry(row) for row in rows])
            if rows:
                self.goTo(0)
            else:
                self.panel.tell(_("No case of this cohort is finished yet."))

        if self._leave():
            self.panel.run(lambda: self.logic.reviewList.start(output), show)

    def onEdit(self) -> None:
        if node := self.node:
            views.openSegmentEditor(node, referenceVolume(node))
            views.allowOverlap(node.GetSegmentation().GetNumberOfLayers() > 1)

    def onSave(self) -> None:
        """A reviewer may have corrected the case with the module's own tools, which make another segmentation."""
        node, number, state, added = self.node, self.number, _stateOf(self.node), self._added()
        onScan = [each for each in added if referenceVolume(each) is referenceVolume(node)]
        instead = next((each for each in reversed(onScan) if not _isDerived(each, onScan)), None)
        if instead:
            question = _("Save '{name}' as this case's labels? To save the case's own, cancel and delete it.")
        else:
            question = _("'{name}' is not drawn on this case's volume, and is left out. Save the case's own labels?")
        if added and not self.panel.confirm(question.format(name=(instead or added[-1]).GetName())):
            return

        def show(row: Row) -> None:
            self.rows[number], self._saved = row, state
            self.ui.caseBox.setItemText(number, _entry(row))
            if number + 1 < len(self.rows):
                self.goTo(number + 1)
            else:
                self.panel.tell(_("Saved. That was the last case of the list."))

        self.panel.run(lambda: self.logic.save.start(node, instead), show)

    def _added(self) -> list[slicer.vtkMRMLSegmentationNode]:
        return [each for each in _segmentations() if each not in self._earlier]

    def _leave(self) -> bool:
        """Take the open case out of the scene, unless the user keeps it for its corrections."""
        unsaved = self.node and _stateOf(self.node) != self._saved
        if unsaved and not self.panel.confirm(_("The corrections of this case are not saved. Discard them?")):
            return False
        if node := self.node:
            for each in self._added():  # they stay, but would lie over the next case
                each.SetDisplayVisibility(False)
            for each in filter(None, (referenceVolume(node), node)):
                slicer.mrmlScene.RemoveNode(each)
        self._node = None
        return True


def _segmentations() -> list[slicer.vtkMRMLSegmentationNode]:
    return slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def _isDerived(node: slicer.vtkMRMLNode, others: list[slicer.vtkMRMLSegmentationNode]) -> bool:
    """As the fat is from the pericardium."""
    roles = map(node.GetNthNodeReferenceRole, range(node.GetNumberOfNodeReferenceRoles()))
    return any(node.GetNodeReference(role) in others for role in roles)


def _stateOf(node: slicer.vtkMRMLSegmentationNode) -> object:
    segmentation = node.GetSegmentation()
    return contentOf(node), [segmentation.GetSegment(id).GetName() for id in segmentation.GetSegmentIDs()]


def _entry(row: Row) -> str:
    state = _("corrected") if row.edited else _("accepted") if row.reviewed else _("doubt {:.2f}").format(row.doubt)
    return f"{row.case} ({state})"
