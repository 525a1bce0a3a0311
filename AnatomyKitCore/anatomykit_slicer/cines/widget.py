"""The panel that both cine modules share."""

import slicer

from anatomykit_slicer import views
from anatomykit_slicer.cines.contours import Contours
from anatomykit_slicer.cines.follower import followScenes
from anatomykit_slicer.cines.sequences import sequenceOf, showCine
from anatomykit_slicer.jobs import Job
from anatomykit_slicer.module import AnatomyKitModule
from anatomykit_slicer.reporting import ReportingWidget
from anatomykit_slicer.widget import FORMS


class CineModule(AnatomyKitModule):
    sampleName: str

    def setup(self) -> None:
        followScenes()
        self.addSample(self.sampleName, self.loadSample)

    def loadSample(self) -> None:
        widget = self.openPanel()
        widget.useCine(widget.logic.loadSample())


class CineWidget(ReportingWidget):
    """Also fills the form's `cineArea`, `resultArea` and `modelArea`. A subclass has `lines` and `start`."""

    def start(self) -> Job[slicer.vtkMRMLSequenceNode]:
        raise NotImplementedError

    def setup(self) -> None:
        super().setup()
        for area, form in (("cineArea", "Cine"), ("resultArea", "CineResult"), ("modelArea", "CineModel")):
            part = slicer.util.loadUI(str(FORMS / f"{form}.ui"))
            getattr(self.ui, area).layout().addWidget(part)
            for name, widget in vars(slicer.util.childWidgetVariables(part)).items():
                setattr(self.ui, name, widget)
        self.ui.cineSelector.setMRMLScene(slicer.mrmlScene)
        self.ui.cineSelector.connect("currentNodeChanged(vtkMRMLNode*)", self.onCineChosen)
        self.ui.modelPath.connect("currentPathChanged(QString)", self.onModelTyped)
        for button, action in [
            (self.ui.loadButton, self.onLoad),
            (self.ui.applyButton, self.onApply),
            (self.ui.editButton, self.onEdit),
            (self.ui.resetButton, lambda: self.logic.resetAnchors(self.parameters.result)),
            (self.ui.plotButton, lambda: views.showPlot(Contours(self.parameters.result).plot)),
            (self.ui.reportButton, self.onReport),
        ]:
            button.connect("clicked()", action)

    def refresh(self) -> None:
        ui, result = self.ui, self.parameters.result
        self.showSummary(result)
        ui.loadButton.enabled = ui.applyButton.enabled = not self.job
        for button in (ui.editButton, ui.resetButton, ui.plotButton, ui.reportButton):
            button.enabled = bool(result) and not self.job

    def useCine(self, volume: slicer.vtkMRMLVolumeNode) -> None:
        self.storedParameters().cine = volume
        self.forgetLastCine()
        showCine(volume)

    def forgetLastCine(self) -> None:
        """What was said of one cine must not carry over to the next."""
        self.storedParameters().pixelSize = 0.0
        source = sequenceOf(self.storedParameters().cine)
        self.showResult(
            next((each.node for each in reversed(self.results()) if source and each.source is source), None)
        )

    def results(self) -> list[Contours]:
        nodes = slicer.util.getNodesByClass("vtkMRMLSequenceNode")
        return [Contours(node) for node in nodes if Contours.of(node, self.logic.application)]

    def showResult(self, result: slicer.vtkMRMLSequenceNode | None) -> None:
        """Cines share their place in the views, so only one result's contours are visible."""
        self.storedParameters().result = result
        for each in self.results():
            each.setVisible(each.node is result)
        if result and (volume := Contours(result).volume):
            showCine(volume)

    def onCineChosen(self, volume: slicer.vtkMRMLNode | None) -> None:
        if self.parameters and volume and volume is not self.parameters.cine:
            self.useCine(volume)

    def onLoad(self) -> None:
        self.run(lambda: self.logic.load.start(self.ui.filePath.currentPath), self.useCine)

    def onApply(self) -> None:
        self.run(self.start, self.showResult)

    def onEdit(self) -> None:
        contours = Contours(self.parameters.result)
        contours.browser.SetPlaybackActive(False)
        views.openSegmentEditor(contours.segmentation, contours.volume)

    def onReport(self) -> None:
        self.writeReport(lambda folder: self.logic.export.start(self.parameters.result, folder))
