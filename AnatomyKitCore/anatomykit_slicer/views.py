"""Slicer's views and its Segment Editor. Nothing here is needed without a main window."""

import slicer


def showVolume(volume: slicer.vtkMRMLVolumeNode) -> None:
    """In the slice views, which keep their zoom and position if they show it already."""
    views = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    if any(view.GetBackgroundVolumeID() != volume.GetID() for view in views):
        slicer.util.setSliceViewerLayers(background=volume, fit=True)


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


def allowUndo(segmentation: slicer.vtkMRMLSegmentationNode) -> None:
    """Let the Segment Editor's Undo take back the change that is about to be made."""
    if (widget := getattr(slicer.modules, "SegmentEditorWidget", None)) and (
        widget.editor.segmentationNode() is segmentation
    ):
        widget.editor.saveStateForUndo()


def showPlot(chart: slicer.vtkMRMLPlotChartNode) -> None:
    if slicer.app.layoutManager():
        slicer.modules.plots.logic().ShowChartInLayout(chart)
