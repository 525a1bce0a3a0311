import json

import numpy as np
import pytest
import slicer
from echo.dicom_files import region, write_dicom

from anatomykit import InputError, echo
from anatomykit.echo.phantom import Heart, simulate
from anatomykit.image import Image, read_image, write_image
from anatomykit.image.cine import Cine
from anatomykit.image.cine_files import read_cine
from anatomykit_slicer import nodes
from anatomykit_slicer.cines.sequences import addCine, cineFromNode, sequenceOf
from anatomykit_slicer.volumes import addVolume
from anatomykit_slicer.worker.messages import finish
from host import user

EF = "ejection_fraction_percent"
SYSTOLE = 4


@pytest.fixture(scope="module")
def heart():
    return simulate(frames=8, frames_per_beat=10, pixel=0.7)


def applied(module, cine):
    panel = user.open_module(module)
    panel.useCine(addCine(cine, "Cine"))
    assert user.click_and_wait(panel, panel.ui.applyButton) == ""
    return panel, panel.logic.contours(panel.parameters.result)


def shown(contours, frame):
    contours.browser.SetSelectedItemNumber(frame)
    return user.mask_of(contours.segmentation, "Segment_1", contours.volume)[0]


def wait_for_new_numbers(contours, before):
    user.wait_until(lambda: contours.record["summary"] != before or contours.record["problem"])
    return contours.record["summary"]


def drag(contours, number, right, down):
    contours.anchors.SetNthControlPointPosition(
        number, *np.add(contours.anchors.GetNthControlPointPosition(number), [-right, -down, 0])
    )


@pytest.mark.parametrize("name", ["LVSnake", "SeptumShape"])
def test_the_self_tests_pass(name):
    getattr(__import__(name), f"{name}Test")().runTest()


def test_contours_and_anchors_follow_the_browser_and_equal_the_librarys(heart):
    panel, contours = applied("LVSnake", heart.cine)
    expected = echo.segment_lv(heart.cine)
    for frame in (0, SYSTOLE, 2):
        assert (shown(contours, frame) != expected.mask(frame)).sum() < 5
        assert contours.anchorPixels() == pytest.approx(
            expected.evidence.window.to_frame(expected.anchors[frame]), abs=0.1
        )
    summary = panel.logic.summary(contours.node)
    assert not contours.record["pins"] and not any(each["corrected"] for each in summary["frames"])
    assert f"{summary[EF]:.1f} %" in panel.ui.summaryLabel.text
    assert float(user.rows_of(contours.table)[2]["Volume (ml)"]) == pytest.approx(
        summary["frames"][2]["volume_ml"], abs=0.01
    )


def test_a_drag_redraws_its_frame_at_once_and_then_the_others(heart):
    panel, contours = applied("LVSnake", heart.cine)
    first, before, area = shown(contours, 0).sum(), contours.record["summary"], shown(contours, 3).sum()
    drag(contours, 1, 0, -10)
    assert shown(contours, 3).sum() < 0.97 * area
    after = wait_for_new_numbers(contours, before)
    assert after["frames"][3]["anchors"]["lateral"][1] == pytest.approx(
        before["frames"][3]["anchors"]["lateral"][1] - 10, abs=0.05
    )
    assert shown(contours, 0).sum() < 0.97 * first
    user.click(panel.ui.resetButton)
    assert wait_for_new_numbers(contours, after)[EF] == before[EF]


def test_an_anchor_outside_the_sector_withholds_the_numbers(heart):
    panel, contours = applied("LVSnake", heart.cine)
    drag(contours, 0, -60, -100)
    user.wait_until(lambda: "outside the sector" in panel.ui.warningsLabel.text)
    assert panel.ui.summaryLabel.text == "" and contours.table.GetNumberOfRows() == 0


