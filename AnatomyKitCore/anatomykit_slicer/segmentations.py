"""Reading segmentation nodes. They are never changed here."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.image import Structure
from anatomykit_slicer.jobs import Steps
from anatomykit_slicer.volumes import ijkToRas, imageInNode, imageInWorld
from anatomykit_slicer.worker.drawing import Drawing, DrawnSegment, LabelMap, Labels

LABELMAP = "Binary labelmap"
SURFACE = "Closed surface"
LABEL_TAG = "AnatomyKit.Label"  # the editor may renumber a segment's voxels; this stays


def labelsFromNode(node: slicer.vtkMRMLNode | None) -> Steps[Labels]:
    """A copy of a segmentation or a label map volume, in world coordinates."""
    if node and node.IsA("vtkMRMLSegmentationNode"):
        drawing = yield from drawingFromNode(node)
        return replace(drawing, layers=tuple(replace(layer, array=layer.array.copy()) for layer in drawing.layers))
    if not (node and node.IsA("vtkMRMLLabelMapVolumeNode") and node.GetImageData()):
        raise InputError(node.GetName() if node else _("Labels"), _("there are no labels"), _("select a segmentation"))
    image = yield from imageInWorld(node, node.GetImageData(), ijkToRas(node), labels=True)
    colors = node.GetDisplayNode() and node.GetDisplayNode().GetColorNode()
    names = {}
    if colors and not colors.GetSingletonTag():  # Slicer's built-in tables know nothing of these labels
        names = {n: colors.GetColorName(n) for n in range(colors.GetNumberOfColors()) if colors.GetColorDefined(n)}
    return LabelMap(replace(image, array=image.array.copy()), names)


def drawingFromNode(node: slicer.vtkMRMLSegmentationNode, inWorld: bool = True) -> Steps[Drawing]:
    """In world LPS, or else the node's own RAS. The layers are views of its voxels, good until its next edit."""
    segmentation = node.GetSegmentation()
    if segmentation.GetNumberOfSegments() and not segmentation.ContainsRepresentation(LABELMAP):
        segmentation = slicer.vtkSegmentation()
        segmentation.DeepCopy(node.GetSegmentation())
        if not segmentation.CreateRepresentation(LABELMAP):
            remedy = _("convert it in the Segmentations module")
            raise InputError(node.GetName(), _("it cannot be turned into a label map"), remedy)
    labels, fromResult = _labels(segmentation)
    labelmaps: list[slicer.vtkOrientedImageData] = []
    segments, unspecified = [], slicer.vtkSegment().GetTerminology()
    for id, label in labels.items():
        segment = segmentation.GetSegment(id)
        labelmap = segment.GetRepresentation(LABELMAP)
        drawn = labelmap and not labelmap.IsEmpty() and labelmap.GetPointData().GetScalars() is not None
        if drawn and labelmap not in labelmaps:
            labelmaps.append(labelmap)
        terminology = "" if segment.GetTerminology() == unspecified else segment.GetTerminology()
        structure = Structure(label, segment.GetName() or id, segment.GetColor(), terminology)
        layer = labelmaps.index(labelmap) if drawn else None
        segments.append(DrawnSegment(id, structure, layer, segment.GetLabelValue(), id in fromResult))
    layers = []
    for labelmap in labelmaps:
        matrix = vtk.vtkMatrix4x4()
        labelmap.GetImageToWorldMatrix(matrix)
        voxels = node, labelmap, slicer.util.arrayFromVTKMatrix(matrix)
        layers.append((yield from imageInWorld(*voxels, labels=True)) if inWorld else imageInNode(*voxels))
    return Drawing(tuple(layers), tuple(segments), node.GetName())


def volumesInMl(drawing: Drawing) -> Steps[dict[str, float]]:
    """By segment ID."""
    volumes = {segment.id: 0.0 for segment in drawing.segments}
    for number, layer in enumerate(drawing.layers):
        segments = [segment for segment in drawing.segments if segment.layer == number]
        counts = np.zeros(len(segments), np.int64)
        for plane in layer.array:
            drawn = plane[plane != 0]
            counts += [np.count_nonzero(drawn == segment.value) for segment in segments]
            yield None
        volumes |= {each.id: count * layer.grid.voxel_mm3 / 1000 for each, count in zip(segments, counts.tolist())}
    return volumes


def resultSegmentIds(segmentation: slicer.vtkSegmentation) -> dict[int, str]:
    """The segments that AnatomyKit made, by label. A copy of one is the user's own."""
    ids: dict[int, str] = {}
    for id in segmentation.GetSegmentIDs():
        if segmentation.GetSegment(id).GetTag(LABEL_TAG, tag := vtk.reference("")) and str(tag).isdecimal():
            ids.setdefault(int(str(tag)), id)
    return ids


def _labels(segmentation: slicer.vtkSegmentation) -> tuple[dict[str, int], set[str]]:
    """A distinct label for each segment ID, and the IDs that keep a result's label."""
    ids = resultSegmentIds(segmentation)
    fromResult = set(ids.values())
    for id in segmentation.GetSegmentIDs():
        if id not in fromResult:
            wishes = itertools.count(max(segmentation.GetSegment(id).GetLabelValue(), 1))
            ids[next(label for label in wishes if label not in ids)] = id
    labels = {id: label for label, id in ids.items()}
    return {id: labels[id] for id in segmentation.GetSegmentIDs()}, fromResult


def referenceVolume(node: slicer.vtkMRMLNode) -> slicer.vtkMRMLVolumeNode | None:
    """The volume that a segmentation was drawn on, if Slicer knows it."""
    return node.GetNodeReference(slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole())
