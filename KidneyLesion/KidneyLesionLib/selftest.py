"""Self-tests on a simulated child. They need no download, and run in Slicer as in the test host."""

import tempfile

import slicer

from anatomykit_slicer.selftest import AnatomyKitTest
from KidneyLesionLib.logic import KidneyLesionLogic


class KidneyLesionTest(AnatomyKitTest):
    def setUp(self) -> None:
        from anatomykit.kidney.demo import demo_patient

        super().setUp()
        self.logic, self.patient = KidneyLesionLogic(), demo_patient()
        self.posterior, anterior = self.logic.loadSample()
        self.result = self.logic.analyze(self.posterior, anterior)

    def test_the_samples_kidneys_and_split_function_are_found(self) -> None:
        for label, true in enumerate(self.patient.kidneys.values(), 1):
            found = slicer.util.arrayFromSegmentBinaryLabelmap(self.result, f"Segment_{label}", self.posterior)[0] > 0
            self.assertGreater(2 * (found & true).sum() / (found.sum() + true.sum()), 0.93)
        left = self.logic.summary(self.result)["split_function_percent"]["left"]
        self.assertAlmostEqual(left, self.patient.left_percent, delta=2)

    def test_a_rejected_defect_leaves_the_report(self) -> None:
        before = len(self.logic.summary(self.result)["lesions"])
        self.logic.reject(self.result, 1)
        self.assertEqual(len(self.logic.summary(self.result)["lesions"]), before - 1)
        with tempfile.TemporaryDirectory() as folder:
            self.assertIn("1 region rejected", self.logic.export(self.result, folder).read_text(encoding="utf-8"))
