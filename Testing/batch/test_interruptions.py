"""Real processes, really killed. A named pipe in place of a scan holds a case in the middle of being read."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress

import distributed
import psutil
import pytest
from batch.cohorts import start, table, wait_for
from dask.system import CPU_COUNT

from anatomykit import InputError, batch
from anatomykit.batch.cases import Case
from anatomykit.batch.engine import Engine
from anatomykit.batch.jobs import Job, Setup

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs named pipes, and /proc to see who reads them")

LOOPBACK = "127.0.0.1"


@pytest.fixture
def scans(unbroken, tmp_path):
    """A table of the unbroken run's cases, as a folder search would wait on the pipe."""
    folder = shutil.copytree(unbroken / "scans", tmp_path / "scans")
    (folder / "cohort.csv").write_text("\n".join(["case,image", *(f"{n},{n}.dcm" for n in table(unbroken / "out"))]))
    return folder


@contextmanager
def stalled(scan):
    """Gives a function that waits until the scan is being read, puts the real one back, and names the reader."""
    real = scan.rename(scan.with_name("real"))
    os.mkfifo(scan)
    pipe = os.open(scan, os.O_RDWR)

    def readers():
        for process in psutil.Process().children(recursive=True):
            with suppress(OSError):
                if any(os.path.samefile(entry, scan) for entry in os.scandir(f"/proc/{process.pid}/fd")):  # noqa: PTH121
                    yield process

    def reader():
        process = wait_for(lambda: next(readers(), None))
        real.replace(scan)
        return process

    try:
        yield reader
    finally:
        os.close(pipe)


@contextmanager
def running(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def same_table(output, unbroken):
    return (output / "results.csv").read_bytes() == (unbroken / "out" / "results.csv").read_bytes()


def test_a_case_past_its_time_limit_fails_alone(scans, tmp_path, unbroken):
    with stalled(scans / "child2.dcm"):
        batch.run("kidney", scans / "cohort.csv", tmp_path / "out", time_limit=3)
    rows, expected = table(tmp_path / "out"), table(unbroken / "out")
    assert rows.pop("child2")["reason"].startswith("It took longer than the time limit of 3 s")
    assert rows == {name: expected[name] for name in rows}


def test_a_case_past_its_workers_memory_fails_with_that_reason(study):
    scan, engine = study / "scans" / "child1.dcm", Engine(Setup("kidney", None, str(study / "out")), memory=10**6)
    with stalled(scan), closing(engine):
        outcome = engine.do(Job(Case("new", (str(scan),), folder="new")))
    assert "needs more than a worker's 0.001 GB" in outcome.reason


def test_a_killed_run_frees_its_folder_and_resumes(scans, tmp_path, unbroken):
    output = tmp_path / "out"
    with stalled(scans / "child3.dcm") as reader, running(start("kidney", scans / "cohort.csv", "-o", output)) as run:
        engine = reader()
        with pytest.raises(InputError, match="another run is at work"):
            batch.run("kidney", scans / "cohort.csv", output)
        wait_for((output / "cases" / "child1" / "result.json").exists)
        run.kill()
        wait_for(lambda: is_gone(engine))
    assert batch.run("kidney", scans / "cohort.csv", output).ran < 4 and same_table(output, unbroken)


def test_a_local_cluster_listens_on_loopback_only_and_survives_a_killed_process(scans, tmp_path, unbroken):
    arguments = "kidney", scans / "cohort.csv", "-o", tmp_path / "out", "--workers", 2
    with stalled(scans / "child2.dcm") as reader, running(start(*arguments)) as run:
        engine, parent = reader(), psutil.Process(run.pid)
        sockets = [each for process in (parent, *parent.children()) for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {LOOPBACK}
        assert engine.environ()["OMP_NUM_THREADS"] == str(max(1, CPU_COUNT // 2))
        engine.kill()
        log = run.communicate()[0].decode()
    assert run.returncode == 3 and same_table(tmp_path / "out", unbroken) and "distributed" not in log


def test_a_real_scheduler_finishes_when_one_of_its_two_workers_is_killed_mid_case(scans, tmp_path, unbroken):
    def dask(*arguments):
        local = "--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"
        command = [sys.executable, "-m", "dask", *map(str, arguments), *local]
        return stack.enter_context(running(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path)))

    with ExitStack() as stack:
        dask("scheduler", "--port", 0, "--scheduler-file", file := tmp_path / "scheduler.json")
        wait_for(file.exists)
        client = stack.enter_context(distributed.Client(scheduler_file=str(file), set_as_default=False, timeout=120))
        address = client.scheduler.address
        options = "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path
        workers = [dask("worker", address, *options).pid for _ in range(2)]
        client.wait_for_workers(2, timeout=120)
        reader = stack.enter_context(stalled(scans / "child2.dcm"))
        arguments = "kidney", scans / "cohort.csv", "-o", tmp_path / "out", "--scheduler", address
        run = stack.enter_context(running(start(*arguments)))
        engine = reader()
        workers.remove(engine.ppid())
        engine.parent().kill()
        run.communicate()
        assert run.returncode == 3 and same_table(tmp_path / "out", unbroken)
        assert len(client.nthreads()) == 1
        wait_for(lambda: is_gone(engine) and not psutil.Process(workers[0]).children())
