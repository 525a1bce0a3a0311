"""The base of every module's panel: its form, its parameter node, and one job at a time."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from anatomykit import InputError
from anatomykit_slicer import process
from anatomykit_slicer.cohorts.section import CohortSection
from anatomykit_slicer.jobs import Cancelled, Job, Progress, Stopped, Value
from anatomykit_slicer.results import Result

FORMS = Path(__file__).with_name("ui")
NOTICE_STYLE = "QLabel { background-color: rgba(%d, %d, %d, 60); padding: 5px; }"  # a tint suits light and dark themes
ERROR_COLOR, WARNING_COLOR, INFO_COLOR = (220, 50, 40), (255, 180, 0), (60, 160, 90)


class AnatomyKitWidget(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """Loads `Resources/UI/<module>.ui`, and fills that form's empty widgets `statusArea` and `settingsArea`.

    The section for reviewing a cohort goes above the one that holds `settingsArea`.
    A subclass names its `logicClass` and `parametersClass`, connects its buttons in `setup`, and has `refresh`.
    """

    logicClass: type
    parametersClass: type

    def __init__(self, parent: qt.QWidget = None) -> None:
        self.parameters: Any = None
        self.job: Job[Any] | None = None
        self._guiTag: Any = None
        super().__init__(parent)

    def setup(self) -> None:
        super().setup()
        form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(form)
        areas = slicer.util.childWidgetVariables(form)
        areas.statusArea.layout().addWidget(slicer.util.loadUI(str(FORMS / "Status.ui")))
        areas.settingsArea.layout().addWidget(slicer.util.loadUI(str(FORMS / "Settings.ui")))
        self.ui = slicer.util.childWidgetVariables(form)
        form.setMRMLScene(slicer.mrmlScene)
        self.logic = self.logicClass()
        self.cohort = CohortSection(self)
        form.layout().insertWidget(form.layout().indexOf(areas.settingsArea.parent()), self.cohort.form)
        self.ui.progressRow.visible = False
        self.tell("")
        self.ui.cancelButton.connect("clicked()", self.cancel)
        self.ui.pythonPath.connect("currentPathChanged(QString)", process.setOtherPython)
        scene = slicer.mrmlScene
        for start, end in [
            (scene.StartCloseEvent, scene.EndCloseEvent),
            (scene.StartImportEvent, scene.EndImportEvent),
        ]:
            self.addObserver(scene, start, self._release)
            self.addObserver(scene, end, self._onSceneReady)
        self._settling = qt.QTimer()
        self._settling.setSingleShot(True)
        self._settling.connect("timeout()", self._onNodesSettled)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, lambda *event: self._settling.start(0))

    def prepare(self) -> None:
        """Fill in `parameters` that have no value, when the module or a scene is opened."""

    def onNodesChanged(self) -> None:
        """Called soon after nodes were added to the scene or removed from it."""

    def refresh(self) -> None:
        """Bring the panel in line with `parameters` and `job`."""
        raise NotImplementedError

    def enter(self) -> None:
        self.ui.pythonPath.currentPath = process.otherPython()
        self._bind()

    def exit(self) -> None:
        self._release()

    def cleanup(self) -> None:
        self._release()
        self.cancel()
        self.removeObservers()

    def storedParameters(self) -> Any:
        """The parameters, also while another module is open."""
        return self.parameters or self.parametersClass(self.logic.getParameterNode())

    def run(self, start: Callable[[], Job[Value]], then: Callable[[Value], None]) -> None:
        """Start a job, show its progress, and hand its value to `then` or tell the user why there is none."""
        if self.job:
            return
        self.tell("")
        try:
            job = self.job = start()
        except Exception as error:
            self.tellError(error)
            return

        def onFinished() -> None:
            self.job = None
            self.ui.progressRow.visible = False
            try:
                then(job.wait())
            except Exception as error:
                self.tellError(error)
            self._onModified()

        job.onProgress, job.onFinished = self._showProgress, onFinished
        self._showProgress(Progress(_("Starting"), 0.0))
        self.ui.progressRow.visible = True
        self._onModified()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def tell(self, message: str, warnings: Iterable[str] = ()) -> None:
        warnings = list(warnings)
        showNotice(self.ui.messageLabel, [message, *warnings], WARNING_COLOR if warnings else INFO_COLOR)

    def tellError(self, error: Exception) -> None:
        message = str(error)
        if not isinstance(error, InputError | Stopped):
            logging.error("AnatomyKit failed", exc_info=error)
            message = _("The work failed ({cause}). Slicer's error log has details.").format(cause=error)
        showNotice(self.ui.messageLabel, [message], INFO_COLOR if isinstance(error, Cancelled) else ERROR_COLOR)

    def confirm(self, question: str) -> bool:
        return slicer.util.confirmOkCancelDisplay(question, "AnatomyKit", textFormat=qt.Qt.PlainText)

    def _showProgress(self, progress: Progress) -> None:
        self.ui.stageLabel.text = progress.stage
        self.ui.progressBar.value = round(100 * progress.done)

    def _bind(self) -> None:
        self._release()
        self.parameters = self.storedParameters()
        self.prepare()
        self._guiTag = self.parameters.connectGui(self.ui)
        self.addObserver(self.parameters.parameterNode, "ModifiedEvent", self._onModified)
        self._onNodesSettled()

    def _release(self, *event: object) -> None:
        if self.parameters:
            self.parameters.disconnectGui(self._guiTag)
            self.removeObserver(self.parameters.parameterNode, "ModifiedEvent", self._onModified)
            self.parameters = None

    def _onSceneReady(self, *event: object) -> None:
        if self.parent.isEntered:
            self._bind()

    def _onNodesSettled(self) -> None:
        if self.parameters:
            self.onNodesChanged()
        self._onModified()

    def _onModified(self, *event: object) -> None:
        if self.parameters:
            self.refresh()
            self.cohort.refresh()


def showNotice(label: qt.QLabel, lines: Iterable[str], color: tuple[int, int, int]) -> None:
    label.textFormat = qt.Qt.PlainText
    label.text = "\n".join(filter(None, lines))
    label.styleSheet = NOTICE_STYLE % color
    label.visible = bool(label.text)


def showResult(
    result: Result | None, table: slicer.vtkMRMLTableNode | None, view: "slicer.qMRMLTableView", label: qt.QLabel
) -> None:
    """A result's table in `view` and its warnings in `label`. Each is hidden when it has nothing to show."""
    if view.mrmlTableNode() is not table:
        view.setMRMLTableNode(table)
        view.resizeColumnsToContents()
    view.visible = bool(table)
    try:
        showNotice(label, result.warnings if result else [], WARNING_COLOR)
    except InputError as error:
        showNotice(label, [str(error)], ERROR_COLOR)
