"""The process that holds the model. While it computes one case, it reads the next and writes the last."""

import errno
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from queue import Queue
from typing import IO, Any

from anatomykit.batch.cases import Case
from anatomykit.batch.jobs import COMPUTING, READING, WAITING, WRITING, Job, Outcome, Setup
from anatomykit.errors import InputError

Line = Queue[tuple[Job, Any]]


def serve() -> None:
    """Take a `Setup` and then jobs from the standard input, and end when it closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run decides what Ctrl-C means
    requests, replies = _private(0, "rb"), _private(1, "wb")
    sending = threading.Lock()

    def send(message: object) -> None:
        with sending:
            replies.write(pickle.dumps(message))
            replies.flush()

    send(os.getpid())
    setup: Setup = pickle.load(requests)
    to_read, to_compute, to_write = Line(), Line(), Line()
    threading.Thread(target=_listen, args=(requests, to_read), daemon=True).start()
    try:
        from anatomykit.batch.work import Work

        work = Work(setup)
        work.prepare()
    except Exception as error:
        send(error if isinstance(error, InputError) else RuntimeError(f"a worker cannot start ({error!r})"))
        return

    def step(name: str, action: Callable[[Any], Any], source: Line, target: Line | None) -> None:
        job, value = source.get()
        source.task_done()
        folder = job.case.folder
        send((folder, name))
        try:
            value = action(value)
        except Exception as error:
            traceback.print_exc()
            disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            send(error if disk_full else (folder, failure(job.case, error)))
            return
        send((folder, WAITING if target else value))
        if target:
            target.put((job, value))
            del value
            target.join()  # staying only one case ahead keeps the memory flat

    for stage in ((READING, work.read, to_read, to_compute), (WRITING, work.write, to_write, None)):
        threading.Thread(target=_repeat, args=(step, *stage), daemon=True).start()
    _repeat(step, COMPUTING, work.compute, to_compute, to_write)


def failure(case: Case, error: Exception) -> Outcome:
    """With a reason that is safe to publish: a parser's own words may quote a header, and are left out."""
    if isinstance(error, InputError):
        reason = error.reason.replace(case.files[0], "the scan")
        passing = isinstance(error.__cause__, OSError | MemoryError)
        return Outcome(case.folder, reason=reason[:1].upper() + reason[1:], worth_retrying=passing)
    if isinstance(error, OSError) and error.strerror:
        reason = f"{error.strerror}; check the permissions, and close programs that have its files open."
    else:
        reason = f"An unexpected {type(error).__name__} occurred; run with --debug for details."
    return Outcome(case.folder, reason=reason, worth_retrying=True)


def _private(number: int, mode: str) -> IO[bytes]:
    """Take a standard stream away from libraries, which print to it, and on Windows hang while a thread reads it."""
    stream = os.fdopen(os.dup(number), mode)
    with open(os.devnull, mode) as nothing:  # noqa: PTH123 - a device
        os.dup2(nothing.fileno(), number)
    return stream


def _listen(requests: IO[bytes], to_read: Line) -> None:
    try:
        while True:
            job = pickle.load(requests)
            to_read.put((job, job))
    finally:
        os._exit(0)


def _repeat(action: Callable[..., None], *arguments: Any) -> None:
    try:
        while True:
            action(*arguments)
    finally:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
