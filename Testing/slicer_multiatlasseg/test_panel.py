import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer

import AnatomyKitCore
from anatomykit.atlas.phantom import make_phantom
from anatomykit.image import write_image, write_segmentation
from anatomykit_slicer.process import worker
from anatomykit_slicer.results import Result
from anatomykit_slicer.volumes import addVolume
from host import dialect, pictures, user
from host.application import MessageBox

LIVER = "Segment_1"
CORNER = np.pad(np.ones((3, 3, 3), bool), [(0, 51), (0, 57), (0, 77)])


@pytest.fixture
def panel():
    panel = user.open_module("MultiAtlasSeg")
    yield panel
    panel.cancel()


def apply(panel, model):
    panel.ui.modelPath.currentPath = model
    assert user.click_and_wait(panel, panel.ui.applyButton) == ""
    return panel.ui.segmentationSelector.currentNode()


def start_applying(panel, model):
    """Up to the moment when the worker has the job."""
    panel.ui.modelPath.currentPath = model
    worker.stop()
    user.click(panel.ui.applyButton)
    user.wait_until(lambda: worker.process and worker.process.pid)
    return worker.process.pid


def shown(label):
    return label.text if label.visible else None


def listed(panel):
    return [panel.ui.atlasList.item(row).text() for row in range(panel.ui.atlasList.count)]


def write_atlases(folder, seeds):
    folder.mkdir()
    for seed in seeds:
        image, labels = make_phantom(seed, spacing=6)
        write_image(image, folder / f"case{seed}_image.nrrd")
        write_segmentation(labels, folder / f"case{seed}.seg.nrrd")


def test_the_sample_and_apply_give_coloured_segments_in_the_views(panel, phantom):
    slicer.util.selectModule("SegmentEditor")
    [sample] = [each for each in slicer.modules.sampleDataSources["AnatomyKit"] if each.sampleName == "Atlas phantom"]
    assert Path(sample.thumbnailFileName).exists()
    sample.customDownloader(sample)
    user.wait_until(lambda: not panel.job)
    assert "Press Apply" in shown(panel.ui.messageLabel) and len(listed(panel)) == 4
    assert panel.ui.advancedSection.collapsed and not panel.ui.editButton.enabled
    assert user.click_and_wait(panel, panel.ui.applyButton) == ""

    table = panel.ui.volumesView.mrmlTableNode()
    assert [row["Structure"] for row in user.rows_of(table)] == [each.name for each in phantom[1].structures]
    assert panel.ui.volumesView.visible and not panel.ui.progressRow.visible
    for picture in (pictures.slice_picture(panel.parameters.volume, "Axial"), pictures.picture_3d()):
        red, green, blue = np.moveaxis(np.asarray(picture, int), -1, 0)
        assert ((red > green + 25) & (green > blue)).mean() > 0.03, "the liver's colour is not to be seen"


def test_the_advanced_settings_reach_the_result(panel, model, volume):
    panel.ui.fusionBox.currentText, panel.ui.registrationBox.currentText = "majority", "affine"
    panel.ui.atlasCountBox.value, panel.ui.show3DBox.checked = 2, False
    result = apply(panel, model)
    assert '"fusion": "majority", "registration": "affine", "atlas_count": 2' in result.GetAttribute(
        "AnatomyKit.Record"
    )
    assert not result.GetSegmentation().ContainsRepresentation("Closed surface")


