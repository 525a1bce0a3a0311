"""Slicer's side of the worker process. One worker serves all modules, and stays warm between jobs."""

import atexit
import inspect
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec

import qt
import slicer
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit_slicer.jobs import Progress, Steps, Stopped, Value
from anatomykit_slicer.worker import messages

Arguments = ParamSpec("Arguments")

PYTHON_SETTING = "AnatomyKit/Python"
IDLE_MINUTES = 15
LOG = "log.txt"


def otherPython() -> str:
    """The Python that the user chose for the worker, or nothing for Slicer's own. A scene cannot set it."""
    return slicer.util.settingsValue(PYTHON_SETTING, "").strip()


def setOtherPython(path: str) -> None:
    qt.QSettings().setValue(PYTHON_SETTING, path)


class Process:
    """One run of the worker's script, and its private folder."""

    def __init__(self, python: str) -> None:
        self.python = python
        self.pid: int | None = None  # the interpreter's: PythonSlicer is a launcher, which it outlives
        if not (executable := shutil.which(python or "PythonSlicer")):
            remedy = _("under Advanced, choose a Python executable or leave the field empty")
            raise InputError(python or "PythonSlicer", _("there is no such program"), remedy)
        self.folder = Path(tempfile.mkdtemp(prefix="AnatomyKit-", dir=slicer.app.temporaryPath))
        (self.folder / messages.WANTED).touch()
        (self.folder / messages.EVENTS).touch()
        self._bytesRead = 0
        script = Path(messages.__file__).with_name("start.py")
        with (self.folder / LOG).open("wb") as log:
            self._launcher = subprocess.Popen(
                [executable, str(script), str(self.folder), str(os.getpid())],
                env=slicer.util.startupEnvironment() if python else None,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    def isRunning(self) -> bool:
        return self._launcher.poll() is None and (self.folder / messages.WANTED).exists()

    def call(self, request: object) -> Steps[dict[str, Any]]:
        self._readEvents()
        progress = Progress(_("Starting"), 0.0)
        yield from messages.send(self.folder / messages.REQUEST, request)
        while not (self.folder / messages.REPLY).exists():
            if not self.isRunning():
                raise Stopped(self._obituary())
            progress = self._readEvents() or progress
            yield progress
        return (yield from messages.receive(self.folder / messages.REPLY))

    def end(self) -> None:
        with suppress(OSError):
            self._readEvents()
            if self.pid and self._launcher.poll() is None:
                os.kill(self.pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
                with suppress(subprocess.TimeoutExpired):
                    self._launcher.wait(0.5)
        self._launcher.kill()
        self._launcher.wait()
        shutil.rmtree(self.folder, ignore_errors=True)  # this also ends an interpreter that has not yet told its id

    def _readEvents(self) -> Progress | None:
        with (self.folder / messages.EVENTS).open("rb") as stream:
            stream.seek(self._bytesRead)
            lines = [line for line in stream if line.endswith(b"\n")]
        self._bytesRead += sum(map(len, lines))
        progress = None
        for event in map(json.loads, lines):
            if "pid" in event:
                self.pid = event["pid"]
            else:
                progress = Progress(**event)
        return progress

    def _obituary(self) -> str:
        lines = []
        with suppress(OSError):
            lines = (self.folder / LOG).read_text(errors="replace").strip().splitlines()
        logging.error("\n".join(["AnatomyKit's worker ended.", *lines[-30:]]))
        cause = lines[-1] if lines and self._launcher.returncode == 1 else _("it may have run out of memory")
        return _("The worker process ended unexpectedly ({cause}). Nothing in the scene was changed.").format(
            cause=cause
        )


class Worker:
    """Runs tasks one at a time, and starts a process whenever there is none."""

    def __init__(self) -> None:
        self.process: Process | None = None
        self._busy = False
        self._idle = qt.QTimer()
        self._idle.setSingleShot(True)
        self._idle.connect("timeout()", self.stop)
        slicer.app.connect("aboutToQuit()", self.stop)
        atexit.register(self.stop)

    def call(
        self, task: Callable[Arguments, Value], *arguments: Arguments.args, **none: Arguments.kwargs
    ) -> Steps[Value]:
        """Run `task(*arguments)` in the worker. `task` is a function of a package's module that needs no Slicer."""
        while self._busy:
            yield Progress(_("Waiting for another job"), 0.0)
        root = Path(inspect.getfile(task)).parents[task.__module__.count(".")]
        self._busy = True
        self._idle.stop()
        try:
            reply = yield from self._warmProcess().call((str(root), task.__module__, task.__name__, arguments))
        except BaseException:
            self.stop()
            raise
        finally:
            self._busy = False
        self._idle.start(IDLE_MINUTES * 60_000)
        if "refusal" in reply:
            raise InputError(*reply["refusal"])
        if "fault" in reply:
            logging.error(reply["traceback"])
            raise Stopped(_("The work failed ({cause}). Slicer's error log has details.").format(cause=reply["fault"]))
        return reply["value"]

    def stop(self) -> None:
        """End the process, which frees its memory."""
        if self.process:
            self.process.end()
            self.process = None

    def _warmProcess(self) -> Process:
        if not (self.process and self.process.isRunning() and self.process.python == otherPython()):
            self.stop()
            self.process = Process(otherPython())
        return self.process


worker = Worker()
