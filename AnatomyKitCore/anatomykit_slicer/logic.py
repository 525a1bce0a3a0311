"""The base of every module's logic."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from anatomykit.image.files import PathLike
from anatomykit.results.folder import REPORT
from anatomykit_slicer import dependencies
from anatomykit_slicer.jobs import Job, Steps, Value
from anatomykit_slicer.paths import absolute
from anatomykit_slicer.process import otherPython, worker
from anatomykit_slicer.worker import results

Arguments = ParamSpec("Arguments")


class AnatomyKitLogic(ScriptedLoadableModuleLogic):
    needsTorch = True

    def installDependencies(self) -> None:
        """Install the missing packages without asking: for scripts, where nobody can answer."""
        dependencies.ensure(self.needsTorch, ask=False)

    def writeResult(self, result: results.Writable, folder: PathLike) -> Steps[Path]:
        """Write a result of the library into a folder. Gives the report's path."""
        folder = absolute(folder, _("Results folder"))
        yield from worker.call(results.write, result, folder)
        return Path(folder) / REPORT


class BoundWork(Generic[Arguments, Value]):
    def __init__(self, logic: AnatomyKitLogic, method: Callable[..., Steps[Value]]) -> None:
        self._logic, self._method = logic, method
        functools.update_wrapper(self, method.__get__(logic))

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        return self.start(*arguments, **keywords).wait()

    def start(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Job[Value]:
        if not otherPython():
            dependencies.ensure(self._logic.needsTorch)
        return Job(self._method(self._logic, *arguments, **keywords))


class work(Generic[Arguments, Value]):
    """Decorates a logic's generator: `logic.method(...)` waits for the value, `logic.method.start(...)` gives a Job."""

    def __init__(self, method: Callable[Concatenate[Any, Arguments], Steps[Value]]) -> None:
        self._method = method

    def __get__(self, logic: AnatomyKitLogic, owner: type) -> BoundWork[Arguments, Value]:
        return BoundWork(logic, self._method)
