"""The Slicer logic against the command, in the test host: `python Testing/benchmarks/slicer_logic.py IMAGE MODEL`."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

import host
from anatomykit.image import read_image

host.start()

import qt  # noqa: E402 - the host provides these
import slicer  # noqa: E402

from anatomykit_slicer.process import worker  # noqa: E402
from anatomykit_slicer.volumes import imageFromVolume  # noqa: E402
from anatomykit_slicer.worker.messages import finish  # noqa: E402
from host import user  # noqa: E402

seconds = defaultdict(list)
stalls = defaultdict(float)


@contextmanager
def measuring(name):
    """The block's time, and the longest gap between two ticks of a timer on the event loop."""
    ticks, timer = [time.perf_counter()], qt.QTimer()
    timer.connect("timeout()", lambda: ticks.append(time.perf_counter()))
    timer.start(5)
    yield
    ticks.append(time.perf_counter())
    timer.stop()
    seconds[name].append(ticks[-1] - ticks[0])
    stalls[name] = max(stalls[name], np.diff(ticks).max())


def run_command(image, model):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "anatomykit", "atlas", "segment", image, "--model", model, "-o", folder]
        subprocess.run(command, check=True, capture_output=True)
        seconds["command"].append(time.perf_counter() - start)
        return read_image(Path(folder) / "labels.nii.gz")


def cancel_midway(panel):
    """Whether the process is gone and the scene as it was."""
    worker.stop()
    contents = user.scene_contents()
    user.click(panel.ui.applyButton)
    user.wait_until(lambda: panel.ui.progressBar.value > 10)
    pid = worker.process.pid
    with measuring("cancel"):
        user.click(panel.ui.cancelButton)
        user.wait_until(lambda: not user.is_alive(pid))
    return user.scene_contents() == contents


def one_round(panel, image, model):
    """Gives the number of voxels in which the logic and the command differ, and whether Cancel left no trace."""
    slicer.mrmlScene.Clear()
    worker.stop()
    expected = run_command(image, model)
    volume = slicer.util.loadVolume(image)
    panel.ui.modelPath.currentPath = model
    with measuring("first run"):
        result = panel.logic.segment(volume, model)
    with measuring("3D surfaces, after the labels"):
        user.wait_for_all_jobs()
    with measuring("second run, same scan"):
        panel.logic.segment(volume, model)
    user.wait_for_all_jobs()
    labels = user.labels_of(result, volume)
    # Slicer reverses the slices of a left-handed file as it loads it.
    expected = expected.oriented_like(finish(imageFromVolume(volume)).grid).array

    label = int(np.bincount(labels.ravel())[1:].argmax()) + 1
    stroke = np.zeros(labels.shape, bool)
    stroke[(labels == label).sum(axis=(1, 2)).argmax()] = True
    user.paint(result, volume, f"Segment_{label}", stroke, erase=True)
    before = user.rows_of(table := result.GetNodeReference("AnatomyKit.Table"))
    with measuring("table after an edit"):
        user.wait_until(lambda: user.rows_of(table) != before)
    with measuring("refine"):
        panel.logic.refine(result)
    user.wait_for_all_jobs()

    slicer.util.arrayFromVolume(volume)[0, 0, 0] += 1  # the worker has no evidence for this one
    slicer.util.arrayFromVolumeModified(volume)
    with measuring("second run, another scan"):
        panel.logic.segment(volume, model)
    user.wait_for_all_jobs()
    return int((labels != expected).sum()), cancel_midway(panel)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    panel = user.open_module("MultiAtlasSeg")
    image, model = (str(Path(path).absolute()) for path in (arguments.image, arguments.model))
    different, clean = zip(*[one_round(panel, image, model) for _ in range(arguments.rounds)])
    report = {
        "voxels_that_differ": max(different),
        "median_seconds": {name: round(statistics.median(values), 2) for name, values in seconds.items()},
        "longest_stall_seconds": {name: round(value, 3) for name, value in stalls.items()},
        "cancel_left_the_scene_as_it_was": all(clean),
        "imported_in_slicer": [name for name in ("torch", "sklearn") if name in sys.modules],
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
