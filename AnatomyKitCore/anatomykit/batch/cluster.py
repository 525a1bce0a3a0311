"""Cases as Dask tasks. Each worker keeps one `Engine`, so a crash or a time limit never costs the worker itself."""

import logging
import threading
import time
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
    from dask.system import CPU_COUNT

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 20
IDLE_SECONDS = 60  # after which a worker frees the memory of a run that was killed
GATHER_SECONDS = 0.1
LOST = "The Dask workers that took it died, one after another; run again, on workers with more memory or time."

_engines: dict[tuple[str, str], Engine] = {}
_creating = threading.Lock()


def outcomes(
    setup: Setup, jobs: Sequence[Job], workers: int | None, scheduler: str | None, threads: int | None
) -> Generator[Outcome, None, None]:
    """On the cluster of `scheduler`, or on a local one of `workers`."""
    if workers:
        threads = threads or max(1, CPU_COUNT // workers)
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
                time.sleep(GATHER_SECONDS * (not finished.is_empty()))  # a request for many costs as much as for one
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


def _outcome(future: Any, folder: str, scheduler: str | None) -> Outcome:
    if future.cancelled():
        raise InputError(scheduler or LOOPBACK, "the Dask scheduler dropped the work", "run again to resume")
    try:
        return future.result()
    except distributed.KilledWorker:
        return Outcome(folder, reason=LOST)


def _do(run: str, setup: Setup, threads: int | None, job: Job) -> Outcome:
    worker = distributed.get_worker()
    with _creating:
        if (run, worker.address) not in _engines:
            memory = worker.memory_manager.memory_limit
            engine = _engines[run, worker.address] = Engine(setup, threads or worker.state.nthreads, memory)
            threading.Thread(target=engine.rest_when_idle, args=(IDLE_SECONDS,), daemon=True).start()
    # Seceding lets the worker take its next task, whose case is then read meanwhile.
    return _engines[run, worker.address].do(job, computing=cache(distributed.secede))


def _close(run: str) -> None:
    for (its_run, _), engine in list(_engines.items()):
        if its_run == run:
            engine.close()
