"""Cohorts of simulated children, and what the tests ask of a run."""

import csv
import json
import re
import subprocess
import sys
import time
from pathlib import Path

from kidney.children import child
from kidney.dicom_files import write_nm

COMMAND = [sys.executable, "-m", "anatomykit", "batch"]
PATIENCE_SECONDS = 240


def write_child(path, seed=0, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    patient = child("scarred", seed)
    return write_nm(path, patient.anterior, patient.posterior, pixel_mm=patient.camera.pixel_mm, **fields)


def table(output):
    with (output / "results.csv").open(encoding="utf-8-sig", newline="") as stream:
        return {row["case"]: row for row in csv.DictReader(stream)}


def summary(output, folder):
    return json.loads((output / "cases" / folder / "result.json").read_bytes())


def examples(language, page="batch.md"):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def start(*arguments):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found
