"""The left ventricle's function, on MRML nodes."""

from typing import cast

import slicer

from anatomykit import echo
from anatomykit.echo.lv import LVResult
from anatomykit.image.files import PathLike
from anatomykit_slicer.cines.follower import SECOND_VIEW_ROLE, follow
from anatomykit_slicer.cines.logic import CineLogic
from anatomykit_slicer.cines.sequences import addCine, cineFromNode
from anatomykit_slicer.jobs import Steps
from anatomykit_slicer.logic import work


class LVSnakeLogic(CineLogic):
    application = "lv"

    def loadSample(self) -> slicer.vtkMRMLScalarVolumeNode:
        from anatomykit.echo.phantom import simulate

        return addCine(simulate(frames=25).cine, "Simulated heart")

    @work
    def segment(
        self,
        cine: slicer.vtkMRMLNode,
        anchors: slicer.vtkMRMLMarkupsNode | None = None,
        pixelSize: float | None = None,
        twoChamber: slicer.vtkMRMLNode | None = None,
        method: str = "network",
        cannula: bool = False,
        model: PathLike | None = None,
    ) -> Steps[slicer.vtkMRMLSequenceNode]:
        """A new result for a sequence or a volume. `twoChamber` gets its own, whose edits count in this one too."""
        settings = {"pixelSize": pixelSize, "method": method, "cannula": cannula, "model": model}
        solved = yield from self._solve(cine, anchors, settings)
        if not twoChamber:
            return self._add(cine, solved, settings)
        calibrated = (yield from cineFromNode(twoChamber)).calibrated
        itsSettings = settings | {"pixelSize": None if calibrated else pixelSize}
        second = yield from self._solve(twoChamber, None, itsSettings)
        echo.biplane(cast(LVResult, solved), cast(LVResult, second))  # may refuse, so before the scene changes
        other, result = self._add(twoChamber, second, itsSettings), self._add(cine, solved, settings)
        result.SetNodeReferenceID(SECOND_VIEW_ROLE, other.GetID())
        follow(result).show(solved)
        return result
