import importlib.metadata
import subprocess
import sys

import numpy as np
import pytest
import slicer.packaging

from anatomykit_slicer import dependencies, process
from anatomykit_slicer.jobs import Stopped
from anatomykit_slicer.logic import AnatomyKitLogic, work
from host.application import MessageBox


class Logic(AnatomyKitLogic):
    @work
    def apply(self):
        yield
        return "done"


@pytest.fixture
def installs(monkeypatch):
    """A Slicer on Linux that lacks torch and nibabel. Gives what pip was asked for, and under which constraints."""
    calls = []

    def install(requirements, constraints, requester):
        calls.append((requirements, constraints.read_text().split()))

    def check(requirement):
        return requirement.name not in ("torch", "nibabel") or any(requirement.name in c[0][0] for c in calls)

    monkeypatch.setattr(slicer.packaging, "pip_install", install)
    monkeypatch.setattr(slicer.packaging, "pip_check", check)
    monkeypatch.setattr(dependencies, "PLATFORM", "linux")
    return calls


def test_nothing_is_asked_where_everything_is_installed():
    assert Logic().apply() == "done" and not MessageBox.asked


def test_the_first_run_asks_once_and_installs_without_moving_what_slicer_has(installs):
    assert Logic().apply() == Logic().apply() == "done"
    [question] = MessageBox.asked
    assert "nibabel, torch" in question
    (others, constraints), (torch, _) = installs
    assert others[0].startswith("nibabel") and torch[1:] == ["--index-url", dependencies.TORCH_CPU_INDEX]
    assert {f"numpy=={np.__version__}", f"vtk=={importlib.metadata.version('vtk')}"} <= set(constraints)
    assert not any(line.startswith("torch==") for line in constraints)


def test_nothing_is_installed_without_consent(installs):
    MessageBox.agree = False
    with pytest.raises(Stopped, match="Nothing was installed"):
        Logic().apply()
    assert not installs


def test_a_script_is_never_blocked_by_a_question(installs, monkeypatch):
    monkeypatch.setattr(slicer.app, "topLevelWidgets", list)
    with pytest.raises(Stopped, match=r"installDependencies\(\)"):
        Logic().apply()
    Logic().installDependencies()
    assert Logic().apply() == "done" and not MessageBox.asked


def test_a_module_that_needs_no_torch_gets_none(installs, monkeypatch):
    monkeypatch.setattr(Logic, "needsTorch", False)
    Logic().apply()
    assert len(installs) == 1 and "torch" not in MessageBox.asked[0]


def test_slicers_python_is_left_alone_when_another_is_chosen(installs):
    process.setOtherPython(sys.executable)
    assert Logic().apply() == "done" and not installs


def test_macos_is_sent_to_another_python(installs, monkeypatch):
    monkeypatch.setattr(dependencies, "PLATFORM", "darwin")
    with pytest.raises(Stopped, match="choose another Python"):
        Logic().apply()
    assert not installs


def test_a_failed_installation_gives_a_plain_message(installs, monkeypatch):
    def fail(*arguments, **keywords):
        raise subprocess.CalledProcessError(1, "pip")

    monkeypatch.setattr(slicer.packaging, "pip_install", fail)
    with pytest.raises(Stopped, match="could not be installed"):
        Logic().apply()
