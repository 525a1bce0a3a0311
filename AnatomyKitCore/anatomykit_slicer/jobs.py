"""Long work without a frozen window.

Work is written as a generator, which a timer advances. It yields None to let the window breathe, and `Progress`
while it waits. It changes the scene only after its last yield, so a cancelled or failed job leaves no trace.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, Generic, NamedTuple, TypeVar

import qt
import slicer
from slicer.i18n import tr as _

Value = TypeVar("Value")

TURN_SECONDS = 0.03
WAIT_MILLISECONDS = 15


class Progress(NamedTuple):
    stage: str
    done: float


Steps = Generator[Progress | None, None, Value]


class Stopped(RuntimeError):
    """The work ended without a result, for a reason that the message tells the user."""


class Cancelled(Stopped):
    pass


class Job(Generic[Value]):
    """Work that is under way. When `finished`, it has either `error` or `value`."""

    value: Value

    def __init__(self, steps: Steps[Value]) -> None:
        self.finished = False
        self.error: Exception | None = None
        self.onProgress: Callable[[Progress], None] = lambda progress: None
        self.onFinished: Callable[[], None] = lambda: None
        self._steps = steps
        qt.QTimer.singleShot(0, self._advance)
        running.add(self)

    def cancel(self) -> None:
        if not self.finished:
            self._steps.close()
            self._finish(Cancelled(_("Cancelled.")))

    def wait(self) -> Value:
        """The job's value, or its error raised. The window stays alive meanwhile."""
        try:
            while not self.finished:
                slicer.app.processEvents()
                time.sleep(0.002)
        finally:
            self.cancel()
        if self.error:
            raise self.error
        return self.value

    def _advance(self) -> None:
        if self.finished:
            return
        deadline = time.monotonic() + TURN_SECONDS
        try:
            while (progress := next(self._steps)) is None and time.monotonic() < deadline:
                pass
        except StopIteration as end:
            self.value = end.value
            self._finish(None)
        except Exception as error:
            self._finish(error)
        else:
            qt.QTimer.singleShot(WAIT_MILLISECONDS if progress else 0, self._advance)
            if progress:
                self.onProgress(progress)

    def _finish(self, error: Exception | None) -> None:
        self.finished, self.error = True, error
        running.discard(self)
        self.onFinished()


running: set[Job[Any]] = set()  # keeps a job alive when its caller does not


def watching(steps: Steps[Value], *nodes: slicer.vtkMRMLNode) -> Steps[Value]:
    """Run `steps`, but stop as soon as the scene closes, or one of `nodes` is deleted or changed."""
    scene, closed = slicer.mrmlScene, []
    contents = [contentOf(node) for node in nodes]
    observer = scene.AddObserver(scene.StartCloseEvent, lambda *event: closed.append(True))
    try:
        with closing(steps):
            while not closed:
                for node, content in zip(nodes, contents):
                    if not scene.IsNodePresent(node):
                        raise Stopped(_("{name} was deleted, so the work was stopped.").format(name=node.GetName()))
                    if contentOf(node) != content:
                        message = _("{name} was changed meanwhile, so the work was stopped and the change is kept.")
                        raise Stopped(message.format(name=node.GetName()))
                yield next(steps)
        raise Stopped(_("The scene was closed, so the work was stopped."))
    except StopIteration as end:
        return end.value
    finally:
        scene.RemoveObserver(observer)


def contentOf(node: slicer.vtkMRMLNode) -> object:
    """Differs when the node's voxels or geometry do; its name and its display do not count."""
    if node.IsA("vtkMRMLSegmentationNode"):
        segmentation = node.GetSegmentation()
        source = segmentation.GetSourceRepresentationName()
        data = {id: segmentation.GetSegmentRepresentation(id, source) for id in segmentation.GetSegmentIDs()}
        return node.GetTransformNodeID(), {id: each and each.GetMTime() for id, each in data.items()}
    if node.IsA("vtkMRMLVolumeNode"):
        directions = [[0.0] * 3 for axis in range(3)]
        node.GetIJKToRASDirections(directions)
        voxels = node.GetImageData() and node.GetImageData().GetMTime()
        return node.GetTransformNodeID(), node.GetOrigin(), node.GetSpacing(), directions, voxels
    return None
