"""Tables that follow the edits of their segmentation, whichever module is open."""

import logging
from collections.abc import Callable
from typing import Any

import qt
import slicer
import vtk

from anatomykit_slicer.jobs import Job, Steps
from anatomykit_slicer.nodes import Columns, fillTable
from anatomykit_slicer.results import Result
from anatomykit_slicer.worker.messages import finish

Measure = Callable[[slicer.vtkMRMLSegmentationNode, dict[str, Any]], Steps[Columns]]

PAUSE_MILLISECONDS = 200


class TableFollower:
    """Measures an application's results again once the brush has paused, and when a scene is opened."""

    def __init__(self, application: str, measure: Measure) -> None:
        self._application, self._measure = application, measure
        self._stale: set[str] = set()
        self._job: Job[None] | None = None
        self._pause = qt.QTimer()
        self._pause.setSingleShot(True)
        self._pause.connect("timeout()", self._start)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, self._onNodeAdded)
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            self._onNodeAdded(None, None, node)

    def catchUp(self) -> None:
        self._interrupt()
        finish(self._update())

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeAdded(self, scene: object, event: object, node: slicer.vtkMRMLNode) -> None:
        if node.IsA("vtkMRMLSegmentationNode"):
            segments = slicer.vtkSegmentation
            edits = segments.SourceRepresentationModified, segments.SegmentAdded, segments.SegmentRemoved
            for edit in (*edits, segments.SegmentModified, node.TransformModifiedEvent):
                node.AddObserver(edit, self._onEdit)

    def _onEdit(self, node: slicer.vtkMRMLSegmentationNode, event: str) -> None:
        if Result.of(node, self._application):
            self._stale.add(node.GetID())
            self._interrupt()
            self._pause.start(PAUSE_MILLISECONDS)

    def _interrupt(self) -> None:
        if self._job:
            self._job.cancel()

    def _start(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            self._pause.start(PAUSE_MILLISECONDS)
        else:
            self._job = Job(self._update())

    def _update(self) -> Steps[None]:
        for id in sorted(self._stale):
            if result := Result.of(slicer.mrmlScene.GetNodeByID(id), self._application):
                try:
                    columns = yield from self._measure(result.node, result.record["summary"])
                    if result.table:
                        fillTable(result.table, columns)
                except Exception:
                    logging.exception("AnatomyKit could not update a table")
            self._stale.discard(id)
