"""The part of `slicer.packaging` that AnatomyKit calls. Tests never install anything."""

import importlib.metadata
import tomllib
from pathlib import Path

from packaging.requirements import Requirement


def load_pyproject_dependencies(path):
    return [Requirement(line) for line in tomllib.loads(Path(path).read_text("utf-8"))["project"]["dependencies"]]


def pip_check(requirement):
    if requirement.marker and not requirement.marker.evaluate():
        return True
    try:
        return importlib.metadata.version(requirement.name) in requirement.specifier
    except importlib.metadata.PackageNotFoundError:
        return False


def pip_install(requirements, constraints=None, *, requester=None):
    raise AssertionError(f"a test tried to install {requirements}")
