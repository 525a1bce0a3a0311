import shutil

import pytest
import slicer
from batch.cohorts import examples, table, write_child

from anatomykit_slicer.cohorts.logic import CohortLogic
from anatomykit_slicer.segmentations import referenceVolume
from host import application, user


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = tmp_path_factory.mktemp("study")
    for seed in (1, 2):
        write_child(study / f"child{seed}.dcm", seed)
    rows = CohortLogic(needsTorch=False).run("kidney", study / "*.dcm", study / "out", threshold=0.5)
    assert [(row.case, row.status) for row in rows] == [("child1", "done"), ("child2", "done")]
    return study / "out"


@pytest.fixture
def output(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def open_cohort(panel, output):
    panel.cohort.form.collapsed = False
    panel.cohort.ui.cohortPath.currentPath = str(output)
    slicer.app.processEvents()
    return user.click_and_wait(panel, panel.cohort.ui.openCohortButton)


@pytest.fixture
def panel(output):
    panel = user.open_module("KidneyLesion")
    assert open_cohort(panel, output) == ""
    return panel


def erase_defects(node):
    volume = referenceVolume(node)
    user.paint(node, volume, "Segment_3", user.mask_of(node, "Segment_3", volume), erase=True)


def test_stepping_through_correcting_and_saving_reaches_the_table(panel, output):
    before, ui = table(output), panel.cohort.ui
    first, second = sorted(before, key=lambda name: -float(before[name]["doubt"]))
    assert referenceVolume(panel.cohort.node).GetName() == first and not ui.previousButton.enabled
    user.click(ui.editCaseButton)
    erase_defects(panel.cohort.node)
    user.open_module("KidneyLesion")
    assert user.click_and_wait(panel, ui.saveReviewButton) == ""
    assert [each.GetName() for each in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")] == [second]
    assert "last case" in user.click_and_wait(panel, ui.saveReviewButton)
    after = table(output)
    assert [(after[name]["reviewed"], after[name]["edited"]) for name in (first, second)] == [
        ("yes", "yes"),
        ("yes", "no"),
    ]
    assert "defect" in before[first]["abnormal_reasons"] and "defect" not in after[first]["abnormal_reasons"]
    assert after[second]["left_function_percent"] == before[second]["left_function_percent"]
    assert ui.caseBox.itemText(0) == f"{first} (corrected)" and "2 of 2 cases are reviewed" in ui.caseLabel.text
    assert application.MessageBox.asked == []


def test_unsaved_corrections_are_not_left_without_asking(panel, output):
    node, before = panel.cohort.node, table(output)
    erase_defects(node)
    application.MessageBox.agree = False
    user.click_and_wait(panel, panel.cohort.ui.nextButton)
    assert panel.cohort.node is node and "not saved" in application.MessageBox.asked[0]
    application.MessageBox.agree = True
    user.click_and_wait(panel, panel.cohort.ui.nextButton)
    assert panel.cohort.ui.caseBox.currentIndex == 1 and table(output) == before


def test_the_manuals_script_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_child(tmp_path / "scans" / "child.dcm")
    exec(examples("python")[1], names := {})
    assert names["row"].reviewed and table(tmp_path / "out")["child"]["reviewed"] == "yes"


def test_a_folder_without_a_cohort_is_named(tmp_path):
    assert "holds no cohort's results" in open_cohort(user.open_module("LVSnake"), tmp_path)


def test_a_correction_with_the_modules_own_tools_is_offered_for_saving(panel, output):
    volume, before = referenceVolume(panel.cohort.node), table(output)
    name, own = volume.GetName(), panel.logic.analyze(volume, view="posterior")
    erase_defects(own)
    derived = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    derived.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    derived.SetNodeReferenceID("origin", own.GetID())
    application.MessageBox.agree = False
    user.click_and_wait(panel, panel.cohort.ui.saveReviewButton)
    assert table(output) == before and "Save 'Kidneys' as this case's labels?" in application.MessageBox.asked[0]
    application.MessageBox.agree = True
    user.click_and_wait(panel, panel.cohort.ui.saveReviewButton)
    after = table(output)[name]
    assert after["edited"] == "yes" and "defect" not in after["abnormal_reasons"] and not own.GetDisplayVisibility()
    assert float(after["left_function_percent"]) == pytest.approx(float(before[name]["left_function_percent"]), abs=1)
