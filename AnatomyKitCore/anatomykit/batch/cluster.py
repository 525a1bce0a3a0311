"""Cases as Dask tasks. Each worker keeps one `Engine`, so a crash or a time limit never costs the worker itself."""

import logging
import threading
import uuid
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from typing import Any

from anatomykit import progress
from anatomykit.batch.engine import Engine
from anatomykit.batch.jobs import Job, Outcome, Setup
from anatomykit.errors import InputError, blaming

with blaming("workers", "Dask is not installed", 'install the extra "cluster", or the package distributed'):
    import distributed

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 20
IDLE_SECONDS = 60
LOST = "The Dask workers that took it died, one after another; run again, on workers with more memory or time."

_engines: dict[tuple[str, str], "Resident"] = {}
_creating = threading.Lock()


def outcomes(
    setup: Setup, jobs: Sequence[Job], workers: int | None, scheduler: str | None, threads: int | None
) -> Generator[Outcome, None, None]:
    """On the cluster of `scheduler`, or on a local one of `workers`."""
    if workers:
        threads = threads or max(1, _threads_in_all() // workers)
    run = uuid.uuid4().hex
    with _client(workers, scheduler) as client:
        if not client.nthreads():
            progress.report("Waiting for workers", 0.0)
        keys = [f"anatomykit-{run}-{number}" for number in range(len(jobs))]
        folders = {key: job.case.folder for key, job in zip(keys, jobs)}
        finished = distributed.as_completed(
            client.map(partial(_do, run, setup, threads), jobs, key=keys), loop=client.loop
        )
        try:
            for futures in finished.batches():
                done = [future for future in futures if future.status == "finished"]
                results = {outcome.folder: outcome for outcome in client.gather(done, errors="skip")}
                for future in futures:
                    yield results.get(folders[future.key]) or _outcome(future, folders[future.key], scheduler)
        finally:
            with suppress(Exception):  # a worker that is out of reach frees its memory by itself
                client.cancel(list(finished.futures))
                client.run(_close, run, on_error="ignore")
            _close(run)


@contextmanager
def _client(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(_local_cluster(workers or 1))
        with blaming(scheduler or LOOPBACK, "no Dask scheduler answers there", "give the address that it printed"):
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        with client:
            yield client


def _local_cluster(workers: int) -> Any:
    """Its workers only watch over their engines, so they can share this process."""
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=distributed.system.MEMORY_LIMIT // workers,
        processes=False,
        protocol="tcp",
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )


def _threads_in_all() -> int:
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


def _outcome(future: Any, folder: str, scheduler: str | None) -> Outcome:
    if future.cancelled():
        raise InputError(scheduler or LOOPBACK, "the Dask scheduler dropped the work", "run again to resume")
    try:
        return future.result()
    except distributed.KilledWorker:
        return Outcome(folder, reason=LOST)


class Resident:
    """A run's engine on a worker. It frees its memory when no case comes, as when the run was killed."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._idle = threading.Timer(IDLE_SECONDS, engine.rest)
        self._cases, self._counting = 0, threading.Lock()

    def do(self, job: Job) -> Outcome:
        self._count(1)
        try:  # seceding lets the worker take its next task, whose case is then read meanwhile
            return self.engine.do(job, computing=cache(distributed.secede))
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._counting:
            self._cases += change
            self._idle.cancel()
            if not self._cases:
                self._idle = threading.Timer(IDLE_SECONDS, self.engine.rest)
                self._idle.daemon = True
                self._idle.start()


def _do(run: str, setup: Setup, threads: int | None, job: Job) -> Outcome:
    worker = distributed.get_worker()
    with _creating:
        if (run, worker.address) not in _engines:
            engine = Engine(setup, threads or worker.state.nthreads, worker.memory_manager.memory_limit)
            _engines[run, worker.address] = Resident(engine)
    return _engines[run, worker.address].do(job)


def _close(run: str) -> None:
    for (its_run, _), resident in list(_engines.items()):
        if its_run == run:
            resident.engine.close()
