"""VertebraID: the name, centre and mask of every vertebra in a CT, corrected by pinning a level."""

from contextlib import suppress
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from slicer.parameterNodeWrapper import parameterNodeWrapper

from anatomykit import InputError
from anatomykit.spine.levels import NAMES
from anatomykit.spine.summary import rows_of, summary_lines
from anatomykit_slicer import views
from anatomykit_slicer.module import AnatomyKitModule
from anatomykit_slicer.results import Result
from anatomykit_slicer.volumes import scans
from anatomykit_slicer.widget import ERROR_COLOR, WARNING_COLOR, AnatomyKitWidget, showNotice
from VertebraIDLib import level_table
from VertebraIDLib.logic import APPLICATION, POINTS_ROLE, VertebraIDLogic
from VertebraIDLib.selftest import VertebraIDTest

__all__ = ["VertebraID", "VertebraIDLogic", "VertebraIDTest", "VertebraIDWidget"]

PAUSE_MILLISECONDS = 150


class VertebraID(AnatomyKitModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        helpText = _(
            "Names and outlines the vertebrae in a CT of any part of the spine. Select the CT and press Apply. Choose "
            "a row to jump to its level. Rename one vertebra and the others follow; add, move or delete a point and "
            "the spine is fitted again. To try it, load the spine phantom in Sample Data."
        )
        super().__init__(parent, _("Vertebra ID"), helpText)
        parent.dependencies = [*parent.dependencies, "Markups", "Terminologies"]

    def setup(self) -> None:
        slicer.modules.terminologies.logic().LoadTerminologyFromFile(self.resourcePath("Vertebrae.term.json"))
        self.addSample(_("Spine phantom"), self.loadSample)

    def loadSample(self) -> None:
        slicer.util.selectModule(self.moduleName)
        widget = slicer.util.getModuleWidget(self.moduleName)
        widget.parameters.volume = widget.logic.loadSample()
        views.showVolume(widget.parameters.volume)


@parameterNodeWrapper
class VertebraIDParameters:
    """Scenes keep these by name."""

    volume: slicer.vtkMRMLScalarVolumeNode
    segmentation: slicer.vtkMRMLSegmentationNode
    model: str = ""
    version: int = 1


class VertebraIDWidget(AnatomyKitWidget):
    logicClass = VertebraIDLogic
    parametersClass = VertebraIDParameters

    def setup(self) -> None:
        super().setup()
        self.watched: Result | None = None
        self.names: list[str] = []
        self.dragging = False
        self.pause = qt.QTimer()
        self.pause.setSingleShot(True)
        self.pause.connect("timeout()", self.followPoints)
        self.ui.nameBox.addItems(list(NAMES))
        for button, action in [
            (self.ui.applyButton, self.onApply),
            (self.ui.renameButton, self.onRename),
            (self.ui.addButton, self.onAdd),
            (self.ui.deleteButton, self.onDelete),
            (self.ui.resetButton, self.onReset),
            (self.ui.editButton, self.onEdit),
            (self.ui.reportButton, self.onReport),
        ]:
            button.connect("clicked()", action)
        self.ui.levelTable.connect("itemSelectionChanged()", self.onRowChosen)
        self.ui.modelPath.connect("currentPathChanged(QString)", self.onModelTyped)

    def prepare(self) -> None:
        self.parameters.volume = self.parameters.volume or next(iter(scans()), None)

    def refresh(self) -> None:
        ui, result = self.ui, Result.of(self.parameters.segmentation, APPLICATION)
        if ui.modelPath.currentPath != self.parameters.model:
            ui.modelPath.currentPath = self.parameters.model
        self.watch(result)
        try:
            summary = result and result.record["summary"]
            showNotice(ui.warningsLabel, summary["warnings"] if summary else [], WARNING_COLOR)
        except InputError as error:
            summary = None
            showNotice(ui.warningsLabel, [str(error)], ERROR_COLOR)
        ui.summaryLabel.text = " ".join(summary_lines(summary)) if summary else ""
        self.names = [row["name"] for row in rows_of(summary)] if summary else []
        level_table.fill(ui.levelTable, level_table.columnsOf(summary) if summary else {})
        ready = bool(summary and self.pointList()) and not self.job
        ui.applyButton.enabled = not self.job
        ui.addButton.enabled = ui.resetButton.enabled = ui.editButton.enabled = ui.reportButton.enabled = ready
        ui.nameBox.enabled = ui.renameButton.enabled = ui.deleteButton.enabled = ready and self.row() is not None

    def row(self) -> int | None:
        row = self.ui.levelTable.currentRow()
        return row if 0 <= row < len(self.names) else None

    def pointList(self) -> slicer.vtkMRMLMarkupsFiducialNode | None:
        return self.watched and self.watched.node.GetNodeReference(POINTS_ROLE)

    def watch(self, result: Result | None) -> None:
        """Its points are followed from now on, also while another module is open."""
        if result == self.watched:
            return
        for observer in (self.onPointsChanged, self.onDrag, self.onDrop, self.onResultModified):
            self.removeObservers(observer)
        self.watched, self.dragging = result, False
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            if Result.of(node, APPLICATION):
                for each in filter(None, (node, node.GetNodeReference(POINTS_ROLE))):
                    each.SetDisplayVisibility(Result(node) == result)
        if result and (points := self.pointList()):
            for event in (points.PointModifiedEvent, points.PointPositionDefinedEvent, points.PointRemovedEvent):
                self.addObserver(points, event, self.onPointsChanged)
            self.addObserver(points, points.PointStartInteractionEvent, self.onDrag)
            self.addObserver(points, points.PointEndInteractionEvent, self.onDrop)
            self.addObserver(result.node, "ModifiedEvent", self.onResultModified)
            self.onPointsChanged()

    def onResultModified(self, *event: object) -> None:
        if self.parameters:
            self.refresh()

    def onDrag(self, *event: object) -> None:
        self.dragging = True

    def onDrop(self, *event: object) -> None:
        self.dragging = False
        self.onPointsChanged()

    def onPointsChanged(self, *event: object) -> None:
        self.pause.start(PAUSE_MILLISECONDS)

    def followPoints(self) -> None:
        if self.dragging or not (self.watched and self.pointList()):
            return
        node = self.watched.node
        with suppress(InputError):  # a damaged record, which the panel shows
            if self.logic.needsRefit(node):
                if self.job:
                    self.onPointsChanged()
                else:
                    self.run(lambda: self.logic.refit.start(node), lambda node: None)

    def onModelTyped(self, path: str) -> None:
        if self.parameters:
            self.parameters.model = path

    def onRowChosen(self) -> None:
        if self.watched and self.pointList() and (row := self.row()) is not None:
            self.ui.nameBox.currentText = self.names[row]
            self.logic.jumpTo(self.watched.node, row)
            self.onResultModified()

    def onApply(self) -> None:
        def show(segmentation: slicer.vtkMRMLSegmentationNode) -> None:
            self.storedParameters().segmentation = segmentation
            views.showVolume(Result(segmentation).source)
            self.logic.jumpTo(segmentation, self.logic.pointList(segmentation).GetNumberOfControlPoints() // 2)

        self.run(lambda: self.logic.identify.start(self.parameters.volume, self.parameters.model.strip() or None), show)

    def onRename(self) -> None:
        old, new = self.names[self.ui.levelTable.currentRow()], self.ui.nameBox.currentText
        self.run(lambda: self.logic.rename.start(self.parameters.segmentation, old, new), lambda node: None)

    def onAdd(self) -> None:
        slicer.modules.markups.logic().SetActiveList(self.pointList())
        slicer.modules.markups.logic().StartPlaceMode(False)
        self.tell(_("Click the centre of the missed vertebra's body."))

    def onDelete(self) -> None:
        self.logic.pointList(self.parameters.segmentation).RemoveNthControlPoint(self.row())

    def onReset(self) -> None:
        self.run(lambda: self.logic.reset.start(self.parameters.segmentation), lambda node: None)

    def onEdit(self) -> None:
        views.openSegmentEditor(self.parameters.segmentation, Result(self.parameters.segmentation).source)

    def onReport(self) -> None:
        def show(report: Path) -> None:
            self.tell(_("The report is in {folder}.").format(folder=report.parent))
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(report)))

        folder = self.ui.resultsPath.currentPath.strip()
        question = _("{folder} already holds a result, perhaps another patient's. Replace it?").format(folder=folder)
        if not (folder and (Path(folder).expanduser() / "result.json").exists()) or self.confirm(question):
            self.run(lambda: self.logic.export.start(self.parameters.segmentation, folder), show)
