"""Time and memory on simulated cines of 680 x 660 pixels: `python Testing/benchmarks/echo_speed.py`."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

import host
from anatomykit import echo
from anatomykit.echo.phantom import simulate
from anatomykit.image.cine import Cine

BEAT = 25


def timed(action, *arguments):
    start = time.perf_counter()
    return action(*arguments), time.perf_counter() - start


def repeated(beat, count):
    return Cine.of_frames(np.tile(beat.frames, (count // BEAT, 1, 1)), beat.pixel, np.arange(count) * 0.9 / BEAT)


def library(cine):
    evidence, analysing = timed(echo.analyse, cine)
    result, snake = timed(echo.solve_lv, evidence)
    _, septum = timed(echo.solve_septum, evidence)
    with tempfile.TemporaryDirectory() as folder:
        _, writing = timed(result.write, folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    each = 1000 / len(evidence)
    print(
        f"{len(evidence)} frames: lv {each * (analysing + snake):.1f} ms a frame, septum",
        f"{each * (analysing + septum):.1f} ms; with files {analysing + snake + writing:.1f} s; peak {peak:.2f} GB",
    )


def dragging(cine):
    host.start()
    from anatomykit_slicer.cines.sequences import addCine
    from host import user

    for module, method in (("LVSnake", "segment"), ("SeptumShape", "measure")):
        logic = user.open_module(module).logic
        result = getattr(logic, method)(addCine(cine, "Cine"))
        anchors = logic.contours(result).anchors
        moved = np.add(anchors.GetNthControlPointPosition(0), [0, 2, 0])
        _, frame = timed(anchors.SetNthControlPointPosition, 0, *moved)
        _, everything = timed(logic.summary, result)
        print(
            f"{module}, after a drag: the frame shown {frame:.3f} s, all {len(cine.frames)} frames {everything:.2f} s"
        )


if __name__ == "__main__":
    beat = simulate(frames=BEAT, frames_per_beat=BEAT, pixel=0.25).cine
    echo.segment_lv(beat).report()  # warms up
    for count in (100, 1000):
        library(repeated(beat, count))
    if host.is_available():
        dragging(repeated(beat, 100))
