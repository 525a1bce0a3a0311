"""A stand-in for the Slicer application: Slicer's real MRML, logics and `slicer.util`, under PySide6.

A member is added to a stand-in only if the real class exposes it to Python, as a property, invokable, slot or signal.
"""

import functools
import importlib.util
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
UNAVAILABLE = "the Slicer test host needs slicer-core and PySide6, which have no wheel for every platform"


def is_available():
    return all(importlib.util.find_spec(name) for name in ("slicer_core", "PySide6"))


def module_folders(checkout=CHECKOUT):
    """What users add to Slicer's module paths."""
    return [folder for folder in sorted(checkout.iterdir()) if (folder / f"{folder.name}.py").exists()]


@functools.cache
def start(*folders, main_window=True):
    """Start the application, once in a process, with the modules in `folders` or else the checkout's."""
    from host import application, modules

    app = application.start(main_window)
    modules.load(folders or module_folders())
    return app
