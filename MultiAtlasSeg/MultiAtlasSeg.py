"""Multi-atlas segmentation: segment a scan, correct it, and let the model learn from the correction."""

import tempfile
from pathlib import Path
from typing import Annotated

import qt
import slicer
from slicer.i18n import tr as _
from slicer.parameterNodeWrapper import Choice, WithinRange, parameterNodeWrapper

from anatomykit import InputError, atlas
from anatomykit_slicer import views
from anatomykit_slicer.module import AnatomyKitModule
from anatomykit_slicer.results import Result
from anatomykit_slicer.segmentations import referenceVolume
from anatomykit_slicer.volumes import scans
from anatomykit_slicer.widget import AnatomyKitWidget, showResult
from MultiAtlasSegLib.doubt_tour import DoubtTour, overlay
from MultiAtlasSegLib.logic import (
    APPLICATION,
    DEFAULTS,
    EVALUATION,
    LAST_MODEL_SETTING,
    MultiAtlasSegLogic,
    isModel,
    tableFollower,
)
from MultiAtlasSegLib.pericardium_logic import fatFollower
from MultiAtlasSegLib.pericardium_section import PericardiumSection
from MultiAtlasSegLib.scene_atlases import SceneAtlases
from MultiAtlasSegLib.selftest import MultiAtlasSegTest

__all__ = ["MultiAtlasSeg", "MultiAtlasSegLogic", "MultiAtlasSegTest", "MultiAtlasSegWidget"]


