"""A cine's result in the scene: a sequence with a segmentation for each frame, and two anchors on the frame shown."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.echo.result import CineResult
from anatomykit.image import Grid, Structure
from anatomykit.image.grid import FLIP_RAS_LPS, bounding_box
from anatomykit_slicer import nodes, segments
from anatomykit_slicer.cines.sequences import browserOf
from anatomykit_slicer.results import Result
from anatomykit_slicer.segmentations import drawingFromNode
from anatomykit_slicer.volumes import ijkToRas
from anatomykit_slicer.worker.display import Display
from anatomykit_slicer.worker.messages import finish

ANCHORS_ROLE = "AnatomyKit.Anchors"
WRITTEN_TAG = "AnatomyKit.Written"  # the checksum of a frame's mask before any edit
SEGMENT = "Segment_1"


@dataclass(frozen=True)
class Contours(Result):
    """`node` is the sequence of segmentations, and `source` the cine's sequence."""

    @classmethod
    def add(cls, solved: CineResult, source: slicer.vtkMRMLSequenceNode, columns: nodes.Columns) -> Contours:
        name, browser = solved.STRUCTURE.name, browserOf(source)
        sequence = nodes.addNode("vtkMRMLSequenceNode", name)
        sequence.SetIndexName(source.GetIndexName())
        sequence.SetIndexUnit(source.GetIndexUnit())
        sequence.SetIndexType(source.GetIndexType())
        grid = _frameGrid(source)
        for frame in range(len(solved.evidence)):
            mask = solved.mask(frame)
            item = segments.newSegmentation(_segments(mask, grid, solved.STRUCTURE))
            item.GetSegmentation().GetSegment(SEGMENT).SetTag(WRITTEN_TAG, checksum(mask, frame))
            sequence.SetDataNodeAtValue(item, source.GetNthIndexValue(frame))
        browser.AddSynchronizedSequenceNode(sequence)
        slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
        browser.SetSaveChanges(sequence, True)
        shown, anchors = (
            browser.GetProxyNode(sequence),
            nodes.addPoints(_("Anchors"), dict.fromkeys(solved.ANCHORS, (0, 0, 0))),
        )
        shown.CreateDefaultDisplayNodes()
        shown.GetDisplayNode().SetOpacity2DFill(0.15)
        anchors.SetFixedNumberOfControlPoints(True)
        anchors.GetDisplayNode().SetSelectedColor(1, 0.85, 0.3)
        for each in (shown, anchors):
            each.SetAndObserveTransformNodeID(browser.GetProxyNode(source).GetTransformNodeID())
        sequence.SetNodeReferenceID(ANCHORS_ROLE, anchors.GetID())
        table = nodes.addTable(_("{name} by frame").format(name=name), columns)
        x, y = [*columns, *columns][:2]
        plot = nodes.addPlot(_("{name} curve").format(name=name), table, x, [y])
        Result.create(solved.APPLICATION, sequence, source, table, plot, shown, anchors)
        return cls(sequence)

    @property
    def browser(self) -> slicer.vtkMRMLSequenceBrowserNode:
        return browserOf(self.node)

    @property
    def segmentation(self) -> slicer.vtkMRMLSegmentationNode:
        """The node that shows the current frame, and takes edits."""
        return self.browser.GetProxyNode(self.node)

    @property
    def volume(self) -> slicer.vtkMRMLVolumeNode | None:
        return self.source and self.browser.GetProxyNode(self.source)

    @property
    def anchors(self) -> slicer.vtkMRMLMarkupsFiducialNode | None:
        return self.node.GetNodeReference(ANCHORS_ROLE)

    @property
    def frame(self) -> int:
        return max(self.browser.GetSelectedItemNumber(), 0)

    @property
    def grid(self) -> Grid:
        """Of one frame, in the cine's own RAS."""
        if not self.source:
            raise InputError(self.node.GetName(), _("its cine was deleted"), _("load the cine and press Apply"))
        return _frameGrid(self.source)

    def setVisible(self, visible: bool) -> None:
        for each in filter(None, (self.segmentation, self.anchors)):
            each.SetDisplayVisibility(visible)

    def anchorPixels(self) -> np.ndarray:
        return self.grid.to_index(slicer.util.arrayFromMarkupsControlPoints(self.anchors))[:, :0:-1]

    def placeAnchors(self, pixels: np.ndarray) -> None:
        for number, (column, row) in enumerate(pixels if self.anchors and self.source else []):
            self.anchors.SetNthControlPointPosition(number, *self.grid.to_world([0, row, column]))  # type: ignore[union-attr]

    def correction(self, frame: int) -> np.ndarray | None:
        """The frame's mask, if the user has changed it."""
        item, grid = self._item(frame), self.grid
        drawing, mask = finish(drawingFromNode(item, inWorld=False)), np.zeros(grid.shape, bool)
        segment = next((each for each in drawing.segments if each.id == SEGMENT), None)
        if segment is None:
            return mask[0]
        if segment.layer is not None:
            layer = drawing.layers[segment.layer]
            box = grid.box_around(layer.grid.corners)
            if mask[box].size:
                mask[box] = layer.nearest_on(grid.crop(box)).array == segment.value
        item.GetSegmentation().GetSegment(SEGMENT).GetTag(WRITTEN_TAG, written := vtk.reference(""))
        return None if checksum(mask[0], frame) == str(written) else mask[0]

    def draw(self, frame: int, mask: np.ndarray, structure: Structure) -> None:
        """Replace a frame's contour, unless the user has changed it."""
        if self.correction(frame) is None:
            item = self._item(frame)
            item.GetSegmentation().GetSegment(SEGMENT).SetTag(WRITTEN_TAG, checksum(mask, frame))
            segments.replaceSegments(item, _segments(mask, self.grid, structure))

    def _item(self, frame: int) -> slicer.vtkMRMLSegmentationNode:
        return self.segmentation if frame == self.frame else self.node.GetNthDataNode(frame)


def _frameGrid(source: slicer.vtkMRMLSequenceNode) -> Grid:
    first = source.GetNthDataNode(0)
    return Grid.from_ijk(first.GetImageData().GetDimensions()[::-1], ijkToRas(first))


def _segments(mask: np.ndarray, grid: Grid, structure: Structure) -> segments.Segments:
    box = bounding_box(mask[None]) or (slice(0, 1),) * 3
    display = Display(grid.moved(FLIP_RAS_LPS), box, (mask[None][box].astype(np.uint8),), (structure,), {})
    return finish(segments.prepareSegments(display, FLIP_RAS_LPS))


def checksum(mask: np.ndarray, frame: int) -> str:
    return str(zlib.crc32(np.packbits(mask).tobytes(), frame))
