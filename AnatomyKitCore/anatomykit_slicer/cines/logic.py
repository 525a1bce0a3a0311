"""The logic that both cine modules share. Each `@work` method waits for its value; its `.start` gives a Job."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.echo.anchors import Constraints
from anatomykit.echo.result import CineResult
from anatomykit.image.files import PathLike
from anatomykit.image.grid import FLIP_RAS_LPS, apply_affine
from anatomykit_slicer.cines import follower
from anatomykit_slicer.cines.contours import Contours
from anatomykit_slicer.cines.sequences import addCine, browserOf, cineFromNode, sequenceOf
from anatomykit_slicer.jobs import Steps, watching
from anatomykit_slicer.logic import AnatomyKitLogic, work
from anatomykit_slicer.paths import absolute, optional
from anatomykit_slicer.process import worker
from anatomykit_slicer.worker import cines as tasks
from anatomykit_slicer.worker.messages import finish


class CineLogic(AnatomyKitLogic):
    """A result is a sequence of segmentations; `contours` gives its anchors, table and plot."""

    application: str

    @work
    def load(self, path: PathLike) -> Steps[slicer.vtkMRMLScalarVolumeNode]:
        """The volume that shows a new sequence. It is not named after the file, which may be named after a patient."""
        return addCine((yield from watching(worker.call(tasks.read, absolute(path, _("File"))))), _("Cine"))

    def contours(self, result: slicer.vtkMRMLNode | None) -> Contours:
        return Contours.required(result, self.application)

    @work
    def summary(self, result: slicer.vtkMRMLSequenceNode) -> Steps[dict[str, Any]]:
        """As `result.json`, with every drag and edit counted."""
        return (yield from self._current(result)).summary

    def resetAnchors(self, result: slicer.vtkMRMLSequenceNode) -> None:
        """Go back to the proposed anchors. Edited frames stay."""
        follower.follow(self.contours(result).node).pin(0, None)

    @work
    def export(self, result: slicer.vtkMRMLSequenceNode, folder: PathLike) -> Steps[Path]:
        """Write the report, `result.json` and the labels, as edited. Gives the report's path."""
        return (yield from self.writeResult((yield from self._current(result)), folder))

    def _current(self, result: slicer.vtkMRMLSequenceNode) -> Steps[CineResult]:
        return watching(follower.follow(self.contours(result).node).current(), result)

    def _solve(
        self, cine: slicer.vtkMRMLNode | None, anchors: slicer.vtkMRMLMarkupsNode | None, settings: dict[str, Any]
    ) -> Steps[CineResult]:
        """`anchors` are two points on the frame that is shown."""
        sequence = sequenceOf(cine)
        frame = max(browserOf(sequence).GetSelectedItemNumber(), 0) if sequence else 0
        settings["model"] = optional(settings["model"])
        evidence = yield from watching(follower.analyse(cine, settings), *filter(None, [sequence or cine]))
        pins = {}
        if anchors:
            points = pointsIn(anchors, browserOf(sequence).GetProxyNode(sequence) if sequence else cine)
            pins[frame] = evidence.grid.to_index(points)[:, :0:-1]
        return follower.solve(self.application, evidence, Constraints(pins), settings)

    def _add(
        self, cine: slicer.vtkMRMLNode, solved: CineResult, settings: dict[str, Any]
    ) -> slicer.vtkMRMLSequenceNode:
        """A plain volume is copied into a sequence, which the contours then follow."""
        source = sequenceOf(cine)
        if not source or source.GetNumberOfDataNodes() != len(solved.evidence):
            copy = addCine(finish(cineFromNode(cine)), _("Cine"))
            copy.SetAndObserveTransformNodeID(cine.GetTransformNodeID() if cine.IsA("vtkMRMLVolumeNode") else None)
            source = sequenceOf(copy)
        contours = Contours.add(solved, source, follower.CURVES[self.application](solved.summary))
        pins = {frame: pixels.tolist() for frame, pixels in solved.constraints.pins.items()}
        contours.remember({"settings": settings, "pins": pins})
        follower.followScenes()
        follower.follow(contours.node).show(solved)
        return contours.node


def pointsIn(anchors: slicer.vtkMRMLMarkupsNode, volume: slicer.vtkMRMLVolumeNode) -> np.ndarray:
    """Two control points, in the LPS of the volume before any transform."""
    if anchors.GetNumberOfDefinedControlPoints() != 2 or anchors.GetNumberOfControlPoints() != 2:
        raise InputError(anchors.GetName(), _("it does not have exactly two points"), _("place the two anchors"))
    points = np.zeros((2, 3))
    for world, own in zip(slicer.util.arrayFromMarkupsControlPoints(anchors, world=True), points):
        volume.TransformPointFromWorld(world, own)
    return apply_affine(FLIP_RAS_LPS, points)