def test_edit_refine_undo_and_add_as_atlas(panel, own_model, volume, phantom):
    result = apply(panel, own_model)
    table, editor = panel.ui.volumesView.mrmlTableNode(), slicer.util.getModuleWidget("SegmentEditor").editor
    before = table.GetCellText(0, 1)
    user.click(panel.ui.editButton)
    assert slicer.util.moduleSelector().selectedModule == "SegmentEditor"
    assert (editor.segmentationNode(), editor.sourceVolumeNode()) == (result, volume)
    user.paint(result, volume, LIVER, CORNER)
    user.wait_until(lambda: table.GetCellText(0, 1) != before)
    edited = user.labels_of(result, volume)

    user.open_module("MultiAtlasSeg")
    assert "Refined" in user.click_and_wait(panel, panel.ui.refineButton)
    assert user.mask_of(result, LIVER, volume)[CORNER].all()
    editor.undo()
    assert np.array_equal(user.labels_of(result, volume), edited)

    panel.ui.volumeSelector.setCurrentNode(addVolume(phantom[0], "another scan"))
    MessageBox.agree = False
    user.click_and_wait(panel, panel.ui.addButton)
    assert "copy of the scan" in MessageBox.asked[0] and len(listed(panel)) == 4
    MessageBox.agree = True
    assert "scan is now an atlas" in user.click_and_wait(panel, panel.ui.addButton)
    assert listed(panel)[4:] == ["scan"]
    assert "already has an atlas named 'scan'" in user.click_and_wait(panel, panel.ui.addButton)

    panel.ui.atlasesSection.collapsed, panel.ui.atlasList.currentRow = False, 0
    assert "Phantom 1 was removed" in user.click_and_wait(panel, panel.ui.removeButton)
    assert listed(panel) == ["Phantom 2", "Phantom 3", "Phantom 4", "scan"]


def test_one_labelled_scan_starts_a_model_that_segments_the_next(panel, tmp_path):
    write_atlases(tmp_path / "atlases", [1])
    slicer.util.loadVolume(tmp_path / "atlases/case1_image.nrrd")
    panel.ui.segmentationSelector.setCurrentNode(slicer.util.loadSegmentation(tmp_path / "atlases/case1.seg.nrrd"))
    panel.ui.modelPath.currentPath, panel.ui.atlasNameEdit.text = str(tmp_path / "new"), "<i>first</i>"
    assert not panel.ui.refineButton.enabled
    user.click_and_wait(panel, panel.ui.addButton)
    assert "Start a new model" in MessageBox.asked[0] and listed(panel) == ["<i>first</i>"]
    assert panel.ui.messageLabel.textFormat == qt.Qt.PlainText

    image, truth = make_phantom(0, spacing=6)
    panel.ui.volumeSelector.setCurrentNode(volume := addVolume(image, "next"))
    found = user.mask_of(apply(panel, str(tmp_path / "new")), LIVER, volume)
    assert (found & truth.mask(1)).sum() > 0.7 * (found | truth.mask(1)).sum()


def test_a_model_is_built_from_the_scene_or_a_folder_and_evaluated(panel, tmp_path, monkeypatch):
    write_atlases(tmp_path / "atlases", [1, 2, 3])
    for seed in (1, 2, 3):
        slicer.util.loadVolume(tmp_path / f"atlases/case{seed}_image.nrrd")
        slicer.util.loadSegmentation(tmp_path / f"atlases/case{seed}.seg.nrrd")
    user.wait_until(lambda: panel.ui.sceneTable.rowCount == 3)
    panel.ui.sceneTable.cellWidget(1, 1).currentText = "(leave out)"
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "unrelated")
    user.wait_until(lambda: panel.ui.sceneTable.rowCount == 4)
    panel.ui.newModelPath.currentPath = ""
    assert "none is given" in user.click_and_wait(panel, panel.ui.buildFromSceneButton)
    panel.ui.newModelPath.currentPath = str(tmp_path / "from scene")
    assert "is built" in user.click_and_wait(panel, panel.ui.buildFromSceneButton)
    assert listed(panel) == ["case1_image", "case3_image"]

    user.click_and_wait(panel, panel.ui.evaluateButton)
    assert [float(row["Dice"]) > 0.5 for row in user.rows_of(panel.ui.evaluationView.mrmlTableNode())] == [True] * 4
    assert slicer.util.getNode("Evaluation by atlas").GetNumberOfRows() == 8
    opened = []
    monkeypatch.setattr(qt.QDesktopServices, "openUrl", opened.append)
    user.click(panel.ui.reportButton)
    assert "case3_image" in Path(opened[0].toLocalFile()).read_text("utf-8")

    panel.ui.atlasFolderPath.currentPath = str(tmp_path / "atlases")
    assert "already there" in user.click_and_wait(panel, panel.ui.buildFromFolderButton)
    panel.ui.newModelPath.currentPath = str(tmp_path / "from folder")
    user.click_and_wait(panel, panel.ui.buildFromFolderButton)
    assert listed(panel) == ["case1", "case2", "case3"]


