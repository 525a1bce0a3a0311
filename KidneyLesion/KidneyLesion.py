"""Kidney lesions: uptake defects and split function from a child's DMSA scan, with a physician's review."""

from typing import Annotated

import slicer
from slicer.i18n import tr as _
from slicer.parameterNodeWrapper import Choice, WithinRange, parameterNodeWrapper

from anatomykit import InputError, kidney
from anatomykit.kidney.summary import summary_lines
from anatomykit_slicer import views
from anatomykit_slicer.module import AnatomyKitModule
from anatomykit_slicer.reporting import ReportingWidget
from anatomykit_slicer.results import Result
from anatomykit_slicer.volumes import scans
from KidneyLesionLib import overlays, review
from KidneyLesionLib.logic import KidneyLesionLogic
from KidneyLesionLib.region_table import RegionTable
from KidneyLesionLib.selftest import KidneyLesionTest

__all__ = ["KidneyLesion", "KidneyLesionLogic", "KidneyLesionTest", "KidneyLesionWidget"]

FROM_FILE, BEST = "as the file says", "the model's best"


class KidneyLesion(AnatomyKitModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        helpText = _(
            "Outlines the kidneys in a planar DMSA scan, marks uptake defects and measures split function. Load a "
            "scan and press Apply. Accept or reject each region, or correct the segments with Edit: the numbers "
            "follow. To try it, load the simulated DMSA scan in Sample Data."
        )
        super().__init__(parent, _("Kidney Lesions"), helpText)

    def setup(self) -> None:
        review.tableFollower()
        self.addSample(_("Simulated DMSA scan"), self.loadSample)

    def loadSample(self) -> None:
        widget = self.openPanel()
        widget.useVolumes(widget.logic.loadSample())


@parameterNodeWrapper
class KidneyLesionParameters:
    """Scenes keep these by name. A pixel size or threshold of 0 stands for the file's or the model's."""

    volume: slicer.vtkMRMLScalarVolumeNode
    otherView: slicer.vtkMRMLScalarVolumeNode
    segmentation: slicer.vtkMRMLSegmentationNode
    view: Annotated[str, Choice([FROM_FILE, "posterior", "anterior"])] = FROM_FILE
    pixelSize: Annotated[float, WithinRange(0.0, 10.0)] = 0.0
    threshold: Annotated[float, WithinRange(0.0, 1.0)] = 0.0
    classifier: Annotated[str, Choice([BEST, *kidney.CLASSIFIERS])] = BEST
    model: str = ""
    showZ: bool = True
    version: int = 1


class KidneyLesionWidget(ReportingWidget):
    logicClass = KidneyLesionLogic
    parametersClass = KidneyLesionParameters
    lines = staticmethod(summary_lines)

    def setup(self) -> None:
        super().setup()
        self.regions = RegionTable(self.ui.regionTable, self.onDecide)
        for button, action in [
            (self.ui.loadButton, self.onLoad),
            (self.ui.applyButton, self.onApply),
            (self.ui.editButton, self.onEdit),
            (self.ui.reportButton, self.onReport),
            (self.ui.saveCaseButton, self.onSaveCase),
            (self.ui.trainButton, self.onTrain),
        ]:
            button.connect("clicked()", action)
        self.ui.modelPath.connect("currentPathChanged(QString)", self.onModelTyped)
        self.ui.volumeSelector.connect("currentNodeChanged(vtkMRMLNode*)", self.onVolumeChosen)
        self.ui.showZBox.connect("clicked()", self.showOverlays)

    def prepare(self) -> None:
        self.parameters.volume = self.parameters.volume or next(iter(scans()), None)

    def refresh(self) -> None:
        ui, result = self.ui, self.result()
        self.regions.show(self.showSummary(result and result.node).get("regions", []))
        ui.loadButton.enabled = ui.applyButton.enabled = ui.trainButton.enabled = not self.job
        ui.editButton.enabled = ui.reportButton.enabled = ui.saveCaseButton.enabled = bool(result) and not self.job

    def result(self) -> Result | None:
        return Result.of(self.storedParameters().segmentation, review.APPLICATION)

    def onResultChosen(self) -> None:
        self.showOverlays()

    def showOverlays(self) -> None:
        result = self.result()
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            if Result.of(node, review.APPLICATION):
                for each in filter(None, (node, node.GetNodeReference(review.NUMBERS_ROLE))):
                    each.SetDisplayVisibility(result is not None and result.node is node)
        if result:
            slicer.util.setSliceViewerLayers(background=result.source)
        overlays.showZMap(
            result.node.GetNodeReference(review.Z_MAP_ROLE) if result and self.ui.showZBox.checked else None
        )

    def useVolumes(self, volumes: list[slicer.vtkMRMLScalarVolumeNode]) -> None:
        parameters = self.storedParameters()
        parameters.volume, parameters.segmentation = volumes[0], None
        parameters.otherView = volumes[1] if len(volumes) == 2 else None
        views.showVolume(volumes[0])

    def onVolumeChosen(self, volume: slicer.vtkMRMLNode | None) -> None:
        """What was said of one child's scan must not carry over to the next one's."""
        if self.parameters and volume and volume is not self.parameters.volume:
            self.parameters.volume = volume
            self.parameters.otherView, self.parameters.view, self.parameters.pixelSize = None, FROM_FILE, 0.0

    def onLoad(self) -> None:
        def use(volumes: list[slicer.vtkMRMLScalarVolumeNode]) -> None:
            self.storedParameters().view, self.storedParameters().pixelSize = FROM_FILE, 0.0
            self.useVolumes(volumes)

        self.run(lambda: self.logic.load.start([self.ui.filePath.currentPath]), use)

    def onApply(self) -> None:
        chosen = self.parameters
        view = None if chosen.view == FROM_FILE else chosen.view
        classifier = None if chosen.classifier == BEST else chosen.classifier
        settings = (view, chosen.pixelSize or None, chosen.model.strip() or None, chosen.threshold or None, classifier)

        def show(segmentation: slicer.vtkMRMLSegmentationNode) -> None:
            self.storedParameters().segmentation = segmentation
            result = Result(segmentation)
            overlays.showFromBehind(result.source, review.current(result).evidence.scan.grid)

        self.run(lambda: self.logic.analyze.start(chosen.volume, chosen.otherView, *settings), show)

    def onDecide(self, number: int, accept: bool) -> None:
        self.tell("")
        views.allowUndo(self.parameters.segmentation)
        try:
            (self.logic.accept if accept else self.logic.reject)(self.parameters.segmentation, number)
        except InputError as error:
            self.tellError(error)

    def onEdit(self) -> None:
        views.openSegmentEditor(self.parameters.segmentation, Result(self.parameters.segmentation).source)
        views.allowOverlap()  # a defect lies within its kidney

    def onReport(self) -> None:
        self.writeReport(lambda folder: self.logic.export.start(self.parameters.segmentation, folder))

    def onSaveCase(self) -> None:
        self.run(
            lambda: self.logic.saveCase.start(self.parameters.segmentation, self.ui.casesPath.currentPath),
            lambda nothing: self.tell(_("The scan and its segments are saved for training.")),
        )

    def onTrain(self) -> None:
        model = self.ui.newModelPath.currentPath

        def use(auc: float) -> None:
            self.storedParameters().model = model
            self.tell(_("The model is built and selected. Its cross-validated AUC is {auc:.2f}.").format(auc=auc))

        self.run(lambda: self.logic.train.start(self.ui.casesPath.currentPath, model), use)
