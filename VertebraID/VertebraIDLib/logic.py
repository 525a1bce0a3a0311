"""Vertebra naming on MRML nodes. Each `@work` method waits for its value; its `.start` gives a Job."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import slicer
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.image.files import PathLike
from anatomykit.spine.hints import Hints, checked_level
from anatomykit.spine.levels import level_named
from anatomykit_slicer import nodes, segments, surfaces
from anatomykit_slicer.jobs import Steps, watching
from anatomykit_slicer.logic import AnatomyKitLogic, work
from anatomykit_slicer.paths import absolute
from anatomykit_slicer.process import worker
from anatomykit_slicer.results import Result
from anatomykit_slicer.segmentations import SURFACE, drawingFromNode, resultSegmentIds
from anatomykit_slicer.volumes import addVolume, checkVolume, imageFromVolume
from VertebraIDLib import points, tasks
from VertebraIDLib.level_table import columnsOf

APPLICATION = "spine"
POINTS_ROLE = "AnatomyKit.Points"

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
Segmentation: TypeAlias = slicer.vtkMRMLSegmentationNode


class VertebraIDLogic(AnatomyKitLogic):
    def loadSample(self) -> Volume:
        from anatomykit.spine.phantom import make_phantom

        return addVolume(make_phantom().image, _("Spine phantom"))

    @work
    def identify(self, volume: Volume, model: PathLike | None = None, show3D: bool = True) -> Steps[Segmentation]:
        """A new segmentation, with a list of named points and a table. Its 3D surfaces follow a moment later."""
        checkVolume(volume)
        folder, frame = absolute(model, _("Model")) if model else None, segments.frameBeside(volume)

        def prepare() -> Steps[tuple[tasks.Answer, segments.Segments]]:
            answer = yield from worker.call(tasks.identify, (yield from imageFromVolume(volume)), folder)
            return answer, (yield from segments.prepareSegments(answer.display, frame))

        answer, prepared = yield from watching(prepare(), volume)
        node, name = segments.newSegmentation(prepared), volume.GetName()
        segments.addBeside(node, volume, _("{name} vertebrae").format(name=name))
        pointList = points.addPointList(_("{name} centres").format(name=name), node.GetTransformNodeID())
        node.SetNodeReferenceID(POINTS_ROLE, pointList.GetID())
        table = nodes.addTable(_("{name} levels").format(name=name), {})
        _show(Result.create(APPLICATION, node, volume, table, None, pointList), answer, folder)
        if show3D:
            surfaces.show3D(node, centre=True)
        return node

    def summary(self, segmentation: Segmentation) -> dict[str, Any]:
        """As `result.json`, from the last fit."""
        return _result(segmentation).record["summary"]

    def pointList(self, segmentation: Segmentation) -> points.PointList:
        """Rename, add, move or delete its points, then call `refit`."""
        if not (node := _result(segmentation).node.GetNodeReference(POINTS_ROLE)):
            raise InputError(segmentation.GetName(), _("its points were deleted"), _("press Apply for a new result"))
        return node

    def needsRefit(self, segmentation: Segmentation) -> bool:
        return points.differ(_result(segmentation).record["marks"], points.marksOf(self.pointList(segmentation)))

    @work
    def rename(self, segmentation: Segmentation, old: str, new: str) -> Steps[Segmentation]:
        """Pin the vertebra that is called `old` as `new`. The others follow."""
        node, wanted = self.pointList(segmentation), checked_level(old)
        marks = points.marksOf(node)
        if not (found := [at for label, at in marks.values() if level_named(label.rstrip("?")) == wanted]):
            raise InputError(
                segmentation.GetName(), _("it has no {name}").format(name=old), _("choose one from the list")
            )
        return (yield from self._refit(segmentation, Hints([(new, found[0])])))

    @work
    def refit(self, segmentation: Segmentation) -> Steps[Segmentation]:
        """Follow the changes made to the point list. Edits of the segments are kept; refused changes are undone."""
        return (yield from self._refit(segmentation, Hints()))

    @work
    def reset(self, segmentation: Segmentation) -> Steps[Segmentation]:
        """Forget every pin and every added, moved or deleted point."""
        return (yield from self._refit(segmentation, None))

    @work
    def export(self, segmentation: Segmentation, folder: PathLike) -> Steps[Path]:
        """Write the report, `result.json` and the labels, as edited. Gives the report's path."""
        folder = absolute(folder, _("Results folder"))
        if self.needsRefit(segmentation):
            yield from self._refit(segmentation, Hints())
        yield from worker.call(tasks.write, (yield from _shown(_result(segmentation))), folder)
        return Path(folder) / "report.html"

    def jumpTo(self, segmentation: Segmentation, number: int) -> None:
        """Centre the slice views on the point of that number, counted from 0."""
        slicer.modules.markups.logic().JumpSlicesToNthPointInMarkup(self.pointList(segmentation).GetID(), number, True)

    def _refit(self, segmentation: Segmentation, more: Hints | None) -> Steps[Segmentation]:
        result, node = _result(segmentation), self.pointList(segmentation)
        record, frame = result.record, segments.frameOf(segmentation)

        def prepare() -> Steps[tuple[tasks.Answer, segments.Segments]]:
            while True:  # again if the user went on editing points meanwhile
                marks, hints = points.marksOf(node), Hints()
                if more:
                    hints = points.hintsAfter(Hints(**record["hints"]), record["marks"], marks)
                    hints = Hints([*hints.pins, *more.pins], hints.added, hints.removed)
                inWorld = points.transformed(hints, np.linalg.inv(frame))
                answer = yield from worker.call(tasks.refit, (yield from _shown(result)), inWorld)
                prepared = yield from segments.prepareSegments(answer.display, frame)
                if marks == points.marksOf(node):
                    return answer, prepared

        try:
            answer, prepared = yield from watching(prepare(), segmentation, node, *filter(None, [result.source]))
        except InputError:
            result.remember({**record, "marks": points.restore(node, record["marks"])})
            raise
        _exchangeSegments(segmentation, prepared)
        _show(result, answer, record["model"])
        return segmentation


