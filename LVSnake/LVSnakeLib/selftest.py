"""Self-tests on a simulated heart. They need no download, and run in Slicer as in the test host."""

from anatomykit_slicer.selftest import AnatomyKitTest
from LVSnakeLib.logic import LVSnakeLogic


class LVSnakeTest(AnatomyKitTest):
    def test_the_samples_ejection_fraction_is_found(self) -> None:
        from anatomykit.echo.phantom import simulate

        logic = LVSnakeLogic()
        result = logic.segment(logic.loadSample())
        found = logic.summary(result)["ejection_fraction_percent"]
        self.assertAlmostEqual(found, simulate(frames=10).ejection_fraction, delta=5)
        self.assertEqual(result.GetNumberOfDataNodes(), 25)
