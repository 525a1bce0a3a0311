"""Keeps a cine's contours and numbers in line with dragged anchors and edited frames, whichever module is open."""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import numpy as np
import qt
import slicer

from anatomykit import InputError, echo
from anatomykit.echo import summary as text
from anatomykit.echo.anchors import Constraints
from anatomykit.echo.evidence import Evidence
from anatomykit.echo.lv import LVResult
from anatomykit.echo.result import CineResult
from anatomykit_slicer.cines.contours import Contours, checksum
from anatomykit_slicer.cines.sequences import cineFromNode
from anatomykit_slicer.following import PAUSE_MILLISECONDS
from anatomykit_slicer.jobs import Job, Steps, Stopped, watching
from anatomykit_slicer.nodes import fillTable
from anatomykit_slicer.process import worker
from anatomykit_slicer.results import APPLICATION
from anatomykit_slicer.worker import cines as tasks

SECOND_VIEW_ROLE = "AnatomyKit.SecondView"
CURVES = {"lv": text.lv_curve, "septum": text.septum_curve}

_followers: dict[str, Follower] = {}


def analyse(node: slicer.vtkMRMLNode | None, settings: dict[str, Any]) -> Steps[Evidence]:
    cine = yield from cineFromNode(node)
    arguments = (settings.get(name) for name in ("pixelSize", "model", "septumSide"))
    return (yield from watching(worker.call(tasks.analyse, cine, *arguments)))


def solve(application: str, evidence: Evidence, constraints: Constraints, settings: dict[str, Any]) -> CineResult:
    if application == "lv":
        return echo.solve_lv(evidence, constraints, settings["method"], settings["cannula"])
    return echo.solve_septum(evidence, constraints, settings["method"])


