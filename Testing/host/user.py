"""What a user does in Slicer, and what they see."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import slicer
import vtk
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from vtk.util.numpy_support import numpy_to_vtk

from host import dialect

PATIENCE_SECONDS = 300


def open_module(name):
    slicer.util.selectModule(name)
    return slicer.util.getModuleWidget(name)


def click(button):
    assert button.enabled, f"{button.name} is disabled"
    QTest.mouseClick(dialect.unwrap(button), Qt.LeftButton)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    slicer.app.processEvents()
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
        slicer.app.processEvents()


def wait_for_all_jobs():
    """Those that follow a result too, such as its 3D surfaces."""
    from anatomykit_slicer import jobs

    wait_until(lambda: not jobs.running)


def click_and_wait(panel, button):
    """Give the message that the panel shows once the button's job has ended."""
    click(button)
    wait_for_all_jobs()
    return panel.ui.messageLabel.text


def paint(segmentation, volume, segment_id, mask, erase=False):
    """One stroke, through the logic behind the Segment Editor's Paint and Erase effects."""
    editor = slicer.util.getModuleWidget("SegmentEditor")
    editor.enter()
    logic = dialect.unwrap(editor.editor)._logic
    logic.SetSegmentationNode(segmentation)
    logic.SetSourceVolumeNode(volume)
    logic.SetCurrentSegmentID(segment_id)
    logic.UpdateReferenceGeometryImage()
    logic.ResetModifierLabelmapToDefault()
    brush = logic.GetModifierLabelmap()
    assert brush.GetDimensions()[::-1] == mask.shape, "the editor does not paint on the volume's grid"
    brush.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
    logic.SaveStateForUndo()
    mode = logic.ModificationModeRemove if erase else logic.ModificationModeAdd
    logic.ModifySegmentByLabelmap(segmentation, segment_id, brush, mode, False, False)


def mask_of(segmentation, segment_id, volume):
    """A segment on a volume's grid, as Slicer itself exports it."""
    return slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, segment_id, volume) > 0


def labels_of(segmentation, volume):
    """A result as a label image, by the numbers that end its segments' IDs."""
    labels = np.zeros(slicer.util.arrayFromVolume(volume).shape, np.int32)
    for segment_id in segmentation.GetSegmentation().GetSegmentIDs():
        labels[mask_of(segmentation, segment_id, volume)] = int(segment_id.rpartition("_")[2])
    return labels


def rows_of(table):
    columns = range(table.GetNumberOfColumns())
    return [
        {table.GetColumnName(column): table.GetCellText(row, column) for column in columns}
        for row in range(table.GetNumberOfRows())
    ]


def put_under(transform, *nodes):
    """`transform` is a matrix in RAS, or a VTK transform."""
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    if isinstance(transform, vtk.vtkAbstractTransform):
        parent.SetAndObserveTransformToParent(transform)
    else:
        slicer.util.updateTransformMatrixFromArray(parent, transform)
    for node in nodes:
        node.SetAndObserveTransformNodeID(parent.GetID())
    return parent


def scene_contents():
    return [(node.GetID(), node.GetName()) for node in slicer.mrmlScene.GetNodes()]


def is_alive(pid):
    if sys.platform == "win32":
        from anatomykit_slicer.worker.server import _is_running

        return _is_running(pid)
    try:
        os.kill(pid, 0)
        return sys.platform != "linux" or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False