def test_an_edit_counts_and_outlives_a_drag_and_reopening(heart, tmp_path):
    panel, contours = applied("LVSnake", heart.cine)
    before, cut = contours.record["summary"], shown(contours, SYSTOLE) & (np.arange(heart.cavity.shape[2]) > 146)
    user.click(panel.ui.editButton)
    user.paint(contours.segmentation, contours.volume, "Segment_1", cut[None], erase=True)
    edited = shown(contours, SYSTOLE)
    shown(contours, 1)
    after = wait_for_new_numbers(contours, before)
    assert after[EF] > before[EF] + 5 and [each["frame"] for each in after["frames"] if each["corrected"]] == [SYSTOLE]

    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(tmp_path / "scene.mrb"))
    panel = user.open_module("LVSnake")
    contours = panel.logic.contours(panel.parameters.result)
    shown(contours, 2)
    drag(contours, 0, 0, -4)
    last = wait_for_new_numbers(contours, after)
    assert [each["frame"] for each in last["frames"] if each["corrected"]] == [SYSTOLE]
    assert np.array_equal(shown(contours, SYSTOLE), edited)
    panel.logic.export(contours.node, tmp_path / "out")
    assert np.array_equal(read_image(tmp_path / "out/labels.nii.gz").array[SYSTOLE], edited)
    assert json.loads((tmp_path / "out/result.json").read_text())[EF] == last[EF]


def test_a_second_views_edits_count_in_the_biplane_numbers(heart):
    logic = user.open_module("LVSnake").logic
    other = simulate(Heart(four_chamber=False), frames=6, frames_per_beat=10, pixel=0.7)
    result = logic.segment(addCine(heart.cine, "Four"), twoChamber=addCine(other.cine, "Two"))
    before = logic.summary(result)
    drag(logic.contours(result.GetNodeReference("AnatomyKit.SecondView")), 1, 0, -10)
    after = wait_for_new_numbers(logic.contours(result), before)
    assert after["volume_method"] == "biplane" and after["end_diastolic_volume_ml"] < before["end_diastolic_volume_ml"]


def test_a_plain_volume_under_a_transform_takes_given_anchors(heart):
    logic = user.open_module("SeptumShape").logic
    volume = addVolume(Image(heart.cine.frames, heart.cine.grid), "Stack")
    anchors = nodes.addPoints("Mine", {str(n): [*point, 0] for n, point in enumerate(heart.septum_anchors[0])})
    user.put_under(np.array([[0, -1, 0, 30], [1, 0, 0, 5], [0, 0, 1, 0], [0, 0, 0, 1.0]]), volume, anchors)
    result = logic.measure(volume, anchors)
    frames = logic.summary(result)["frames"]
    assert [each["septum_measure"] for each in frames] == pytest.approx(heart.measures, abs=0.08)
    assert (shown(logic.contours(result), 2) & heart.septum[2]).sum() > 0.85 * heart.septum[2].sum()
    with pytest.raises(InputError, match="none is selected"):
        logic.measure(None)


def test_a_loaded_file_and_a_saved_sequence_keep_frames_and_times(heart, tmp_path):
    write_image(Image(heart.cine.frames, heart.cine.grid), tmp_path / "Jane Doe.nrrd")
    panel = user.open_module("SeptumShape")
    panel.ui.filePath.currentPath = str(tmp_path / "Jane Doe.nrrd")
    assert user.click_and_wait(panel, panel.ui.loadButton) == "" and "Jane" not in str(user.scene_contents())
    assert (finish(cineFromNode(panel.parameters.cine)).frames == heart.cine.frames).mean() > 0.98
    assert slicer.util.saveNode(sequenceOf(addCine(heart.cine, "Timed")), str(tmp_path / "a.seq.nrrd"))
    saved = read_cine(tmp_path / "a.seq.nrrd")
    assert np.array_equal(saved.frames, heart.cine.frames) and saved.times == pytest.approx(heart.cine.times)


@pytest.mark.parametrize(("box", "calibrated"), [((0, 0, 47, 39), True), ((8, 3, 90, 70), False)])
def test_dicom_that_slicer_loaded_is_calibrated_by_our_rules(tmp_path, box, calibrated):
    path = write_dicom(tmp_path / "a.dcm", SequenceOfUltrasoundRegions=[region(box)])
    volume = addVolume(Image(read_cine(path).frames, Cine.of_frames(read_cine(path).frames, (0.5, 0.5)).grid), "US")
    volume.AddDefaultStorageNode()
    volume.GetStorageNode().SetFileName(str(path))
    cine = finish(cineFromNode(volume))
    for each in (cine, finish(cineFromNode(addCine(cine, "Copy")))):
        assert each.calibrated == calibrated and each.pixel[0] == pytest.approx(0.3 if calibrated else 1)
