"""What the benchmarks share: timing a process, scoring labels and printing a table."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from anatomykit import atlas, compare
from anatomykit.atlas.scans import find_scans

SHARED = Path(__file__).resolve().parents[3] / "shared"
ANATOMYKIT = [sys.executable, "-m", "anatomykit"]
# Each set's number of test cases, taken from the start of `targets`, and the peers' working grid in millimetres.
SETS = {"abdomen_mr": (5, 2.5), "head_neck_ct": (3, 3.0), "hippocampus_mr": (10, 1.0), "cortex_mr": (2, 1.0)}


def set_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--data", type=Path, default=SHARED / "data")
    parser.add_argument("--models", type=Path, help="a folder that keeps the trained models between runs")
    return parser


def scored_cases(data, name):
    return find_scans(data / name / "targets")[: SETS[name][0]]


def built_model(data, name, models):
    """The folder of a set's default model, which is built if `models` does not hold it."""
    if not (models / name / "manifest.json").exists():
        atlas.build(data / name / "atlases", models / name)
    return models / name


def timed(*command):
    """Seconds and peak gigabytes of a whole process. Linux only."""
    # A child inherits its parent's peak, so a small Python stands between.
    code = (
        "import subprocess as s, sys, time; t = time.perf_counter(); s.run(sys.argv[1:], check=True, stdout=s.DEVNULL)"
    )
    code += "; import resource as r; print(time.perf_counter() - t, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1e6)"
    done = subprocess.run([sys.executable, "-S", "-c", code, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, gigabytes = map(float, done.stdout.split())
    return seconds, gigabytes


def seconds_of(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


def mean_dice(labels, reference):
    """Over the structures that the reference has."""
    return float(np.mean([row["dice"] for row in compare(labels, reference) if row["reference_volume_ml"]]))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def machine():
    model = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name"))
    return f"{model.split(':')[1].strip()}, {os.cpu_count()} cores"