def test_a_saved_scene_reopens_with_its_parameters_and_results_and_editing_goes_on(panel, own_model, phantom, tmp_path):
    volume = addVolume(phantom[0].crop(np.s_[:38, :, :]), "scan")
    panel.ui.fusionBox.currentText = "local"
    result = apply(panel, own_model)
    warnings = shown(panel.ui.warningsLabel)
    assert "liver" in warnings
    user.paint(result, volume, LIVER, CORNER[:38])
    labels = user.labels_of(result, volume)
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    assert shown(panel.ui.warningsLabel) is None and panel.ui.fusionBox.currentText == "patch"
    qt.QSettings().clear()
    slicer.util.loadScene(tmp_path / "scene.mrb")

    volume, result = panel.ui.volumeSelector.currentNode(), panel.ui.segmentationSelector.currentNode()
    assert (panel.ui.modelPath.currentPath, panel.ui.fusionBox.currentText) == (own_model, "local")
    assert shown(panel.ui.warningsLabel) == warnings
    table = panel.ui.volumesView.mrmlTableNode()
    user.wait_until(lambda: float(table.GetCellText(0, 1)) == pytest.approx((labels == 1).sum() * 0.064))
    assert np.array_equal(user.labels_of(result, volume), labels)
    panel.ui.modelPath.currentPath = shutil.move(own_model, str(tmp_path / "moved"))
    assert "Refined" in user.click_and_wait(panel, panel.ui.refineButton)
    assert user.mask_of(result, LIVER, volume)[CORNER[:38]].all()
    result.GetSegmentation().RemoveSegment(LIVER)
    user.wait_until(lambda: table.GetNumberOfRows() == 3)


def test_bad_input_gets_a_plain_message_and_the_panel_still_works(panel, model, phantom, tmp_path):
    assert user.click_and_wait(panel, panel.ui.applyButton) == "Volume: none is selected; load a scan and select it."
    colour = slicer.util.addVolumeFromArray(np.ones((2, 2, 2, 3), np.uint8), None, "photo", "vtkMRMLVectorVolumeNode")
    assert panel.ui.volumeSelector.currentNode() is None
    panel.parameters.volume = colour
    assert "photo: it has several values per voxel" in user.click_and_wait(panel, panel.ui.applyButton)
    panel.ui.volumeSelector.setCurrentNode(addVolume(phantom[0], "scan"))
    assert user.click_and_wait(panel, panel.ui.applyButton) == "Model: none is given; choose one."
    panel.ui.modelPath.currentPath = str(tmp_path / "nowhere")
    assert "nowhere: this is not a model" in user.click_and_wait(panel, panel.ui.applyButton)
    assert apply(panel, model)


def test_a_job_goes_on_while_another_module_is_open(panel, model, volume):
    panel.ui.modelPath.currentPath = model
    user.click(panel.ui.applyButton)
    slicer.util.selectModule("SegmentEditor")
    result = panel.job.wait()
    assert user.open_module("MultiAtlasSeg").ui.segmentationSelector.currentNode() is result


