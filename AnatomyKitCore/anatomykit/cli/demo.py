"""`anatomykit demo`."""

import importlib
from pathlib import Path

import click

from anatomykit.cli.common import PATH, Command, print_report_path, progress_bar

# Each module has `run(output: Path) -> list[str]`, which writes a result folder and returns the lines to print.
DEMOS = {
    "atlas": "anatomykit.atlas.demo",
    "pericardium": "anatomykit.atlas.pericardium.demo",
    "spine": "anatomykit.spine.demo",
    "kidney": "anatomykit.kidney.demo",
    "lv": "anatomykit.echo.demos.lv",
    "septum": "anatomykit.echo.demos.septum",
}


@click.command(cls=Command)
@click.argument("application", type=click.Choice(list(DEMOS)), default="atlas")
@click.option(
    "-o", "--output", type=PATH, default="demo", show_default=True, metavar="DIR", help="Folder for the results."
)
def demo(application: str, output: Path) -> None:
    """Run an application on generated phantoms, with no download."""
    with progress_bar():
        lines = importlib.import_module(DEMOS[application]).run(output)
    click.echo("\n".join(lines))
    print_report_path(output)
