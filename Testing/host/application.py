"""`slicer.app`, and the `qt` and `ctk` packages."""

import atexit
import os
import shutil
import sys
import tempfile
import types
from pathlib import Path

import slicer
from PySide6 import QtCore, QtWidgets

from host import dialect, forms, modules, scene, widgets


class MessageBox:
    """Stands in for ctkMessageBox: it notes each question, and gives the answer that the test has set."""

    asked: list[str]
    agree: bool
    windowTitle = icon = standardButtons = detailedText = textFormat = None

    def __init__(self, parent):
        self.text = ""

    @classmethod
    def reset(cls):
        cls.asked, cls.agree = [], True

    def deleteLater(self):
        pass

    def exec_(self):
        self.asked.append(self.text)
        box = QtWidgets.QMessageBox
        return dialect.wrap(box.Ok if self.agree else box.Cancel)


class Application:
    applicationName = "Slicer"

    def __init__(self, main_window):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        self.temporaryPath = tempfile.mkdtemp(prefix="Slicer höst ")
        atexit.register(shutil.rmtree, self.temporaryPath, ignore_errors=True)
        self._qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
        QtCore.qInstallMessageHandler(
            lambda kind, where, text: "propagateSizeHints" in text or print(text, file=sys.stderr)
        )
        self._qt.setOrganizationName("AnatomyKit test host")
        QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
        QtCore.QSettings.setPath(QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, self.temporaryPath)
        self._startup_environment = QtCore.QProcessEnvironment.systemEnvironment()
        self._logic = scene.start(self.temporaryPath)
        self._manager = modules.Manager()
        self._windows = [self._manager] if main_window else []
        self.connect = dialect.wrap(self._qt).connect
        self.processEvents = self._qt.processEvents
        self.exit_status = None
        self._add_launcher()

    def applicationLogic(self):
        return self._logic

    def commandOptions(self):
        return types.SimpleNamespace()

    def coreIOManager(self):
        return scene.FileIO()

    def exit(self, status):
        self.exit_status = status

    def layoutManager(self):
        return None

    def moduleManager(self):
        return self._manager

    def startupEnvironment(self):
        return self._startup_environment

    def testingEnabled(self):
        return False

    def topLevelWidgets(self):
        return self._windows

    def _add_launcher(self):
        """Like the real PythonSlicer, it starts the interpreter as a child, which outlives it."""
        folder = Path(self.temporaryPath)
        if sys.platform == "win32":
            (folder / "PythonSlicer.bat").write_text(f'@"{sys.executable}" %*\n')
        else:
            (folder / "PythonSlicer").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
            (folder / "PythonSlicer").chmod(0o700)
        os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def start(main_window):
    slicer.app = Application(main_window)
    qt = dialect.install()
    qt.QUiLoader = dialect.wrapped_class(forms.UiLoader)
    ctk = sys.modules["ctk"] = types.ModuleType("ctk")
    ctk.ctkMessageBox = MessageBox
    MessageBox.reset()
    for name, kind in widgets.ALL.items():
        setattr(ctk if name.startswith("ctk") else slicer, name, dialect.wrapped_class(kind))
    slicer.qSlicerScriptedLoadableModuleWidget = modules.Representation
    slicer.__path__.append(str(Path(__file__).with_name("lookalikes")))
    return slicer.app
