"""LV Snake: volumes and ejection fraction from apical ultrasound."""

from typing import Annotated

import slicer
from slicer.i18n import tr as _
from slicer.parameterNodeWrapper import Choice, WithinRange, parameterNodeWrapper

from anatomykit.echo import LV_METHODS
from anatomykit.echo.summary import lv_lines
from anatomykit_slicer.cines.widget import CineModule, CineWidget
from anatomykit_slicer.jobs import Job
from LVSnakeLib.logic import LVSnakeLogic
from LVSnakeLib.selftest import LVSnakeTest

__all__ = ["LVSnake", "LVSnakeLogic", "LVSnakeTest", "LVSnakeWidget"]


class LVSnake(CineModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        helpText = _(
            "Outlines the left ventricle in an apical cine, and measures volumes and ejection fraction. Load a cine "
            "and press Apply. Drag an anchor on any frame, or correct a frame with Edit: the numbers follow. To try "
            "it, load the simulated beating heart in Sample Data."
        )
        super().__init__(parent, _("LV Snake"), helpText)
        self.sampleName = _("Simulated beating heart")


@parameterNodeWrapper
class LVSnakeParameters:
    """Scenes keep these by name. A pixel size of 0 stands for the cine's own."""

    cine: slicer.vtkMRMLVolumeNode
    twoChamber: slicer.vtkMRMLVolumeNode
    result: slicer.vtkMRMLSequenceNode
    pixelSize: Annotated[float, WithinRange(0.0, 5.0)] = 0.0
    method: Annotated[str, Choice(list(LV_METHODS))] = "network"
    cannula: bool = False
    model: str = ""
    version: int = 1


class LVSnakeWidget(CineWidget):
    logicClass = LVSnakeLogic
    parametersClass = LVSnakeParameters
    lines = staticmethod(lv_lines)

    def start(self) -> Job[slicer.vtkMRMLSequenceNode]:
        chosen = self.parameters
        settings = chosen.pixelSize or None, chosen.twoChamber, chosen.method, chosen.cannula, chosen.model.strip()
        return self.logic.segment.start(chosen.cine, None, *settings)

    def forgetLastCine(self) -> None:
        self.storedParameters().twoChamber, self.storedParameters().cannula = None, False
        super().forgetLastCine()
