import json

import numpy as np
import PIL.Image
import pytest
import slicer
from kidney.children import child, displayed
from kidney.dicom_files import write_nm

from anatomykit import InputError, kidney
from anatomykit.image import read_segmentation
from anatomykit.kidney.cases import read_cases
from anatomykit.kidney.demo import demo_patient
from host import user

ACCEPT, REJECT = 5, 6


@pytest.fixture
def panel():
    panel = user.open_module("KidneyLesion")
    panel.useVolumes(panel.logic.loadSample())
    assert user.click_and_wait(panel, panel.ui.applyButton) == ""
    return panel


def mask(panel, label):
    return user.mask_of(panel.parameters.segmentation, f"Segment_{label}", panel.parameters.volume)


def z_map(segmentation):
    return slicer.util.arrayFromVolume(segmentation.GetNodeReference("AnatomyKit.ZMap")).copy()


def statuses(panel):
    return [panel.ui.regionTable.item(row, 4).text() for row in range(panel.ui.regionTable.rowCount)]


def edit(panel, label, where, erase=False):
    """Paint in the Segment Editor, and wait for the numbers to follow."""
    result, volume = panel.parameters.segmentation, panel.parameters.volume
    before = result.GetAttribute("AnatomyKit.Record")
    user.click(panel.ui.editButton)
    user.paint(result, volume, f"Segment_{label}", where, erase)
    user.wait_until(lambda: result.GetAttribute("AnatomyKit.Record") != before)
    user.open_module("KidneyLesion")


def lower_part(kidney_mask, share):
    rows = np.arange(kidney_mask.shape[1])[:, None]
    return kidney_mask & (rows > np.quantile(np.argwhere(kidney_mask)[:, 1], 1 - share))


def test_the_self_tests_pass():
    from KidneyLesion import KidneyLesionTest

    test = KidneyLesionTest()
    test.runTest()
    assert test.logic.summary(test.result)["abnormal"]


def test_apply_gives_the_librarys_result_as_segments_and_an_overlay(panel):
    expected, result = kidney.analyze(demo_patient().scan()), panel.parameters.segmentation
    assert panel.logic.summary(result) == expected.summary
    for label in (1, 2, 3):
        np.testing.assert_array_equal(mask(panel, label), expected.segmentation.mask(label))
    np.testing.assert_array_equal(z_map(result), expected.z_image.array)
    assert f"left {expected.summary['split_function_percent']['left']} %" in panel.ui.summaryLabel.text


def test_one_click_rejects_a_region_and_another_accepts_it(panel):
    before = [mask(panel, label) for label in (1, 2, 3)]
    user.click(panel.ui.regionTable.cellWidget(0, REJECT))
    assert statuses(panel)[0] == "rejected" and mask(panel, 3).sum() < before[2].sum()
    user.click(panel.ui.regionTable.cellWidget(0, ACCEPT))
    assert statuses(panel)[0] == "confirmed"
    np.testing.assert_array_equal([mask(panel, label) for label in (1, 2, 3)], before)


def test_a_corrected_outline_updates_every_number(panel):
    result = panel.parameters.segmentation
    before, z, text = panel.logic.summary(result), z_map(result), panel.ui.summaryLabel.text
    edit(panel, 2, lower_part(mask(panel, 2), 0.25), erase=True)
    after = panel.logic.summary(result)
    assert after["kidneys"][1]["length_mm"] < before["kidneys"][1]["length_mm"] - 5
    assert after["split_function_percent"]["right"] < before["split_function_percent"]["right"] - 2
    assert panel.ui.summaryLabel.text != text and np.count_nonzero(z_map(result)) < np.count_nonzero(z)


def test_a_painted_defect_reaches_the_report_and_the_training_folder(panel, tmp_path):
    right = mask(panel, 2)
    edit(panel, 3, lower_part(right, 0.15))
    assert "lower pole of the right kidney" in panel.ui.summaryLabel.text
    np.testing.assert_array_equal(mask(panel, 2), right)
    report = panel.logic.export(panel.parameters.segmentation, tmp_path / "result")
    assert "lower pole of the right kidney" in report.read_text() and "Edited in review" in report.read_text()
    np.testing.assert_array_equal(read_segmentation(tmp_path / "result/labels.nii.gz").mask(3), mask(panel, 3))
    panel.ui.casesPath.currentPath = str(tmp_path / "cases")
    assert "equivocal" in user.click_and_wait(panel, panel.ui.saveCaseButton)
    while "equivocal" in statuses(panel):
        user.click(panel.ui.regionTable.cellWidget(statuses(panel).index("equivocal"), ACCEPT))
    assert "saved" in user.click_and_wait(panel, panel.ui.saveCaseButton)
    np.testing.assert_array_equal(next(read_cases(tmp_path / "cases")[0]).marks.defects, mask(panel, 3)[0])
    panel.ui.newModelPath.currentPath = str(tmp_path / "model")
    assert "at least 10" in user.click_and_wait(panel, panel.ui.trainButton)


def test_no_stale_number_stays_beside_marks_that_cannot_be_measured(panel):
    corner = np.zeros_like(mask(panel, 3))
    corner[0, :4, :4] = True
    edit(panel, 3, corner)
    assert panel.ui.summaryLabel.text == "" and "outside the kidneys" in panel.ui.warningsLabel.text


def test_a_review_goes_on_after_the_scene_is_reopened(panel, tmp_path):
    user.click(panel.ui.regionTable.cellWidget(0, ACCEPT))
    before = panel.logic.summary(panel.parameters.segmentation)
    slicer.util.saveScene(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(tmp_path / "scene.mrb"))
    assert panel.logic.summary(panel.parameters.segmentation) == before
    user.click(panel.ui.regionTable.cellWidget(0, REJECT))
    assert statuses(panel)[0] == "rejected"


def test_a_stack_that_slicer_loaded_is_split_by_detector(tmp_path):
    patient, logic = child("low"), user.open_module("KidneyLesion").logic
    path = write_nm(tmp_path / "a.dcm", patient.anterior, patient.posterior, pixel_mm=patient.camera.pixel_mm)
    stack = slicer.util.addVolumeFromArray(np.array([patient.anterior, patient.posterior]))
    stack.AddDefaultStorageNode()
    stack.GetStorageNode().SetFileName(str(path))
    expected = json.dumps(kidney.analyze(path).summary)
    assert json.dumps(logic.summary(logic.analyze(stack))) == expected
    assert json.dumps(logic.summary(logic.analyze(*logic.load([path])))) == expected
    with pytest.raises(InputError, match="only pinhole"):
        logic.load([write_nm(tmp_path / "b.dcm", patient.posterior, detectors=[{"CollimatorType": "PINH"}])])


def test_a_picture_needs_its_view_and_nothing_carries_over_to_the_next_scan(panel, tmp_path):
    sample = panel.parameters.volume
    PIL.Image.fromarray(displayed(child("healthy").posterior)).save(tmp_path / "a.png")
    panel.ui.filePath.currentPath = str(tmp_path / "a.png")
    user.click_and_wait(panel, panel.ui.loadButton)
    assert "view is not stated" in user.click_and_wait(panel, panel.ui.applyButton)
    panel.parameters.view, panel.parameters.pixelSize = "posterior", 2.0
    user.click_and_wait(panel, panel.ui.applyButton)
    assert "approximate, posterior view" in panel.ui.summaryLabel.text
    panel.ui.volumeSelector.setCurrentNode(sample)
    assert (panel.parameters.view, panel.parameters.pixelSize) == ("as the file says", 0)
