"""The panel's section for the pericardium. It uses the panel's volume and model."""

import slicer
from slicer.i18n import tr as _

from anatomykit.atlas import pericardium
from anatomykit.atlas.pericardium.settings import HIGHEST_UPPER_HU
from anatomykit_slicer import views
from anatomykit_slicer.results import Result
from anatomykit_slicer.widget import AnatomyKitWidget, showResult
from MultiAtlasSegLib.fat import resultsOf


class PericardiumSection:
    def __init__(self, panel: AnatomyKitWidget) -> None:
        self.panel, self.ui = panel, panel.ui
        self.shown: slicer.vtkMRMLNode | None = None
        form = slicer.util.loadUI(panel.resourcePath("UI/Pericardium.ui"))
        self.ui.pericardiumSection.layout().addWidget(form)
        vars(self.ui).update(vars(slicer.util.childWidgetVariables(form)))
        self.ui.sacSelector.setMRMLScene(slicer.mrmlScene)
        self.ui.fatView.setMRMLScene(slicer.mrmlScene)
        self.ui.sacMethodBox.addItems(list(pericardium.METHODS))
        self.ui.sacMethodBox.toolTip = "\n".join(f"{name}: {text}" for name, text in pericardium.METHODS.items())
        self.ui.fatLevelBox.setRange(int(pericardium.LOWER_HU) + 1, int(HIGHEST_UPPER_HU))
        self.ui.fatLevelBox.value = int(pericardium.UPPER_HU)
        self.ui.fatLevelBox.connect("valueChanged(int)", self.onLevel)
        self.ui.findSacButton.connect("clicked()", self.onFind)
        self.ui.editSacButton.connect("clicked()", self.onEdit)
        self.ui.measureFatButton.connect("clicked()", self.onMeasure)

    def result(self) -> Result | None:
        return next(reversed(resultsOf(self.panel.parameters and self.panel.parameters.sac)), None)

    def refresh(self, *event: object) -> None:
        if not self.panel.parameters:
            return
        ui, result, idle = self.ui, self.result(), not self.panel.job
        if (node := result.node if result else None) is not self.shown:
            self.shown = node
            self.panel.removeObservers(self.refresh)
            if result:
                self.panel.addObserver(node, "ModifiedEvent", self.refresh)
                ui.fatLevelBox.value = round(result.record["recipe"]["upperHU"])
        showResult(result, result and result.table, ui.fatView, ui.fatWarningsLabel)
        ui.findSacButton.enabled = idle
        ui.editSacButton.enabled = ui.measureFatButton.enabled = idle and bool(self.panel.parameters.sac)

    def onLevel(self, upperHU: int) -> None:
        if (result := self.result()) and round(result.record["recipe"]["upperHU"]) != upperHU:
            self.panel.logic.setFatLevel(self.panel.parameters.sac, upperHU)

    def onFind(self) -> None:
        panel, parameters = self.panel, self.panel.parameters
        volume, level, method = parameters.volume, self.ui.fatLevelBox.value, self.ui.sacMethodBox.currentText

        def show(sac: slicer.vtkMRMLSegmentationNode) -> None:
            panel.storedParameters().sac = sac
            views.showVolume(volume)

        panel.run(
            lambda: panel.logic.findPericardium.start(volume, parameters.model, level, method, parameters.show3D), show
        )

    def onMeasure(self) -> None:
        panel, volume, sac = self.panel, self.panel.parameters.volume, self.panel.parameters.sac
        level = self.ui.fatLevelBox.value
        panel.run(lambda: panel.logic.measureFat.start(volume, sac, level), lambda fat: views.showVolume(volume))

    def onEdit(self) -> None:
        result = self.result()
        views.openSegmentEditor(self.panel.parameters.sac, result.source if result else self.panel.parameters.volume)

    def onLoadPhantom(self) -> None:
        def show(sample: tuple[slicer.vtkMRMLScalarVolumeNode, str]) -> None:
            parameters = self.panel.storedParameters()
            parameters.volume, parameters.model = sample
            views.showVolume(parameters.volume)
            self.ui.pericardiumSection.collapsed = False
            self.panel.tell(_("The heart and a model of others like it are ready. Press Find the pericardium."))

        self.panel.run(self.panel.logic.loadHeartPhantom.start, show)
