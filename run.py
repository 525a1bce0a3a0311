"""Set up AnatomyKit in a virtual environment, and run:

  demo         the atlas demo
  test         ruff, mypy and pytest
  test-slicer  pytest, on Slicer's Python and with its versions of packages; start this one with Python 3.12
  test-install every demo, from a wheel and from the git repository, installed in a new environment

Further arguments go to pytest.
"""

import argparse
import ctypes.util
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TORCH = "torch==2.13.0"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
SLICER_PYTHON = (3, 12)
SLICER_PACKAGES = [  # as Slicer 5.12 bundles them
    "highdicom==0.27.0",
    "numpy==2.4.6",
    "pillow==12.2.0",
    "pydicom==3.0.2",
    "pyjpegls==1.5.1",
    "scipy==1.17.1",
    "SimpleITK==2.5.5",
]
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


def succeeds(*command: object, quietly: bool = False, cwd: Path = ROOT) -> bool:
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=quietly, check=False).returncode == 0


def run(*command: object, cwd: Path = ROOT) -> None:
    if not succeeds(*command, cwd=cwd):
        sys.exit(f"This failed: {' '.join(map(str, command))}")


@dataclass
class Environment:
    folder: Path

    def __post_init__(self) -> None:
        if not self.python.exists():
            run(sys.executable, "-m", "venv", self.folder)

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    def pip(self, *arguments: object, verb: str = "install") -> list[object]:
        return [self.python, "-m", "pip", verb, "--quiet", "--disable-pip-version-check", *arguments]

    def install_torch(self) -> None:
        """The CPU build. On Linux, the plain release brings gigabytes of CUDA with it."""
        if succeeds(*self.pip("torch", verb="show"), quietly=True):
            return
        if sys.platform != "linux":
            run(*self.pip(TORCH))
        elif not succeeds(*self.pip(f"{TORCH}+cpu", "--retries", 1), quietly=True):
            run(*self.pip(f"{TORCH}+cpu", "--index-url", TORCH_CPU_INDEX))

    def install_project(self, extra: str, *pins: str) -> None:
        """Again only when pyproject.toml or the pins have changed."""
        stamp = self.folder / f"anatomykit{extra}.sha256"
        digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + "".join(pins).encode()).hexdigest()
        if stamp.exists() and stamp.read_text() == digest:
            return
        print(f"Installing AnatomyKit into {self.folder}", flush=True)
        self.install_torch()
        run(*self.pip("--editable", f".{extra}", *pins))
        stamp.write_text(digest)

    def install_host(self) -> None:
        """Slicer's libraries and Qt, for the extension's tests."""
        command = list(map(str, self.pip("--only-binary", ":all:", *HOST)))
        found = subprocess.run(command, capture_output=True, text=True)
        if found.returncode:
            # pip warns of each retry when it cannot reach an index, and that must not pass for a missing wheel.
            if "No matching distribution" not in found.stderr or "Retrying" in found.stderr:
                sys.exit(found.stderr)
            print(
                "Slicer's libraries have no wheel for this platform and Python, so the extension's tests are skipped."
            )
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


def test_install(folder: Path) -> None:
    """Of the last commit, so that a file which was never committed is missed here too."""
    new = Environment(folder / "environment")
    new.install_torch()
    run("git", "clone", "--quiet", ROOT, folder / "clone")
    run(*new.pip("--no-deps", "--wheel-dir", folder, folder / "clone", verb="wheel"))
    for number, source in enumerate([*folder.glob("*.whl"), f"git+{ROOT.as_uri()}"]):
        run(*new.pip(source))
        listing = [new.python, "-I", "-c", "from anatomykit.cli.demo import DEMOS; print(*DEMOS)"]
        for demo in subprocess.check_output(list(map(str, listing)), text=True).split():
            print(f"\n{demo}, from {source}", flush=True)
            run(new.python.with_name("anatomykit"), "demo", demo, "-o", f"{demo}-{number}", cwd=folder)
        run(*new.pip("--yes", "anatomykit", verb="uninstall"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["demo", "test", "test-slicer", "test-install"])
    arguments, for_pytest = parser.parse_known_args()
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is the first thing that runs
        sys.exit("AnatomyKit needs Python 3.11 or later.")
    if arguments.command == "test-install":
        with tempfile.TemporaryDirectory() as folder:
            return test_install(Path(folder))
    like_slicer = arguments.command == "test-slicer"
    if like_slicer and sys.version_info[:2] != SLICER_PYTHON:
        sys.exit("Start this with Python {}.{}, which Slicer has.".format(*SLICER_PYTHON))
    environment = Environment(ROOT / (".venv-slicer" if like_slicer else ".venv"))
    if arguments.command == "demo":
        environment.install_project("")
        return run(environment.python, "-m", "anatomykit", "demo", "-o", "demo")
    environment.install_project("[test]", *(SLICER_PACKAGES if like_slicer else []))
    environment.install_host()
    for check in () if like_slicer else ("ruff check", "ruff format --check", "mypy"):
        run(environment.python, "-m", *check.split())
    run(environment.python, "-m", "pytest", *for_pytest)


if __name__ == "__main__":
    main()
