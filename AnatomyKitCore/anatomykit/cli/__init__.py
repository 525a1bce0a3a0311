"""The `anatomykit` command. Each command imports its work only when it runs, so that `--help` is instant."""

import click

from anatomykit import __version__
from anatomykit.cli import atlas, batch, demo, echo, kidney, pericardium, spine, tools
from anatomykit.cli.common import Group


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Segment and measure anatomy in medical images. For research use; not a medical device."""


APPLICATIONS = (atlas.atlas, pericardium.pericardium, spine.spine, kidney.kidney, echo.lv, echo.septum)
for command in (*APPLICATIONS, batch.batch, demo.demo, tools.register, tools.compare):
    main.add_command(command)
