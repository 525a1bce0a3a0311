"""The few behaviours of Slicer's four base classes that a module relies on."""

import sys
import unittest
from pathlib import Path

import slicer


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent, self.moduleName = parent, type(self).__name__
        vars(slicer).setdefault("selfTests", {})[self.moduleName] = self.runTest

    def resourcePath(self, name):
        return str(Path(self.parent.path).with_name("Resources") / name)

    def runTest(self):
        getattr(sys.modules[self.__module__], f"{self.moduleName}Test")().runTest()


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        super().__init__()
        self.parent, self.layout = parent, parent.layout()
        self.moduleName = type(self).__name__.removesuffix("Widget")

    def setup(self):
        pass

    def resourcePath(self, name):
        return str(Path(slicer.util.modulePath(self.moduleName)).with_name("Resources") / name)


class ScriptedLoadableModuleLogic:
    def __init__(self, parent=None):
        self.moduleName = type(self).__name__.removesuffix("Logic")

    def getParameterNode(self):
        if found := slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode"):
            return found
        fresh = slicer.vtkMRMLScriptedModuleNode()
        fresh.SetSingletonTag(self.moduleName)
        return slicer.mrmlScene.AddNode(fresh)


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message, *args, **kwargs):
        slicer.app.processEvents()
