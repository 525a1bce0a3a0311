"""Loading scripted modules as Slicer does, switching between them, and the two stock modules that ours call."""

import importlib
import sys
from types import ModuleType, SimpleNamespace

import slicer
from PySide6 import QtWidgets

from host import dialect, widgets


class Representation:
    """A module's panel, made on first use."""

    def __init__(self, widget_class):
        self.panel = widgets.qSlicerWidget()
        QtWidgets.QVBoxLayout(self.panel)
        self._widget = widget_class(dialect.wrap(self.panel))
        self._widget.setup()
        setattr(slicer.modules, widget_class.__name__, self._widget)

    def self(self):
        return self._widget

    def set_entered(self, entered):
        self.panel.isEntered = entered
        (self._widget.enter if entered else self._widget.exit)()
        self.panel.setVisible(entered)


class Module:
    __slots__ = (
        *("name", "path", "title", "categories", "dependencies", "contributors", "helpText", "acknowledgementText"),
        *("hidden", "_widget_class", "_representation"),
    )

    def __init__(self, name, path, widget_class):
        self.name, self.path, self.dependencies, self.hidden = name, str(path), [], False
        self._widget_class, self._representation = widget_class, None

    def widgetRepresentation(self):
        self._representation = self._representation or Representation(self._widget_class)
        return self._representation


class Manager:
    """The module manager. It also serves as the main window and its module selector."""

    objectName = "qSlicerMainWindow"

    def __init__(self):
        self.modules = {"SegmentEditor": Module("SegmentEditor", "", SegmentEditorWidget)}
        self.selectedModule = None

    def module(self, name):
        return self.modules.get(name)

    def loadedModuleNames(self):
        return tuple(self.modules)

    def factoryManager(self):
        return self

    def moduleSelector(self):
        return self

    def selectModule(self, name):
        if name != self.selectedModule:
            if self.selectedModule:
                self.modules[self.selectedModule].widgetRepresentation().set_entered(False)
            self.selectedModule = name
            self.modules[name].widgetRepresentation().set_entered(True)


class SegmentEditorWidget:
    def __init__(self, parent):
        self.editor = slicer.qMRMLSegmentEditorWidget()

    def setup(self):
        self.editor.setMRMLScene(slicer.mrmlScene)
        self.enter()

    def enter(self):
        node = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        if not node:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag("SegmentEditor")
            slicer.mrmlScene.AddNode(node)
        self.editor.setMRMLSegmentEditorNode(node)

    def exit(self):
        pass


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        *, category, sampleName, uris, fileNames, nodeNames, thumbnailFileName, customDownloader
    ):
        source = SimpleNamespace(
            sampleName=sampleName, thumbnailFileName=thumbnailFileName, customDownloader=customDownloader
        )
        slicer.modules.sampleDataSources.setdefault(category, []).append(source)


def load(folders):
    """Every top-level script is a module. All folders join the path first; set-up follows the imports."""
    slicer.modules.sampleDataSources = {}
    sys.modules["SampleData"] = ModuleType("SampleData")
    sys.modules["SampleData"].SampleDataLogic = SampleDataLogic
    sys.path += map(str, folders)
    instances = []
    for path in [path for folder in folders for path in sorted(folder.glob("*.py"), reverse=True)]:
        source = importlib.import_module(path.stem)
        module = Module(path.stem, path, getattr(source, f"{path.stem}Widget", None))
        slicer.app.moduleManager().modules[path.stem] = module
        setattr(slicer.modules, path.stem.lower(), module)
        instances.append(getattr(source, path.stem)(module))
    for instance in instances:
        if hasattr(instance, "setup"):
            instance.setup()
