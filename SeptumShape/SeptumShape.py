"""Septum Shape: how far, and which way, the septum bulges in an apical four-chamber cine."""

from typing import Annotated, Any

import slicer
from slicer.i18n import tr as _
from slicer.parameterNodeWrapper import Choice, WithinRange, parameterNodeWrapper

from anatomykit.echo import SEPTUM_METHODS
from anatomykit.echo.summary import septum_lines
from anatomykit_slicer.cines.widget import CineModule, CineWidget
from anatomykit_slicer.jobs import Job
from SeptumShapeLib.logic import SeptumShapeLogic
from SeptumShapeLib.selftest import SeptumShapeTest

__all__ = ["SeptumShape", "SeptumShapeLogic", "SeptumShapeTest", "SeptumShapeWidget"]

FOUND = "find it"


class SeptumShape(CineModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        helpText = _(
            "Outlines the septum in an apical four-chamber cine, and measures its bulge. Load a cine and press Apply. "
            "Drag an anchor along the wall, or correct a frame with Edit: the numbers follow. To try it, load the "
            "simulated heart with an assist device in Sample Data."
        )
        super().__init__(parent, _("Septum Shape"), helpText)
        self.sampleName = _("Simulated heart with an assist device")


@parameterNodeWrapper
class SeptumShapeParameters:
    """Scenes keep these by name. A pixel size of 0 stands for the cine's own."""

    cine: slicer.vtkMRMLVolumeNode
    result: slicer.vtkMRMLSequenceNode
    pixelSize: Annotated[float, WithinRange(0.0, 5.0)] = 0.0
    septumSide: Annotated[str, Choice([FOUND, "left", "right"])] = FOUND
    method: Annotated[str, Choice(list(SEPTUM_METHODS))] = "guided"
    model: str = ""
    version: int = 1


class SeptumShapeWidget(CineWidget):
    logicClass = SeptumShapeLogic
    parametersClass = SeptumShapeParameters
    lines = staticmethod(septum_lines)

    def setup(self) -> None:
        super().setup()
        self.ui.rampButton.connect("clicked()", self.onRamp)

    def settings(self) -> tuple[Any, ...]:
        chosen = self.parameters
        side = None if chosen.septumSide == FOUND else chosen.septumSide
        return chosen.pixelSize or None, side, chosen.method, chosen.model.strip()

    def start(self) -> Job[slicer.vtkMRMLSequenceNode]:
        return self.logic.measure.start(self.parameters.cine, None, *self.settings())

    def forgetLastCine(self) -> None:
        self.storedParameters().septumSide = FOUND
        super().forgetLastCine()

    def onRamp(self) -> None:
        self.writeReport(lambda folder: self.logic.ramp.start(self.ui.tablePath.currentPath, folder, *self.settings()))