def test_an_interrupted_job_leaves_no_process_and_the_scene_as_it_was(panel, model, volume, phantom):
    def kill(pid):
        os.kill(pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)

    def interrupted(interrupt):
        pid = start_applying(panel, model)
        assert panel.ui.progressRow.visible and not panel.ui.applyButton.enabled
        interrupt(pid)
        contents = user.scene_contents()
        user.wait_until(lambda: not panel.job)
        assert user.scene_contents() == contents and not user.is_alive(pid)
        assert panel.ui.applyButton.enabled and not panel.ui.progressRow.visible
        return shown(panel.ui.messageLabel)

    contents = user.scene_contents()
    assert interrupted(lambda pid: user.click(panel.ui.cancelButton)) == "Cancelled."
    assert "ended unexpectedly" in interrupted(kill)
    assert user.scene_contents() == contents
    assert "scan was deleted" in interrupted(lambda pid: slicer.mrmlScene.RemoveNode(volume))
    addVolume(phantom[0], "scan")
    assert "scene was closed" in interrupted(lambda pid: slicer.mrmlScene.Clear())
    addVolume(phantom[0], "scan")
    assert apply(panel, model)


def test_the_other_python_is_a_setting_of_the_application_and_not_of_the_scene(panel, model, volume):
    panel.ui.modelPath.currentPath, panel.ui.pythonPath.currentPath = model, "no-such-python"
    assert "no-such-python: there is no such program" in user.click_and_wait(panel, panel.ui.applyButton)
    slicer.mrmlScene.SetSaveToXMLString(True)
    slicer.mrmlScene.Commit()
    slicer.mrmlScene.SetSaveToXMLString(False)
    assert "fusion" in slicer.mrmlScene.GetSceneXMLString()
    assert "no-such-python" not in slicer.mrmlScene.GetSceneXMLString()
    panel.ui.pythonPath.currentPath = ""


def test_the_self_test_command_runs_the_modules_tests_and_exits_with_their_outcome(model, capsys, monkeypatch):
    AnatomyKitCore.runSelfTests()
    printed = capsys.readouterr().out
    assert slicer.app.exit_status == 0 and "MultiAtlasSegTest" in printed and "skipped" not in printed, printed
    monkeypatch.setattr(sys.modules["MultiAtlasSeg"].MultiAtlasSegTest, "setUp", lambda self: self.fail("broken"))
    with pytest.raises(AssertionError, match="broken"):
        slicer.selfTests["MultiAtlasSeg"]()
    AnatomyKitCore.runSelfTests()
    assert slicer.app.exit_status == 1 and not dialect.escaped_errors


def test_the_user_is_led_to_the_least_certain_structure_first_and_shown_the_doubt(panel, atlas_model):
    addVolume(make_phantom(0, spacing=7)[0], "scan")
    view = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSliceNode")
    rows = Result(apply(panel, str(atlas_model))).record["summary"]["structures"]
    for row in sorted(rows, key=lambda row: row["confidence"])[:2]:
        assert row["name"] in user.click_and_wait(panel, panel.ui.nextDoubtButton)
        centre = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3]
        assert centre * [-1, -1, 1] == pytest.approx(row["most_doubtful_lps_mm"])
    for _ in range(2):
        assert user.click_and_wait(panel, panel.ui.doubtMapButton) == ""
    [doubt] = [node for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") if "doubt" in node.GetName()]
    assert 0 < np.mean(slicer.util.arrayFromVolume(doubt) > 0) < 0.2


def test_a_model_is_trained_from_the_panel_and_its_stages_can_be_chosen(panel, atlas_model, tmp_path):
    addVolume(make_phantom(0, spacing=7)[0], "scan")
    model = panel.ui.modelPath.currentPath = str(shutil.copytree(atlas_model, tmp_path / "model"))
    panel.parameters.refinement, panel.ui.stepsBox.value = "forest", 2
    assert "no trained forest" in user.click_and_wait(panel, panel.ui.applyButton)
    assert "held-out" in user.click_and_wait(panel, panel.ui.trainButton)
    assert Result(apply(panel, model)).record["summary"]["settings"]["refinement"] == "forest"