class Follower:
    """The scene keeps the pins and the edits. The evidence is found again when a reopened scene needs it."""

    def __init__(self, contours: Contours) -> None:
        self.contours, self.application = contours, contours.node.GetAttribute(APPLICATION)
        self.solved: CineResult | None = None
        self.needs = contours.node, contours.browser, contours.segmentation
        self._writing, self._frame = False, -1
        self._job: Job[None] | None = None
        self._pause = qt.QTimer()
        self._pause.setSingleShot(True)
        self._pause.connect("timeout()", self._start)
        events = [
            (contours.browser, "ModifiedEvent", self._onBrowsed),
            (contours.anchors, slicer.vtkMRMLMarkupsNode.PointModifiedEvent, self._onDragged),
            (contours.segmentation, slicer.vtkSegmentation.SourceRepresentationModified, self._onEdited),
            (contours.segmentation, slicer.vtkSegmentation.SegmentRemoved, self._onEdited),
        ]
        self._observers = [(node, node.AddObserver(event, action)) for node, event, action in events if node]

    def stop(self) -> None:
        self._interrupt()
        for node, observer in self._observers:
            node.RemoveObserver(observer)

    def pin(self, frame: int, pixels: np.ndarray | None) -> None:
        """Fix both anchors on a frame, and redraw that frame at once. With None, all pins go."""
        record: dict[str, Any] = {**self.contours.record, "drawn": None}
        record["pins"] = {} if pixels is None else {**record["pins"], str(frame): pixels.tolist()}
        if pixels is not None:
            record["anchors"][frame] = pixels.tolist()
        self.contours.remember(record)
        if self.solved and pixels is not None:
            with suppress(InputError), self._quietly():  # the full update tells of a misplaced anchor
                alone = solve(
                    self.application, self.solved.evidence.only(frame), Constraints({0: pixels}), record["settings"]
                )
                self.contours.draw(frame, alone.mask(0), alone.STRUCTURE)
        self._onEdited()

    def current(self) -> Steps[CineResult]:
        """The result with every drag and edit counted, and with the second view if there is one."""
        self._interrupt()
        yield from self._update()
        return self._combined()

    def show(self, solved: CineResult) -> None:
        self.solved = solved
        record = self.contours.record
        anchors = solved.evidence.window.to_frame(solved.anchors).round(2).tolist()
        record |= {"anchors": anchors, "drawn": _edits(solved.constraints), "problem": None}
        self.contours.remember(record | {"summary": self._combined().summary})
        if self.contours.table:
            fillTable(self.contours.table, CURVES[self.application](solved.summary))
        self._placeAnchors()

    def _second(self) -> Follower | None:
        node = self.contours.node.GetNodeReference(SECOND_VIEW_ROLE)
        return node and follow(node)

    def _combined(self) -> CineResult:
        second, solved = self._second(), cast(LVResult, self.solved)
        return echo.biplane(solved, cast(LVResult, second.solved)) if second and second.solved else solved

    def _constraints(self) -> Steps[Constraints]:
        corrections = {}
        for frame in range(self.contours.node.GetNumberOfDataNodes()):
            if (mask := self.contours.correction(frame)) is not None:
                corrections[frame] = mask
            yield None
        pins = self.contours.record["pins"]
        return Constraints({int(frame): np.array(pixels) for frame, pixels in pins.items()}, corrections)

    def _isDrawn(self, wanted: Constraints) -> bool:
        return bool(self.contours.record["drawn"] == _edits(wanted))

    def _update(self) -> Steps[None]:
        if second := self._second():
            yield from second._update()
        contours, solved = self.contours, self.solved
        wanted = yield from self._constraints()
        if not (solved and self._isDrawn(wanted)):
            settings = contours.record["settings"]
            contours.remember(contours.record | {"drawn": None})
            evidence = solved.evidence if solved else (yield from analyse(contours.source, settings))
            solved = solve(self.application, evidence, wanted, settings)
            for frame in range(len(evidence)):
                with self._quietly():
                    contours.draw(frame, solved.mask(frame), solved.STRUCTURE)
                yield None
        self.show(solved)

    def _updateIfChanged(self) -> Steps[None]:
        """Browsing raises the same events as editing, and must not start any work."""
        try:
            for each in filter(None, (self, self._second())):
                if not each._isDrawn((yield from each._constraints())) or self.contours.record["problem"]:
                    return (yield from self._update())
        except Exception as error:
            if not isinstance(error, InputError | Stopped):
                logging.exception("AnatomyKit could not update a cine's contours")
            record = self.contours.record
            self.contours.remember(record | {"problem": str(error)})
            if self.contours.table:
                fillTable(self.contours.table, {title: [] for title in CURVES[self.application](record["summary"])})

    def _start(self) -> None:
        """A second view is updated through the first, whose numbers depend on it."""
        firsts = [each for each in list(_followers.values()) if each._second() is self]
        leader = firsts[0] if firsts else self
        leader._interrupt()
        self._job = leader._job = Job(leader._updateIfChanged())

    def _interrupt(self) -> None:
        self._pause.stop()
        if self._job:
            self._job.cancel()

    def _onEdited(self, *event: object) -> None:
        if not self._writing:
            self._interrupt()
            self._pause.start(PAUSE_MILLISECONDS)

    def _onDragged(self, *event: object) -> None:
        if not self._writing and self.contours.source:
            frame, pixels = self.contours.frame, self.contours.anchorPixels()
            if np.abs(pixels - self.contours.record["anchors"][frame]).max() > 0.02:
                self.pin(frame, pixels)

    def _onBrowsed(self, *event: object) -> None:
        if self.contours.frame != self._frame:
            self._placeAnchors()

    def _placeAnchors(self) -> None:
        self._frame = self.contours.frame
        with self._quietly():
            self.contours.placeAnchors(np.array(self.contours.record["anchors"][self._frame]))

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        before, self._writing = self._writing, True
        try:
            yield
        finally:
            self._writing = before


def follow(node: slicer.vtkMRMLSequenceNode) -> Follower:
    if node.GetID() not in _followers:
        _followers[node.GetID()] = Follower(Contours(node))
    return _followers[node.GetID()]


@functools.cache
def followScenes() -> None:
    """Take up the results of each scene that is opened, and let go of deleted ones."""
    scene = slicer.mrmlScene

    def takeUp(*event: object) -> None:
        for node in slicer.util.getNodesByClass("vtkMRMLSequenceNode"):
            if node.GetAttribute(APPLICATION) in CURVES:
                follow(node)._onBrowsed()

    def letGo(caller: object, event: object) -> None:
        for id, follower in list(_followers.items()):
            if scene.IsClosing() or not all(scene.IsNodePresent(node) for node in follower.needs):
                _followers.pop(id).stop()

    scene.AddObserver(scene.EndImportEvent, takeUp)
    scene.AddObserver(scene.StartCloseEvent, letGo)
    scene.AddObserver(scene.NodeRemovedEvent, letGo)
    takeUp()


def _edits(constraints: Constraints) -> list[str]:
    return [checksum(mask, frame) for frame, mask in sorted(constraints.corrections.items())]
