"""Self-tests on generated phantoms. They need no download, and run in Slicer as in the test host."""

import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import qt
import slicer

from anatomykit.atlas.phantom import make_phantom
from anatomykit_slicer.selftest import AnatomyKitTest
from anatomykit_slicer.volumes import addVolume
from MultiAtlasSegLib.logic import LAST_MODEL_SETTING, MultiAtlasSegLogic


@functools.cache
def phantomModel() -> str:
    volume, model = MultiAtlasSegLogic().loadPhantom()
    slicer.mrmlScene.RemoveNode(volume)
    return model


class MultiAtlasSegTest(AnatomyKitTest):
    def setUp(self) -> None:
        super().setUp()
        self.logic = MultiAtlasSegLogic()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = shutil.copytree(phantomModel(), self.folder / "model")
        image, self.truth = make_phantom(0)
        self.volume = addVolume(image, "Phantom")
        self.result = self.logic.segment(self.volume, self.model)
        self.largest = max(self.truth.structures, key=lambda structure: self.truth.volume_ml(structure.label))

    def segmentId(self, name: str) -> str:
        return self.result.GetSegmentation().GetSegmentIdBySegmentName(name)

    def mask(self, name: str) -> np.ndarray:
        return slicer.util.arrayFromSegmentBinaryLabelmap(self.result, self.segmentId(name), self.volume) > 0

    def test_the_phantoms_structures_are_found(self) -> None:
        scores = []
        for structure in self.truth.structures:
            found, true = self.mask(structure.name), self.truth.mask(structure.label)
            scores.append(2 * (found & true).sum() / (found.sum() + true.sum()))
        self.assertGreater(np.mean(scores), 0.85)
        self.assertEqual(self.logic.volumesTable(self.result).GetNumberOfRows(), len(self.truth.structures))

    def test_an_erased_slice_stays_erased_when_refined(self) -> None:
        mask = self.mask(self.largest.name)
        widest = mask.sum(axis=(1, 2)).argmax()
        mask[widest] = False
        id = self.segmentId(self.largest.name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), self.result, id, self.volume)
        erased = self.truth.mask(self.largest.label)[widest]
        self.logic.refine(self.result)
        self.assertLess(self.mask(self.largest.name)[widest].sum(), 0.05 * erased.sum())

    def test_a_result_becomes_an_atlas_and_can_be_removed(self) -> None:
        names = self.logic.atlasNames(self.model)
        self.logic.addAtlas(self.model, self.volume, self.result)
        self.assertEqual(self.logic.atlasNames(self.model), [*names, self.volume.GetName()])
        self.logic.removeAtlas(self.model, self.volume.GetName())
        self.assertEqual(self.logic.atlasNames(self.model), names)

    def test_the_panel_applies_and_opens_the_segment_editor(self) -> None:
        if not slicer.util.mainWindow():
            self.skipTest("there is no main window")
        self.addCleanup(qt.QSettings().setValue, LAST_MODEL_SETTING, slicer.util.settingsValue(LAST_MODEL_SETTING, ""))
        slicer.util.selectModule("MultiAtlasSeg")
        panel = slicer.util.getModuleWidget("MultiAtlasSeg")
        panel.ui.volumeSelector.setCurrentNode(self.volume)
        panel.ui.modelPath.currentPath = str(self.model)
        panel.ui.applyButton.click()
        result = panel.job.wait()
        self.assertIs(panel.ui.segmentationSelector.currentNode(), result)
        self.assertIs(panel.ui.volumesView.mrmlTableNode(), self.logic.volumesTable(result))
        panel.ui.editButton.click()
        self.assertIs(slicer.util.getModuleWidget("SegmentEditor").editor.segmentationNode(), result)
