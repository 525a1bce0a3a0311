"""A run over a cohort, from finding its cases to its table."""

import itertools
import os
import time
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from anatomykit import progress
from anatomykit.batch import TIME_LIMIT_SECONDS
from anatomykit.batch.applications import application_named
from anatomykit.batch.engine import DEPTH, Engine
from anatomykit.batch.finding import find_cases
from anatomykit.batch.jobs import Job, Outcome, Setup
from anatomykit.batch.layout import PAGE, TABLE, THUMBNAILS, locked
from anatomykit.batch.ledger import LEDGER, Ledger
from anatomykit.batch.planning import plan
from anatomykit.batch.publishing import FAILED, Row, publish
from anatomykit.batch.settings import checked, file, without_defaults
from anatomykit.errors import InputError
from anatomykit.image.files import PathLike
from anatomykit.results.folder import check_destination

PUBLISH_SECONDS = 60
PUBLISH_SHARE = 0.02  # of the time, at most


@dataclass(frozen=True)
class BatchResult:
    """`rows` are those of the CSV file `table`. `ran` counts the cases that this run worked on."""

    rows: list[Row]
    ran: int
    warnings: list[str]
    table: Path
    page: Path

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row.status == FAILED]


def run(
    application: str,
    cases: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    model: PathLike | None = None,
    redo: bool = False,
    time_limit: float = TIME_LIMIT_SECONDS,
    workers: int | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
    device: str | None = None,
    debug: bool = False,
    **settings: Any,
) -> BatchResult:
    """Run an application over folders, files and patterns, or over a cohort table. Repeat the call to resume it.

    `redo` also does the cases again that another version of the model finished. `time_limit` is a case's, in seconds.
    `workers` starts a local Dask cluster, and `scheduler` joins one; `threads` are each worker's.
    `settings` are the application's, such as `view` or `dicom`. A table's columns override them.
    """
    if workers and scheduler:
        raise InputError("workers and scheduler", "a cluster is either started or joined", "give one of the two")
    if any(value is not None and not value > 0 for value in (workers, threads, time_limit)):
        raise InputError("workers, threads and time limit", "one is not above 0", "give positive numbers")
    chosen, folder, model = application_named(application), Path(file(output)), file(model) if model else None
    version, shared = chosen.version(model), checked(chosen.settings, settings)
    progress.report("Finding the cases", 0.0)
    found, warnings = find_cases(chosen, [cases] if isinstance(cases, str | os.PathLike) else list(cases), folder)
    found = [replace(case, settings=without_defaults(chosen.settings, shared | case.settings)) for case in found]
    setup = Setup(application, model, str(folder), device, time_limit, debug)
    if workers or scheduler:
        from anatomykit.batch import cluster
    check_destination(folder)
    with locked(folder, "run", wait=False):
        ledger = Ledger.read(folder) if (folder / LEDGER).exists() else Ledger(folder, application)
        if ledger.application != application:
            raise InputError(folder, f"it holds results of {ledger.application}", "choose another output folder")
        ledger.model = model
        jobs, notes = plan(ledger, found, version, redo)
        (folder / THUMBNAILS).mkdir(exist_ok=True)
        if jobs and (workers or scheduler):
            rows = _follow(ledger, len(jobs), cluster.outcomes(setup, jobs, workers, scheduler, threads))
        else:
            rows = _follow(ledger, len(jobs), _outcomes(setup, jobs, threads))
    return BatchResult(rows, len(jobs), [*warnings, *notes], folder / TABLE, folder / PAGE)


def _follow(ledger: Ledger, count: int, outcomes: Generator[Outcome, None, None]) -> list[Row]:
    """Note each outcome, and publish now and then, so that a run that is stopped leaves a table too."""
    failures = 0
    due = _publish_meanwhile(ledger) if count else 0.0
    try:
        with closing(outcomes):
            progress.report(f"0 of {count} cases", 0.0)
            for number, outcome in enumerate(outcomes, 1):
                if outcome.fingerprint:
                    ledger.inputs[outcome.folder] = outcome.fingerprint
                    del ledger.unfinished[outcome.folder]
                else:
                    ledger.unfinished[outcome.folder] = outcome.reason
                    failures += 1
                progress.report(f"{number} of {count} cases" + f", {failures} failed" * bool(failures), number / count)
                if time.monotonic() > due:
                    due = _publish_meanwhile(ledger)
    except BaseException:
        with suppress(OSError):
            _publish_meanwhile(ledger)
        raise
    ledger.write()
    return publish(ledger.output)


def _publish_meanwhile(ledger: Ledger) -> float:
    """Gives the time at which to do it again."""
    start = time.monotonic()
    ledger.write()
    with suppress(InputError):  # a table that is open in Excel is no reason to stop
        publish(ledger.output)
    return start + max(PUBLISH_SECONDS, (time.monotonic() - start) / PUBLISH_SHARE)


def _outcomes(setup: Setup, jobs: Sequence[Job], threads: int | None) -> Generator[Outcome, None, None]:
    """Without Dask: one engine, kept fed."""
    engine, waiting = Engine(setup, threads), iter(jobs)
    with ThreadPoolExecutor(DEPTH) as pool, closing(engine):
        started = {pool.submit(engine.do, job) for job in itertools.islice(waiting, 2 * DEPTH)}
        while started:
            done, started = wait(started, timeout=1, return_when=FIRST_COMPLETED)  # Windows holds Ctrl-C until then
            started |= {pool.submit(engine.do, job) for job in itertools.islice(waiting, len(done))}
            yield from (future.result() for future in done)
