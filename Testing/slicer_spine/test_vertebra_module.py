import json

import numpy as np
import pytest
import slicer

from anatomykit.image import read_segmentation
from anatomykit.image.grid import FLIP_RAS_LPS, apply_affine
from anatomykit.spine.levels import NAMES, structure_of
from anatomykit.spine.phantom import make_phantom
from anatomykit_slicer.nodes import pointsFromMarkups
from anatomykit_slicer.volumes import addVolume
from host import user

LEVELS = ["T12", "L1", "L2", "L3", "L4", "L5", "S1"]


@pytest.fixture(scope="module")
def phantom():
    whole = make_phantom(spacing=2.5)
    return whole.image.crop((slice(0, 122), slice(15, None), slice(20, 84))), whole.centres


@pytest.fixture
def panel(phantom):
    panel = user.open_module("VertebraID")
    panel.parameters.volume = addVolume(phantom[0], "CT")
    panel.parameters.segmentation = panel.logic.identify(panel.parameters.volume, show3D=False)
    return panel


def names(panel):
    """In the panel's table, which the points and the segments must agree with."""
    result, table = panel.parameters.segmentation, panel.ui.levelTable
    listed = [table.item(row, 0).text() for row in range(table.rowCount)]
    assert list(pointsFromMarkups(panel.logic.pointList(result))) == listed
    listed = [name.rstrip("?") for name in listed]
    for each in map(structure_of, listed):
        assert result.GetSegmentation().GetSegment(f"Segment_{each.label}").GetName() == each.name
    return listed


def mask(panel, label):
    return user.mask_of(panel.parameters.segmentation, f"Segment_{label}", panel.parameters.volume)


def settle(panel):
    user.wait_until(lambda: not panel.job and not panel.logic.needsRefit(panel.parameters.segmentation))
    return panel.ui.messageLabel.text


def test_the_self_tests_pass():
    from VertebraID import VertebraIDTest

    test = VertebraIDTest()
    test.runTest()
    assert test.logic.summary(test.result)["anchor"] == "pin"


def test_apply_names_the_levels_and_a_row_jumps_to_its_own(panel, phantom):
    view = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSliceNode")
    earlier = panel.parameters.segmentation
    assert user.click_and_wait(panel, panel.ui.applyButton) == ""
    assert names(panel) == LEVELS and "counted from the sacrum" in panel.ui.summaryLabel.text
    assert not panel.logic.pointList(earlier).GetDisplayVisibility()
    panel.ui.levelTable.selectRow(4)
    centre = (FLIP_RAS_LPS @ slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS()))[:3, 3]
    assert np.linalg.norm(centre - phantom[1]["L4"]) < 4 and panel.ui.nameBox.currentText == "L4"


def test_a_pin_renames_the_rest_and_keeps_edits_and_the_users_own_segment(panel, tmp_path):
    result, volume = panel.parameters.segmentation, panel.parameters.volume
    corner = np.zeros_like(mask(panel, 22))
    corner[:3, :3, :3] = True
    user.paint(result, volume, "Segment_22", corner)
    user.paint(result, volume, result.GetSegmentation().AddEmptySegment("Mine"), corner[::-1])
    edited = mask(panel, 22)
    panel.ui.levelTable.selectRow(3)
    panel.ui.nameBox.currentText = "L4"
    assert user.click_and_wait(panel, panel.ui.renameButton) == ""
    assert names(panel)[2:] == ["L3", "L4", "L5", "L6", "S1"]
    np.testing.assert_array_equal(mask(panel, 23), edited)
    np.testing.assert_array_equal(user.mask_of(result, "Mine", volume), corner[::-1])

    panel.logic.export(result, tmp_path)
    np.testing.assert_array_equal(read_segmentation(tmp_path / "labels.nii.gz").mask(23), edited)
    assert json.loads((tmp_path / "result.json").read_text())["anchor"] == "pin"
    user.click_and_wait(panel, panel.ui.resetButton)
    assert names(panel) == LEVELS
    np.testing.assert_array_equal(mask(panel, 22), edited)


def test_renaming_deleting_and_adding_points_refits(panel, phantom):
    points = panel.logic.pointList(panel.parameters.segmentation)
    points.SetNthControlPointLabel(3, "l4")
    assert settle(panel) == "" and names(panel)[-2] == "L6"
    points.SetNthControlPointLabel(4, "L4")  # a change of mind: the earlier pin gives way
    assert settle(panel) == "" and names(panel) == LEVELS
    points.SetNthControlPointLabel(4, "the broken one")
    assert "no vertebra's name" in settle(panel) and names(panel) == LEVELS

    panel.ui.levelTable.selectRow(2)
    user.click(panel.ui.deleteButton)
    assert settle(panel) == "" and names(panel)[1:] == LEVELS[2:]
    user.click(panel.ui.addButton)
    assert slicer.modules.markups.logic().GetActiveListID() == points.GetID()
    points.AddControlPoint(apply_affine(FLIP_RAS_LPS, phantom[1]["L2"]))
    assert settle(panel) == "" and names(panel) == LEVELS
    np.testing.assert_allclose(pointsFromMarkups(points)["L2"], phantom[1]["L2"], atol=0.1)


def test_pins_outlast_a_transform_and_reopening_the_scene(panel, phantom, tmp_path):
    result = panel.logic.rename(panel.parameters.segmentation, "L5", "L6")
    shift = np.eye(4)
    shift[2, 3] = 70
    user.put_under(shift, result, panel.parameters.volume, panel.logic.pointList(result))
    slicer.util.saveScene(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(tmp_path / "scene.mrb"))
    result = panel.parameters.segmentation
    assert not panel.logic.needsRefit(result)
    panel.logic.refit(result)
    assert names(panel)[-2] == "L6"
    assert np.linalg.norm(pointsFromMarkups(panel.logic.pointList(result))["L6"] - phantom[1]["L5"] - [0, 0, 70]) < 4


def test_a_scan_that_is_no_ct_gets_a_message_and_leaves_the_scene_alone():
    panel = user.open_module("VertebraID")
    panel.parameters.volume = slicer.util.addVolumeFromArray(np.random.default_rng(0).uniform(0, 900, (30, 30, 30)))
    before = user.scene_contents()
    assert "not a CT" in user.click_and_wait(panel, panel.ui.applyButton) and user.scene_contents() == before


def test_slicer_knows_every_levels_terminology():
    for structure in map(structure_of, NAMES):
        entry = slicer.vtkSlicerTerminologyEntry()
        assert slicer.modules.terminologies.logic().DeserializeTerminologyEntry(structure.terminology, entry)
        assert f"^{entry.GetTypeObject().GetCodeValue()}^" in structure.terminology
