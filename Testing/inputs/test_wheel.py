"""The wheel. `python3 run.py test-install` goes further: it runs every demo in a new environment."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from anatomykit.cli.demo import DEMOS

ROOT = Path(__file__).parents[2]
PACKAGE = Path("AnatomyKitCore", "anatomykit")
LITTER = shutil.ignore_patterns("__pycache__", ".*")


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with a copy of the `source`, and its wheel `installed`."""
    folder = tmp_path_factory.mktemp("wheel ä")
    shutil.copytree(ROOT / PACKAGE, folder / "source" / PACKAGE, ignore=LITTER)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder / "source")
    pip, offline = (
        [sys.executable, "-B", "-m", "pip", "--quiet", "--disable-pip-version-check"],
        ["--no-deps", "--no-index"],
    )
    subprocess.run([*pip, "wheel", *offline, "--no-build-isolation", "./source"], cwd=folder, check=True)
    [wheel] = folder.glob("anatomykit-*-py3-none-any.whl")
    subprocess.run([*pip, "install", *offline, "--no-compile", "--target", "installed", wheel], cwd=folder, check=True)
    return folder


def run_installed(built, *command):
    environment = os.environ | {"PYTHONPATH": str(built / "installed"), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output(command, cwd=built, env=environment)


def test_the_wheel_holds_every_file_of_the_library(built):
    source, installed = contents(built / "source" / PACKAGE), contents(built / "installed" / "anatomykit")
    assert installed.keys() == source.keys() and installed == source
    assert {"echo/shipped_model/manifest.json", "kidney/shipped_model/manifest.json"} <= installed.keys()


def test_every_demo_is_imported_from_the_wheel(built):
    code = (
        f"import importlib, json; print(json.dumps([importlib.import_module(n).__file__ for n in {[*DEMOS.values()]}]))"
    )
    files = json.loads(run_installed(built, sys.executable, "-c", code))
    assert [Path(file).is_relative_to(built / "installed") for file in files] == [True] * len(DEMOS)


def test_the_installed_command_runs_a_shipped_model_outside_the_checkout(built):
    run_installed(built, built / "installed" / "bin" / "anatomykit", "demo", "kidney", "-o", "out")
    assert json.loads((built / "out" / "result.json").read_bytes())["abnormal"]
