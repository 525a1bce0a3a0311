"""Imported by the conftest of each folder of Slicer tests."""

import subprocess
import sys
import textwrap

import pytest

import host

if not host.is_available():
    pytest.skip(host.UNAVAILABLE, allow_module_level=True)

host.start()


@pytest.fixture(autouse=True)
def clean_application(monkeypatch):
    """An empty scene and default settings. Qt and VTK swallow errors in callbacks, so those fail the test here."""
    import qt
    import slicer

    from host import application, dialect, user

    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: dialect.escaped_errors.append(error))
    application.MessageBox.reset()
    slicer.mrmlScene.Clear()
    yield
    qt.QSettings().clear()
    user.wait_for_all_jobs()
    errors, dialect.escaped_errors[:] = list(dialect.escaped_errors), []
    if errors:
        raise errors[0]


def run_in_new_host(script, folder):
    """Run a script in a process of its own, in which `import host` works. Give what it prints."""
    source = f"import sys; sys.path.append({str(host.CHECKOUT / 'Testing')!r})\n{textwrap.dedent(script)}"
    done = subprocess.run([sys.executable, "-c", source], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
