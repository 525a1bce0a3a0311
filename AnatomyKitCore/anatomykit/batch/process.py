"""The run's side of one process of `stages`."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, cast

from anatomykit.batch.jobs import Job, Outcome, Setup

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
# Not multiprocessing, which would run the caller's script again, and which a Dask worker may not use.
START = "import sys; sys.path[:] = sys.argv[1:]; from anatomykit.batch.stages import serve; serve()"
ENDED = "ended"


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