def _result(segmentation: Segmentation | None) -> Result:
    if not (result := Result.of(segmentation, APPLICATION)):
        name = segmentation.GetName() if segmentation else _("Result")
        raise InputError(name, _("it did not come from this module"), _("press Apply"))
    return result


def _shown(result: Result) -> Steps[tasks.Shown]:
    if not result.source:
        raise InputError(result.node.GetName(), _("its CT is no longer in the scene"), _("load it and press Apply"))
    record = result.record
    hints = points.transformed(Hints(**record["hints"]), np.linalg.inv(segments.frameOf(result.node)))
    image = yield from imageFromVolume(result.source)
    return tasks.Shown(image, record["model"], hints, (yield from drawingFromNode(result.node)))


def _show(result: Result, answer: tasks.Answer, model: str | None) -> None:
    frame = segments.frameOf(result.node)
    marks = points.show(result.node.GetNodeReference(POINTS_ROLE), answer.summary, frame)
    if result.table:
        nodes.fillTable(result.table, columnsOf(answer.summary))
    hints = asdict(points.transformed(answer.hints, frame))
    result.remember({"summary": answer.summary, "model": model, "hints": hints, "marks": marks})


def _exchangeSegments(node: Segmentation, prepared: segments.Segments) -> None:
    """New segments for the result's own, since names and label values change together. The user's own stay."""
    segmentation, source = node.GetSegmentation(), segments.newSegmentation(prepared).GetSegmentation()
    had3D = segmentation.ContainsRepresentation(SURFACE)
    with slicer.util.NodeModify(node):
        if had3D:
            node.RemoveClosedSurfaceRepresentation()
        for id in resultSegmentIds(segmentation).values():
            segmentation.RemoveSegment(id)
        for id in source.GetSegmentIDs():
            segmentation.AddSegment(source.GetSegment(id), "" if segmentation.GetSegment(id) else id)
    if had3D:
        surfaces.show3D(node)
