"""The base of every module's self-test, and running them all."""

import sys
import unittest

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from anatomykit_slicer.module import CORE


class AnatomyKitTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        """What Slicer's Reload and Test button and its Self Tests module call."""
        for name in unittest.defaultTestLoader.getTestCaseNames(type(self)):
            try:
                self.setUp()
                getattr(self, name)()
            finally:
                self.doCleanups()


def runAll() -> bool:
    """Run the self-tests of every AnatomyKit module that Slicer has loaded. They clear the scene."""
    suite = unittest.TestSuite()
    for name in slicer.util.moduleNames():
        if CORE in slicer.util.getModule(name).dependencies:
            suite.addTests(unittest.defaultTestLoader.loadTestsFromTestCase(getattr(sys.modules[name], f"{name}Test")))
    outcome = unittest.TextTestRunner(sys.stdout, verbosity=2).run(suite)
    return outcome.wasSuccessful() and outcome.testsRun > 0
