"""Slicer's views and its Segment Editor. Nothing here is needed without a main window."""

import slicer


def showVolume(volume: slicer.vtkMRMLVolumeNode) -> None:
    """In the slice views, which keep their zoom and position if they show it already."""
    views = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    if any(view.GetBackgroundVolumeID() != volume.GetID() for view in views):
        slicer.util.setSliceViewerLayers(background=volume, fit=True)


def showInItsPlane(volume: slicer.vtkMRMLVolumeNode) -> None:
    slicer.util.setSliceViewerLayers(background=volume, fit=True, rotateToVolumePlane=bool(slicer.app.layoutManager()))


def showLabelled(volume: slicer.vtkMRMLVolumeNode, segmentation: slicer.vtkMRMLSegmentationNode) -> None:
    """With no other segmentation over it, as another patient's may lie in the same place."""
    for each in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        each.SetDisplayVisibility(each is segmentation)
    showInItsPlane(volume)


def centre3DViews() -> None:
    if slicer.app.layoutManager():
        slicer.util.resetThreeDViews()


def openSegmentEditor(segmentation: slicer.vtkMRMLSegmentationNode, volume: slicer.vtkMRMLVolumeNode | None) -> None:
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    segmentation.SetDisplayVisibility(True)
    editor.setSegmentationNode(segmentation)  # before it opens, or it would add an empty segmentation
    slicer.util.selectModule("SegmentEditor")
    editor.setSegmentationNode(segmentation)
    if volume:
        editor.setSourceVolumeNode(volume)
        showVolume(volume)


def allowOverlap(allowed: bool = True) -> None:
    """Whether painting a segment in the Segment Editor leaves the others as they are."""
    if editor := slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode"):
        editor.SetOverwriteMode(editor.OverwriteNone if allowed else editor.OverwriteAllSegments)


def allowUndo(segmentation: slicer.vtkMRMLSegmentationNode) -> None:
    """Let the Segment Editor's Undo take back the change that is about to be made."""
    if (widget := getattr(slicer.modules, "SegmentEditorWidget", None)) and (
        widget.editor.segmentationNode() is segmentation
    ):
        widget.editor.saveStateForUndo()


def showPlot(chart: slicer.vtkMRMLPlotChartNode) -> None:
    if slicer.app.layoutManager():
        slicer.modules.plots.logic().ShowChartInLayout(chart)
