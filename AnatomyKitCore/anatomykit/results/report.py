"""Self-contained HTML reports. An application's template lies in its `templates` folder and extends `page.html`."""

from __future__ import annotations

import base64
import io
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import PIL.Image

from anatomykit import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(package: str, template: str, **values: Any) -> str:
    """Fill a template of `package`, escaping all text."""
    return _environment(package).get_template(template).render(version=__version__, **values)


@cache
def _environment(package: str) -> jinja2.Environment:
    """It keeps its compiled templates, which cost more than a small report's pictures."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("anatomykit.results")])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["number"] = lambda value, digits=1: "\N{EN DASH}" if value is None else f"{value:z.{digits}f}"
    environment.filters["css_color"] = lambda color: "#" + "".join(f"{round(255 * part):02x}" for part in color)
    return environment


def picture_uri(picture: PIL.Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=88, subsampling=0)
    return _data_uri("image/jpeg", buffer)


def figure_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return _data_uri("image/png", buffer)


def _data_uri(kind: str, buffer: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
