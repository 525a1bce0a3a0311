"""Self-tests on a simulated heart. They need no download, and run in Slicer as in the test host."""

from anatomykit_slicer.selftest import AnatomyKitTest
from SeptumShapeLib.logic import SAMPLE_BULGE_MM, SeptumShapeLogic


class SeptumShapeTest(AnatomyKitTest):
    def test_the_samples_bulge_to_the_left_is_found(self) -> None:
        logic = SeptumShapeLogic()
        cycle = logic.summary(logic.measure(logic.loadSample()))["cycle"]
        self.assertAlmostEqual(cycle["bulge_mm"], SAMPLE_BULGE_MM, delta=1)
        self.assertLess(cycle["septum_measure"], -0.3)