class MultiAtlasSeg(AnatomyKitModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        helpText = _(
            "Segments a scan from a few that are already labelled, its atlases. Pick a volume and a model, and press "
            "Apply. Correct the result with Edit, spread the corrections with Refine, and teach the model with Add as "
            "atlas. To try it, load the AnatomyKit phantom in Sample Data."
        )
        super().__init__(parent, _("Multi-Atlas Segmentation"), helpText)

    def setup(self) -> None:
        tableFollower()
        fatFollower()
        self.addSample(_("Atlas phantom"), self.loadPhantom)
        self.addSample(_("Heart phantom"), self.loadHeartPhantom)

    def loadPhantom(self) -> None:
        slicer.util.selectModule(self.moduleName)
        slicer.util.getModuleWidget(self.moduleName).onLoadPhantom()

    def loadHeartPhantom(self) -> None:
        slicer.util.selectModule(self.moduleName)
        slicer.util.getModuleWidget(self.moduleName).pericardium.onLoadPhantom()


@parameterNodeWrapper
class MultiAtlasSegParameters:
    """Scenes keep these by name, so a field is never renamed or given another meaning."""

    volume: slicer.vtkMRMLScalarVolumeNode
    model: str
    segmentation: slicer.vtkMRMLSegmentationNode
    evaluation: slicer.vtkMRMLTableNode
    sac: slicer.vtkMRMLSegmentationNode
    fusion: Annotated[str, Choice(list(atlas.FUSIONS))] = DEFAULTS.fusion
    registration: Annotated[str, Choice(list(atlas.REGISTRATIONS))] = DEFAULTS.registration
    refinement: Annotated[str, Choice(list(atlas.REFINEMENTS))] = DEFAULTS.refinement
    finish: Annotated[str, Choice(list(atlas.FINISHES))] = DEFAULTS.finish
    steps: Annotated[int, WithinRange(0, 1_000_000)] = atlas.DEFAULT_STEPS
    atlasCount: Annotated[int, WithinRange(0, 999)] = 0
    show3D: bool = True
    version: int = 1


class MultiAtlasSegWidget(AnatomyKitWidget):
    logicClass = MultiAtlasSegLogic
    parametersClass = MultiAtlasSegParameters

    def setup(self) -> None:
        super().setup()
        self.sceneAtlases = SceneAtlases(self.ui.sceneTable)
        self.pericardium = PericardiumSection(self)
        self.tour = DoubtTour(self.tell)
        self.reports: tempfile.TemporaryDirectory[str] | None = None
        self.listedAtlases: list[str] = []
        for button, action in [
            (self.ui.applyButton, self.onApply),
            (self.ui.editButton, self.onEdit),
            (self.ui.refineButton, self.onRefine),
            (self.ui.nextDoubtButton, lambda: self.tour.next(Result(self.parameters.segmentation))),
            (self.ui.doubtMapButton, self.onShowDoubt),
            (self.ui.trainButton, self.onTrain),
            (self.ui.addButton, self.onAdd),
            (self.ui.removeButton, self.onRemove),
            (self.ui.evaluateButton, self.onEvaluate),
            (self.ui.reportButton, self.onOpenReport),
            (self.ui.buildFromFolderButton, lambda: self.build(self.ui.atlasFolderPath.currentPath)),
            (self.ui.buildFromSceneButton, lambda: self.build(self.sceneAtlases.pairs())),
        ]:
            button.connect("clicked()", action)
        self.ui.modelPath.connect("currentPathChanged(QString)", self.onModelTyped)
        self.ui.atlasList.connect("currentRowChanged(int)", self.refreshButtons)

    def prepare(self) -> None:
        self.parameters.volume = self.parameters.volume or next(iter(scans()), None)
        self.parameters.model = self.parameters.model or slicer.util.settingsValue(LAST_MODEL_SETTING, "")

    def onNodesChanged(self) -> None:
        self.sceneAtlases.refresh()

    def refresh(self) -> None:
        ui, parameters = self.ui, self.parameters
        if ui.modelPath.currentPath != parameters.model:
            ui.modelPath.currentPath = parameters.model
        for kind, methods in atlas.CHOICES.items():
            getattr(ui, f"{kind}Box").toolTip = methods[getattr(parameters, kind)]
        result = Result.of(parameters.segmentation, APPLICATION)
        showResult(result, result and result.table, ui.volumesView, ui.warningsLabel)
        evaluation = Result.of(parameters.evaluation, EVALUATION)
        showResult(evaluation, parameters.evaluation, ui.evaluationView, ui.evaluationWarningsLabel)
        volume = self.labelledVolume()
        ui.atlasNameEdit.placeholderText = volume.GetName() if volume else ""
        try:
            names = self.logic.atlasNames(parameters.model)
        except InputError:
            names = []
        if names != self.listedAtlases:
            self.listedAtlases = names
            ui.atlasList.clear()
            ui.atlasList.addItems(names)
        ui.atlasesSection.text = _("Atlases in the model ({count})").format(count=len(names))
        self.pericardium.refresh()
        self.refreshButtons()

    def refreshButtons(self) -> None:
        ui, idle = self.ui, not self.job
        segmentation = self.parameters and self.parameters.segmentation
        for button in (ui.applyButton, ui.buildFromFolderButton, ui.buildFromSceneButton):
            button.enabled = idle
        ui.editButton.enabled = ui.addButton.enabled = idle and bool(segmentation)
        for button in (ui.refineButton, ui.nextDoubtButton, ui.doubtMapButton):
            button.enabled = idle and bool(Result.of(segmentation, APPLICATION))
        ui.removeButton.enabled = idle and ui.atlasList.currentRow >= 0
        ui.evaluateButton.enabled = ui.trainButton.enabled = idle and bool(self.listedAtlases)
        ui.reportButton.enabled = bool(self.reports)

    def settings(self) -> atlas.Settings:
        methods = {kind: getattr(self.parameters, kind) for kind in atlas.CHOICES}
        return atlas.Settings(**methods, atlas_count=self.parameters.atlasCount or None)

    def labelledVolume(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        """The volume that the selected segmentation belongs to, which need not be the selected one."""
        segmentation = self.parameters.segmentation
        if result := Result.of(segmentation, APPLICATION):
            return result.source
        return (segmentation and referenceVolume(segmentation)) or self.parameters.volume

    def onModelTyped(self, path: str) -> None:
        if self.parameters:
            self.parameters.model = path

    def onLoadPhantom(self) -> None:
        def show(sample: tuple[slicer.vtkMRMLScalarVolumeNode, str]) -> None:
            parameters = self.storedParameters()
            parameters.volume, parameters.model = sample
            views.showVolume(parameters.volume)
            self.tell(_("The phantom and a model of others like it are ready. Press Apply."))

        self.run(self.logic.loadPhantom.start, show)

    def onApply(self) -> None:
        volume, model = self.parameters.volume, self.parameters.model

        def show(segmentation: slicer.vtkMRMLSegmentationNode) -> None:
            self.storedParameters().segmentation = segmentation
            qt.QSettings().setValue(LAST_MODEL_SETTING, model)
            views.showVolume(volume)

        self.run(lambda: self.logic.segment.start(volume, model, self.settings(), self.parameters.show3D), show)

    def onEdit(self) -> None:
        views.openSegmentEditor(self.parameters.segmentation, self.labelledVolume())

    def onRefine(self) -> None:
        segmentation = self.parameters.segmentation
        views.allowUndo(segmentation)
        self.run(
            lambda: self.logic.refine.start(segmentation, self.parameters.model),
            lambda refined: self.tell(_("Refined. Your edits are as you made them.")),
        )

    def onShowDoubt(self) -> None:
        self.run(lambda: self.logic.doubtMap.start(self.parameters.segmentation, self.parameters.model), overlay)

    def onTrain(self) -> None:
        model, steps = self.parameters.model, self.parameters.steps
        self.run(
            lambda: self.logic.train.start(model, steps), lambda notes: self.tell(self.logic.verdict(model), notes)
        )

    def onAdd(self) -> None:
        volume, labels, model = self.labelledVolume(), self.parameters.segmentation, self.parameters.model
        name = self.ui.atlasNameEdit.text.strip() or (volume.GetName() if volume else "")
        isNew = bool(model) and not isModel(model)
        question = (
            _("Start a new model in {model}, from {volume} with {labels}?")
            if isNew
            else _("Add {volume} with {labels} to the model in {model}?")
        )
        if volume and model:
            question = question.format(volume=volume.GetName(), labels=labels.GetName(), model=model)
            if not self.confirm(question + "\n\n" + _("The model will hold a copy of the scan.")):
                return

        def done(warnings: list[str]) -> None:
            self.ui.atlasNameEdit.text = ""
            self.tell(_("{name} is now an atlas.").format(name=name), warnings)

        self.run(lambda: self.logic.addAtlas.start(model, volume, labels, name, create=isNew), done)

    def onRemove(self) -> None:
        model, name = self.parameters.model, self.listedAtlases[self.ui.atlasList.currentRow]
        if self.confirm(
            _("Remove {name} from the model, and any training with it? This cannot be undone.").format(name=name)
        ):
            message = _("{name} was removed.").format(name=name)
            self.run(lambda: self.logic.removeAtlas.start(model, name), lambda warnings: self.tell(message, warnings))

    def build(self, atlases: str | list[tuple[slicer.vtkMRMLScalarVolumeNode, slicer.vtkMRMLNode]]) -> None:
        model = self.ui.newModelPath.currentPath

        def use(warnings: list[str]) -> None:
            self.storedParameters().model = model
            built = _("The model is built and selected. It holds copies of its scans.")
            self.tell(f"{built} {self.logic.verdict(model)}".strip(), warnings)

        self.run(lambda: self.logic.build.start(atlases, model, self.parameters.steps), use)

    def onEvaluate(self) -> None:
        reports = tempfile.TemporaryDirectory(prefix="AnatomyKit-report-")

        def show(table: slicer.vtkMRMLTableNode) -> None:
            self.reports = reports
            self.storedParameters().evaluation = table
            views.showPlot(Result(table).plot)

        model, settings = self.parameters.model, self.settings()
        steps = 0 if settings.refinement in ("auto", "none") else self.parameters.steps
        self.run(lambda: self.logic.evaluate.start(model, settings, reports.name, steps), show)

    def onOpenReport(self) -> None:
        if self.reports:
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(Path(self.reports.name) / "report.html")))
