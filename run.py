"""Set up AnatomyKit in .venv, then run its demo or its checks: `python3 run.py demo` or `python3 run.py test`."""

import argparse
import ctypes.util
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
TORCH = "torch==2.13.0"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
HOST = ["slicer-core==5.12.4.0", "PySide6-Essentials"]
HOST_LIBRARIES = {  # what Qt and VTK load, and the Debian packages that hold it
    "EGL": "libegl1",
    "EGL_mesa": "libegl-mesa0 libgl1-mesa-dri",
    "GL": "libgl1",
    "X11": "libx11-6",
    "dbus-1": "libdbus-1-3",
    "fontconfig": "libfontconfig1 fonts-dejavu-core",
    "gthread-2.0": "libglib2.0-0",
    "xkbcommon": "libxkbcommon0",
}


def succeeds(*command: object, quietly: bool = False) -> bool:
    return subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=quietly, check=False).returncode == 0


def run(*command: object) -> None:
    if not succeeds(*command):
        sys.exit(f"This failed: {' '.join(map(str, command))}")


def pip(*arguments: object) -> list[object]:
    return [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments]


def has(package: str) -> bool:
    return succeeds(PYTHON, "-m", "pip", "show", package, quietly=True)


def install_torch() -> None:
    """The CPU build. On Linux, the plain release brings gigabytes of CUDA with it."""
    if sys.platform != "linux":
        run(*pip(TORCH))
    elif not succeeds(*pip(f"{TORCH}+cpu", "--retries", 1), quietly=True):
        run(*pip(f"{TORCH}+cpu", "--index-url", TORCH_CPU_INDEX))


def install_project(extra: str) -> None:
    """Again only when pyproject.toml has changed."""
    stamp = VENV / f"anatomykit{extra}.sha256"
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing AnatomyKit into {VENV}", flush=True)
    if not has("torch"):
        install_torch()
    run(*pip("--editable", f".{extra}"))
    stamp.write_text(digest)


def install_host() -> None:
    """Slicer's libraries and Qt, for the extension's tests."""
    found = subprocess.run(list(map(str, pip("--only-binary", ":all:", *HOST))), capture_output=True, text=True)
    if found.returncode:
        # pip warns of each retry when it cannot reach an index, and that must not pass for a missing wheel.
        if "No matching distribution" not in found.stderr or "Retrying" in found.stderr:
            sys.exit(found.stderr)
        print("Slicer's libraries have no wheel for this platform and Python, so the extension's tests are skipped.")
    elif sys.platform == "linux":
        install_system_libraries()


def install_system_libraries() -> None:
    packages = " ".join(names for library, names in HOST_LIBRARIES.items() if not ctypes.util.find_library(library))
    if not packages:
        return
    print(f"The extension's tests need these system packages: {packages}", flush=True)
    apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
    install = [*apt, "install", "--yes", "--no-install-recommends", *packages.split()]
    if not (all(map(shutil.which, apt)) and succeeds(*apt, "update") and succeeds(*install)):
        sys.exit(f"Install these Debian packages, or your system's equivalents, and run this again: {packages}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["demo", "test"])
    command = parser.parse_args().command
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is the first thing that runs
        sys.exit("AnatomyKit needs Python 3.11 or later.")
    if not PYTHON.exists():
        run(sys.executable, "-m", "venv", VENV)
    if command == "demo":
        install_project("")
        run(PYTHON, "-m", "anatomykit", "demo", "-o", "demo")
    else:
        install_project("[test]")
        install_host()
        for check in ("ruff check", "ruff format --check", "mypy", "pytest"):
            run(PYTHON, "-m", *check.split())


if __name__ == "__main__":
    main()
