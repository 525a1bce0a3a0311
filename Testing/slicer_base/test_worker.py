import os
import sys
from pathlib import Path

import numpy as np
import pytest
import slicer
from slicer_base import worker_tasks as tasks

import anatomykit
from anatomykit import InputError
from anatomykit.image import Grid, Image
from anatomykit_slicer import process
from anatomykit_slicer.jobs import Cancelled, Job, Progress, Stopped, watching
from anatomykit_slicer.process import worker
from host import user
from host.fixtures import run_in_new_host


def call(task, *arguments):
    return Job(worker.call(task, *arguments)).wait()


def endless_job(*watched):
    job, seen = Job(watching(worker.call(tasks.never_end), *watched)), []
    job.onProgress = seen.append
    user.wait_until(lambda: Progress("Working", 0.25) in seen)
    return job, worker.process


def test_arrays_cross_unchanged_whatever_their_layout():
    large = np.random.default_rng(0).integers(-999, 999, (50, 300, 300), np.int16)[::-1].transpose(0, 2, 1)
    sent = [Image(large, Grid.upright(large.shape), "Größe 肝"), np.zeros((0, 3)), np.float32(1.5), np.eye(3) > 0]
    image, empty, number, mask = call(tasks.echo, sent)
    assert np.array_equal(image.array, large) and image.array.dtype == np.int16 and image.source == "Größe 肝"
    assert empty.shape == (0, 3) and number == 1.5 and np.array_equal(mask, np.eye(3))
    assert {path.name for path in worker.process.folder.iterdir()} == {"wanted", "events.jsonl", "log.txt"}


def test_the_second_job_finds_the_worker_warm_and_free_of_slicer():
    first, second = call(tasks.identify), call(tasks.identify)
    assert first == second == (worker.process.pid, anatomykit.__file__, None, False)
    assert worker.process.pid != os.getpid()


def test_two_jobs_at_once_each_get_their_own_answer():
    jobs = [Job(worker.call(tasks.echo, number)) for number in range(2)]
    assert [job.wait() for job in reversed(jobs)] == [1, 0]


def test_cancel_kills_the_interpreter_behind_the_launcher_and_removes_its_files():
    job, running = endless_job()
    job.cancel()
    assert isinstance(job.error, Cancelled)
    assert not user.is_alive(running.pid) and not running.folder.exists()
    assert call(tasks.echo, "again") == "again"


def test_a_worker_cancelled_before_it_has_told_its_id_ends_by_itself(tmp_path):
    steps = worker.call(tasks.echo, 1)
    worker.stop()
    next(steps)
    folder = worker.process.folder
    steps.close()
    assert not folder.exists() and worker.process is None
    if sys.platform == "linux":
        user.wait_until(lambda: not any(os.fsencode(folder) in line for line in command_lines()))


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield path.read_bytes()
        except OSError:
            continue


def test_the_worker_does_not_outlive_a_crashed_slicer(tmp_path):
    printed = run_in_new_host(
        """
        import os, host
        host.start()
        from anatomykit_slicer.jobs import Job
        from anatomykit_slicer.process import worker
        from slicer_base import worker_tasks
        print(Job(worker.call(worker_tasks.identify)).wait()[0], flush=True)
        os._exit(0)
        """,
        tmp_path,
    )
    user.wait_until(lambda: not user.is_alive(int(printed.split()[-1])))


@pytest.mark.parametrize(
    ("task", "kind", "message"),
    [
        (tasks.refuse, InputError, r"^scan.nrrd: it is blank; give another\.$"),
        (tasks.fail, Stopped, "ZeroDivisionError"),
        (tasks.die, Stopped, "ended unexpectedly"),
        (tasks.import_what_is_missing, InputError, "lacks a_package_that_is_not_there"),
    ],
)
def test_a_failed_task_gives_a_plain_message_and_the_next_one_works(task, kind, message):
    with pytest.raises(kind, match=message):
        call(task)
    assert call(tasks.echo, 7) == 7


@pytest.mark.parametrize(
    ("disturb", "message"),
    [
        (lambda volume: slicer.mrmlScene.RemoveNode(volume), "scan was deleted"),
        (lambda volume: slicer.mrmlScene.Clear(), "scene was closed"),
        (lambda volume: volume.SetOrigin(1, 2, 3), "scan was changed"),
        (lambda volume: slicer.util.arrayFromVolumeModified(volume), "scan was changed"),
    ],
)
def test_a_job_stops_when_its_input_goes_or_changes(disturb, message):
    volume = slicer.util.addVolumeFromArray(np.zeros((2, 2, 2), np.int16), name="scan")
    job, running = endless_job(volume)
    disturb(volume)
    with pytest.raises(Stopped, match=message):
        job.wait()
    assert not user.is_alive(running.pid)


def test_another_python_starts_in_the_environment_that_slicer_was_started_in(monkeypatch):
    worker.stop()
    monkeypatch.setenv("SET_BY_SLICER", "yes")
    own_pid, _, variable, _ = call(tasks.identify)
    assert variable == "yes"
    process.setOtherPython(sys.executable)
    _, library, variable, _ = call(tasks.identify)
    assert variable is None and library == anatomykit.__file__
    assert not user.is_alive(own_pid)


def test_another_python_that_is_not_there_is_named(tmp_path):
    process.setOtherPython(str(tmp_path / "python9"))
    with pytest.raises(InputError, match="python9: there is no such program"):
        call(tasks.echo, 1)
