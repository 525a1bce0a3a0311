"""The z-score map and the regions' numbers, over the scan."""

from collections.abc import Sequence

import numpy as np
import slicer

from anatomykit.image import Grid, Image
from anatomykit.image.grid import FLIP_RAS_LPS, apply_affine
from anatomykit_slicer.nodes import addPoints
from anatomykit_slicer.volumes import addVolume

SHOWN_Z = (-8.0, -2.0)


def addZMap(z: Image, name: str) -> slicer.vtkMRMLScalarVolumeNode:
    """Yellow to dark red where the uptake is more than two standard deviations low, and clear elsewhere."""
    volume = addVolume(z, name)
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(*SHOWN_Z)
    display.SetThreshold(-1000, SHOWN_Z[1])
    display.SetApplyThreshold(True)
    return volume


def addNumbers(name: str) -> slicer.vtkMRMLMarkupsFiducialNode:
    node = addPoints(name, {})
    node.SetLocked(True)
    display = node.GetDisplayNode()
    display.SetGlyphScale(0.6)
    display.SetSelectedColor(1, 1, 1)
    display.SetVisibility3D(False)
    return node


def setNumbers(node: slicer.vtkMRMLMarkupsFiducialNode, points: Sequence[np.ndarray]) -> None:
    """`points` are in the world's LPS."""
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for number, point in enumerate(points, 1):
            node.AddControlPointWorld(apply_affine(FLIP_RAS_LPS, point), str(number))


def showFromBehind(volume: slicer.vtkMRMLScalarVolumeNode, grid: Grid) -> None:
    """Fill the red view with a scan as the report shows it: head up, and the patient's left at the left."""
    slicer.util.setSliceViewerLayers(background=volume)
    if manager := slicer.app.layoutManager():
        manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
    if view := slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed"):
        _, down, right = ((FLIP_RAS_LPS @ grid.affine)[:3, :3] / grid.spacing).T
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([right, -down, np.cross(down, right), apply_affine(FLIP_RAS_LPS, grid.centre)])
        slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), matrix)
        view.UpdateMatrices()
        if logic := slicer.app.applicationLogic().GetSliceLogic(view):
            logic.FitSliceToAll()


def showZMap(volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
    slicer.util.setSliceViewerLayers(foreground=volume, foregroundOpacity=0.55)
