from dataclasses import replace

import numpy as np
import pytest
import slicer

from anatomykit import InputError, atlas
from anatomykit.atlas.pericardium.phantom import make_phantom
from anatomykit_slicer.volumes import addVolume
from host import user


@pytest.fixture(scope="module")
def heart():
    return make_phantom(0, 4.0)


def fat_in(mask, image, upper=-30):
    return mask & (image.array >= -190) & (image.array <= upper)


def shown_ml(panel):
    return float(user.rows_of(panel.ui.fatView.mrmlTableNode())[0]["Value"])


def drawn(volume, mask):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    id = node.GetSegmentation().AddEmptySegment("sac", "my outline")
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), node, id, volume)
    return node


def test_the_fat_follows_edits_of_the_found_sac_and_the_level(heart, tmp_path):
    image, truth = heart
    atlas.build([atlas.LabelledScan("other", *make_phantom(1, 4.0))], tmp_path, steps=0)
    volume = addVolume(image, "heart")
    panel = user.open_module("MultiAtlasSeg")
    panel.parameters.volume, panel.parameters.model = volume, str(tmp_path)
    panel.ui.pericardiumSection.collapsed = False
    user.wait_until(lambda: panel.ui.findSacButton.height > 0)
    assert user.click_and_wait(panel, panel.ui.findSacButton) == ""
    sac = panel.ui.sacSelector.currentNode()
    mask = user.mask_of(sac, "Segment_1", volume)
    assert (mask & truth.mask(1)).sum() > 0.8 * max(mask.sum(), truth.mask(1).sum())
    assert "has not learned" in panel.ui.fatWarningsLabel.text
    assert shown_ml(panel) == pytest.approx(fat_in(mask, image).sum() * 0.064, abs=0.06)

    before, stroke = shown_ml(panel), np.zeros_like(mask)
    stroke[20:22] = True
    user.paint(sac, volume, "Segment_1", stroke, erase=True)
    user.wait_until(lambda: shown_ml(panel) < before)
    assert "missing on some slices" in panel.ui.fatWarningsLabel.text
    panel.ui.fatLevelBox.value = -60
    fat = user.mask_of(panel.logic.fatOf(sac), "Segment_2", volume)
    assert np.array_equal(fat, fat_in(mask & ~stroke, image, -60))
    assert shown_ml(panel) == pytest.approx(fat.sum() * 0.064, abs=0.06)


def test_a_drawn_sac_needs_no_model_and_is_followed_after_reopening(heart, logic, tmp_path):
    image, truth = heart
    volume = addVolume(image, "heart")
    sac = drawn(volume, truth.mask(1))
    fat = logic.measureFat(volume, sac)
    assert np.array_equal(user.mask_of(fat, "Segment_2", volume), fat_in(truth.mask(1), image))
    assert sac.GetSegmentation().GetNumberOfSegments() == 1
    ids = sac.GetID(), volume.GetID()
    slicer.util.saveScene(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(tmp_path / "scene.mrb"))
    sac, volume = map(slicer.mrmlScene.GetNodeByID, ids)
    user.paint(sac, volume, "sac", np.ones(image.grid.shape, bool), erase=True)
    assert logic.fatSummary(sac)["fat_volume_ml"] == 0
    assert logic.fatSummary(sac)["warnings"] == ["The pericardium is empty."]


def test_a_volume_in_other_units_is_refused_and_leaves_nothing(heart, logic):
    volume = addVolume(replace(heart[0], array=heart[0].array + 1024), "shifted")
    sac = drawn(volume, heart[1].mask(1))
    before = user.scene_contents()
    with pytest.raises(InputError, match="Hounsfield"):
        logic.measureFat(volume, sac)
    assert user.scene_contents() == before
