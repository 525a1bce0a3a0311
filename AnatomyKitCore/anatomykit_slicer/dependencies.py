"""Installing the library's packages into Slicer's Python, when they are first needed and the user agrees."""

import importlib.metadata
import subprocess
import sys
import tempfile
from pathlib import Path

import slicer
import slicer.packaging
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from slicer.i18n import tr as _

from anatomykit_slicer.jobs import Stopped

PLATFORM = sys.platform
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def missing(withTorch: bool) -> list[Requirement]:
    """Read from package metadata, so nothing is imported."""
    package = Path(__file__).parent
    project = next(path for folder in (package, package.parents[1]) if (path := folder / "pyproject.toml").exists())
    return [
        requirement
        for requirement in slicer.packaging.load_pyproject_dependencies(project)
        if (withTorch or requirement.name != "torch") and not slicer.packaging.pip_check(requirement)
    ]


def ensure(withTorch: bool, ask: bool = True) -> None:
    if not (requirements := missing(withTorch)):
        return
    names = ", ".join(requirement.name for requirement in requirements)
    torch = [str(requirement) for requirement in requirements if requirement.name == "torch"]
    others = [str(requirement) for requirement in requirements if requirement.name != "torch"]
    otherPython = _("Under Advanced, you can choose another Python in which AnatomyKit is installed.")
    if torch and PLATFORM == "darwin":
        raise Stopped(_("No release of PyTorch works in Slicer's own Python on macOS.") + " " + otherPython)
    if ask and not slicer.util.mainWindow():
        raise Stopped(_("AnatomyKit needs {names}: call the logic's installDependencies() once.").format(names=names))
    question = _("AnatomyKit needs to download these packages into Slicer's Python: {names}. Install them now?")
    if ask and not slicer.util.confirmOkCancelDisplay(question.format(names=names), "AnatomyKit"):
        raise Stopped(_("Nothing was installed.") + " " + otherPython)
    if torch and PLATFORM == "win32":
        torch.append("torch<2.13")  # later releases are reported not to install in Slicer 5.12
    elif torch:
        torch += ["--index-url", TORCH_CPU_INDEX]  # the default build brings gigabytes of CUDA
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder) / "constraints.txt"
        constraints.write_text(_installedVersions(except_=requirements))
        try:
            for arguments in filter(None, (others, torch)):
                slicer.packaging.pip_install(arguments, constraints=constraints, requester="AnatomyKit")
        except subprocess.CalledProcessError as error:
            raise Stopped(_("The packages could not be installed.") + " " + otherPython) from error


def _installedVersions(except_: list[Requirement]) -> str:
    """Constraints under which nothing that Slicer or another extension relies on changes version."""
    wanted = {canonicalize_name(requirement.name) for requirement in except_}
    names = {canonicalize_name(each.metadata["Name"]) for each in importlib.metadata.distributions() if each.name}
    return "".join(f"{name}=={importlib.metadata.version(name)}\n" for name in sorted(names - wanted))
