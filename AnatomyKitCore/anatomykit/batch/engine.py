"""Keeping a process of `stages` at work: it is ended at a case's time limit, and started again if it dies."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

from anatomykit.batch.jobs import COMPUTING, WAITING, Job, Outcome, Setup

DEPTH = 3  # cases under way: one is read, one computed and one written
POLL_SECONDS = 0.2
LOADING_SECONDS = 900
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
# Not multiprocessing, which would run the caller's script again, and which a Dask worker may not use.
START = "import sys; sys.path[:] = sys.argv[1:]; from anatomykit.batch.stages import serve; serve()"
DIED = "Its process ended unexpectedly; the scan may need more memory than there is."
ENDED = "ended"


class Closed(RuntimeError):
    pass


class Engine:
    """Up to `DEPTH` threads can be in `do` at once; others wait their turn. `memory` is a limit in bytes."""

    def __init__(self, setup: Setup, threads: int | None = None, memory: int | None = None) -> None:
        self._setup, self._threads, self._memory = setup, threads, memory
        self._gate, self._places = threading.Lock(), threading.Semaphore(DEPTH)
        self._changing = threading.Lock()
        self._process: Process | None = None
        self._warm = self._closed = False

    def do(self, job: Job, computing: Callable[[], object] = lambda: None) -> Outcome:
        """A retry runs alone, so that a crash is charged only to the case that caused it."""
        for retry in (False, True):
            with self._turn(alone=retry):
                while not (outcome := self._attempt(job, computing)):
                    pass
            if not outcome.worth_retrying:
                break
        self._warm |= not outcome.reason
        return outcome

    def rest(self) -> None:
        """Free the memory. The next case starts a new process."""
        with self._changing:
            if self._process:
                self._process.end()

    def close(self) -> None:
        self._closed = True
        self.rest()

    @contextmanager
    def _turn(self, alone: bool) -> Iterator[None]:
        with (
            self._gate
        ):  # the first case runs alone too: what it imports on the way is not safe to import twice at once
            places = DEPTH if alone or not self._warm else 1
            for _ in range(places):
                self._places.acquire()
        try:
            yield
        finally:
            self._places.release(places)

    def _attempt(self, job: Job, computing: Callable[[], object]) -> Outcome | None:
        """None if the process was ended for another case's sake. Time spent in line does not count."""
        process = self._running()
        events, stage, spent = process.send(job), WAITING, 0.0
        while stage != ENDED:
            start, event = time.monotonic(), stage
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
            if stage != ENDED and (reason := self._excess(process, spent, stage)):
                process.end()
                return Outcome(job.case.folder, reason=reason, worth_retrying=True)
        return None if process.ended else Outcome(job.case.folder, reason=DIED, worth_retrying=True)

    def _excess(self, process: "Process", spent: float, stage: str) -> str | None:
        if spent > self._setup.time_limit:
            return f"It took longer than the time limit of {self._setup.time_limit:g} s; raise that, or crop the scan."
        if not process.loaded and time.monotonic() - process.started > LOADING_SECONDS:
            return "The model did not load in time; check the drive that holds it."
        if self._memory and stage != WAITING and process.memory() > self._memory:
            return f"It needs more than a worker's {self._memory / 1e9:.2g} GB; use fewer workers, or larger ones."
        return None

    def _running(self) -> "Process":
        with self._changing:
            if self._closed:
                raise Closed
            if not (self._process and self._process.alive):
                self._process = Process(self._setup, self._threads)
            return self._process


class Process:
    """One run of `stages.serve`. What it prints is dropped, as parsers' warnings quote headers."""

    def __init__(self, setup: Setup, threads: int | None) -> None:
        self.alive, self.ended, self.loaded, self.started = True, False, False, time.monotonic()
        self._popen = subprocess.Popen(
            [sys.executable, "-c", START, *sys.path],
            env=os.environ | dict.fromkeys(THREAD_VARIABLES if threads else (), str(threads)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if setup.debug else subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._pid = self._popen.pid  # until it tells its own: `sys.executable` may be a launcher
        self._requests, self._replies = cast(IO[bytes], self._popen.stdin), cast(IO[bytes], self._popen.stdout)
        self._events: dict[str, SimpleQueue[Any]] = {}
        self._last_event: object = None
        self._listing, self._sending = threading.Lock(), threading.Lock()
        self._write(setup)
        threading.Thread(target=self._route, daemon=True).start()

    def send(self, job: Job) -> "SimpleQueue[Any]":
        """Gives the job's events: stages, and then an outcome, `ENDED`, or an error that stops the run."""
        events: SimpleQueue[Any] = SimpleQueue()
        with self._listing:
            self._events[job.case.folder] = events
            if self._last_event:
                events.put(self._last_event)
        self._write(job)
        return events

    def memory(self) -> int:
        import psutil  # there are memory limits only under Dask, which brings it

        with suppress(psutil.Error):
            return int(psutil.Process(self._pid).memory_info().rss)
        return 0

    def end(self) -> None:
        self.ended, self.alive = True, False
        if self._popen.poll() is None:
            with suppress(OSError):
                os.kill(self._pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
            self._popen.kill()

    def _write(self, message: object) -> None:
        with self._sending, suppress(OSError, ValueError):  # `_route` notices its death
            self._requests.write(pickle.dumps(message))
            self._requests.flush()

    def _route(self) -> None:
        last: object = ENDED
        with suppress(EOFError, pickle.UnpicklingError), self._replies:
            self._pid = pickle.load(self._replies)
            while not isinstance(message := pickle.load(self._replies), Exception):
                self.loaded, (folder, event) = True, message
                with self._listing:
                    (self._events.pop(folder) if isinstance(event, Outcome) else self._events[folder]).put(event)
            last = message
        with self._listing:
            self.alive, self._last_event = False, last
            for events in self._events.values():
                events.put(last)
        with self._sending, suppress(OSError):
            self._requests.close()
        self._popen.wait()
