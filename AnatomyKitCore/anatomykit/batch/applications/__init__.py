"""What a batch needs to know of each application. These files import the applications only when a case runs."""

from anatomykit.batch.applications.atlas import Atlas, Pericardium
from anatomykit.batch.applications.base import Application
from anatomykit.batch.applications.cines import LeftVentricle, Septum
from anatomykit.batch.applications.kidney import Kidney
from anatomykit.batch.applications.spine import Spine
from anatomykit.errors import InputError

APPLICATIONS = {each.name: each for each in (Atlas(), Pericardium(), Spine(), Kidney(), LeftVentricle(), Septum())}

__all__ = ["APPLICATIONS", "Application", "application_named"]


def application_named(name: str) -> Application:
    if name not in APPLICATIONS:
        raise InputError(
            f"application '{name}'", "there is none of that name", f"choose from {', '.join(APPLICATIONS)}"
        )
    return APPLICATIONS[name]
