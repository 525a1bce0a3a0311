"""Self-tests on a generated phantom. They need no download, and run in Slicer as in the test host."""

import numpy as np
import slicer

from anatomykit_slicer.nodes import pointsFromMarkups
from anatomykit_slicer.selftest import AnatomyKitTest
from anatomykit_slicer.volumes import addVolume
from VertebraIDLib.logic import VertebraIDLogic


class VertebraIDTest(AnatomyKitTest):
    def setUp(self) -> None:
        from anatomykit.spine.phantom import make_phantom

        super().setUp()
        self.logic, self.phantom = VertebraIDLogic(), make_phantom()
        self.volume = addVolume(self.phantom.image, "Phantom")
        self.result = self.logic.identify(self.volume, show3D=False)

    def test_the_phantom_is_named_and_renaming_one_level_renames_the_rest(self) -> None:
        found = pointsFromMarkups(self.logic.pointList(self.result))
        self.assertEqual(list(found), list(self.phantom.centres))
        self.assertLess(np.linalg.norm(found["L3"] - self.phantom.centres["L3"]), 4)
        mask = slicer.util.arrayFromSegmentBinaryLabelmap(self.result, "Segment_22", self.volume) > 0
        true = self.phantom.segmentation.mask(22)
        self.assertGreater(2 * (mask & true).sum() / (mask.sum() + true.sum()), 0.8)

        self.logic.rename(self.result, "L3", "L4")
        names = [row["name"] for row in self.logic.summary(self.result)["vertebrae"]]
        self.assertEqual(names[-4:], ["L3", "L4", "L5", "L6"])
        np.testing.assert_array_equal(
            slicer.util.arrayFromSegmentBinaryLabelmap(self.result, "Segment_23", self.volume) > 0, mask
        )
