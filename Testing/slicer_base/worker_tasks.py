"""Tasks that the tests send to the worker."""

import os
import re
import sys

from anatomykit import InputError, progress


def echo(value):
    return value


def identify():
    import anatomykit

    return os.getpid(), anatomykit.__file__, os.environ.get("SET_BY_SLICER"), "slicer" in sys.modules


def never_end():
    """A match that takes ages and holds the interpreter's lock, as some libraries do."""
    progress.report("Working", 0.25)
    re.match(r"(a+)+$", "a" * 99 + "b")


def refuse():
    raise InputError("scan.nrrd", "it is blank", "give another")


def fail():
    print("noise on the standard output")
    return 1 / 0


def die():
    os._exit(9)


def import_what_is_missing():
    import a_package_that_is_not_there  # noqa: F401
