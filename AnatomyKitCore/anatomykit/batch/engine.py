"""Keeping a process of `stages` at work: it is ended at a case's time limit, and started again if it dies."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty

from anatomykit.batch.jobs import COMPUTING, WAITING, Job, Outcome, Setup
from anatomykit.batch.process import ENDED, Process

DEPTH = 3  # cases under way: one is read, one computed and one written
POLL_SECONDS = 0.2
LOADING_SECONDS = 900
DIED = "Its process ended unexpectedly; the scan may need more memory than there is."


class Closed(RuntimeError):
    pass


class Engine:
    """Up to `DEPTH` threads can be in `do` at once; others wait their turn. `memory` is a limit in bytes."""

    def __init__(self, setup: Setup, threads: int | None = None, memory: int | None = None) -> None:
        self._setup, self._threads, self._memory = setup, threads, memory
        self._gate, self._places = threading.Lock(), threading.Semaphore(DEPTH)
        self._changing = threading.Lock()
        self._process: Process | None = None
        self._warm, self._closed, self._last_busy = False, threading.Event(), time.monotonic()

    def do(self, job: Job, computing: Callable[[], object] = lambda: None) -> Outcome:
        """A retry runs alone, so that a crash is charged only to the case that caused it."""
        if (outcome := self._try(job, computing, alone=False)).worth_retrying:
            outcome = self._try(job, computing, alone=True)
        return outcome

    def rest_when_idle(self, seconds: float) -> None:
        """Until it is closed, end a process that has had no case for that long. The next case starts another."""
        while not self._closed.wait(seconds):
            if time.monotonic() - self._last_busy > seconds:
                self._end()

    def close(self) -> None:
        self._closed.set()
        self._end()

    def _end(self) -> None:
        with self._changing:
            if self._process:
                self._process.end()

    def _try(self, job: Job, computing: Callable[[], object], alone: bool) -> Outcome:
        with self._gate:  # the first case runs alone too, as two threads cannot safely make its imports at once
            places = DEPTH if alone or not self._warm else 1
            for _ in range(places):
                self._places.acquire()
        try:
            while not (outcome := self._attempt(job, computing)):
                pass
            self._warm |= not outcome.reason
            return outcome
        finally:
            self._places.release(places)

    def _attempt(self, job: Job, computing: Callable[[], object]) -> Outcome | None:
        """None if the process was ended for another case's sake. Time spent in line does not count."""
        process = self._running()
        events, stage, spent = process.send(job), WAITING, 0.0
        while stage != ENDED:
            self._last_busy = start = time.monotonic()
            event = stage
            with suppress(Empty):
                event = events.get(timeout=POLL_SECONDS)
            spent += (time.monotonic() - start) * (stage != WAITING)
            if isinstance(event, Outcome):
                return event
            if isinstance(event, Exception):
                raise event
            if event == COMPUTING != stage:
                computing()
            stage = event
            if stage != ENDED and (reason := self._excess(process, spent)):
                process.end()
                return Outcome(job.case.folder, reason=reason, worth_retrying=True)
        return None if process.ended else Outcome(job.case.folder, reason=DIED, worth_retrying=True)

    def _excess(self, process: Process, spent: float) -> str | None:
        if spent > self._setup.time_limit:
            return f"It took longer than the time limit of {self._setup.time_limit:g} s; raise that, or crop the scan."
        if not process.loaded and time.monotonic() - process.started > LOADING_SECONDS:
            return "The model did not load in time; check the drive that holds it."
        if self._memory and spent > POLL_SECONDS and process.memory() > self._memory:
            return f"It needs more than a worker's {self._memory / 1e9:.2g} GB; use fewer workers, or larger ones."
        return None

    def _running(self) -> Process:
        with self._changing:
            if self._closed.is_set():
                raise Closed
            if not (self._process and self._process.alive):
                self._process = Process(self._setup, self._threads)
            return self._process
