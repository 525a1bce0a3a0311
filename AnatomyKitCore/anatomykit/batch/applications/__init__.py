"""What a batch needs to know of each application. These files import the applications only when a case runs."""

from anatomykit.batch.applications.atlas import Atlas, Pericardium
from anatomykit.batch.applications.base import Application
from anatomykit.batch.applications.cines import LeftVentricle, Septum
from anatomykit.batch.applications.kidney import Kidney
from anatomykit.batch.applications.spine import Spine
from anatomykit.errors import check_choice

APPLICATIONS = {each.name: each for each in (Atlas(), Pericardium(), Spine(), Kidney(), LeftVentricle(), Septum())}

__all__ = ["APPLICATIONS", "Application", "application_named"]


def application_named(name: str) -> Application:
    check_choice("application", name, APPLICATIONS)
    return APPLICATIONS[name]
