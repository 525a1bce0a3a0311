"""The septum's shape, on MRML nodes."""

from pathlib import Path

import slicer
from slicer.i18n import tr as _

from anatomykit.image.files import PathLike
from anatomykit.results.folder import REPORT
from anatomykit_slicer.cines.logic import CineLogic
from anatomykit_slicer.cines.sequences import addCine
from anatomykit_slicer.jobs import Steps
from anatomykit_slicer.logic import work
from anatomykit_slicer.paths import absolute, optional
from anatomykit_slicer.process import worker
from anatomykit_slicer.worker import cines as tasks

SAMPLE_BULGE_MM = -3.5


class SeptumShapeLogic(CineLogic):
    application = "septum"

    def loadSample(self) -> slicer.vtkMRMLScalarVolumeNode:
        from anatomykit.echo.phantom import Heart, simulate

        return addCine(simulate(Heart.assisted(SAMPLE_BULGE_MM), frames=25).cine, "Simulated assisted heart")

    @work
    def measure(
        self,
        cine: slicer.vtkMRMLNode,
        anchors: slicer.vtkMRMLMarkupsNode | None = None,
        pixelSize: float | None = None,
        septumSide: str | None = None,
        method: str = "guided",
        model: PathLike | None = None,
    ) -> Steps[slicer.vtkMRMLSequenceNode]:
        """A new result for a sequence or a volume."""
        settings = {"pixelSize": pixelSize, "septumSide": septumSide, "method": method, "model": model}
        return self._add(cine, (yield from self._solve(cine, anchors, settings)), settings)

    @work
    def ramp(
        self,
        table: PathLike,
        folder: PathLike,
        pixelSize: float | None = None,
        septumSide: str | None = None,
        method: str = "guided",
        model: PathLike | None = None,
    ) -> Steps[Path]:
        """The report of a CSV table of clips and pump speeds."""
        table, folder = absolute(table, _("Table")), absolute(folder, _("Results folder"))
        yield from worker.call(tasks.ramp, table, folder, pixelSize, septumSide, method, optional(model))
        return Path(folder) / REPORT
