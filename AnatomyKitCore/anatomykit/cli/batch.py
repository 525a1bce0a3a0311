"""`anatomykit batch`."""

from pathlib import Path
from typing import Any

import click

from anatomykit import batch as library
from anatomykit.cli import atlas, echo, kidney, pericardium, spine
from anatomykit.cli.common import PATH, Command, Group, dicom_option, output_option, print_warnings, progress_bar

SOME_FAILED = 3
FAILURES_SHOWN = 20
# The commands for one case, whose options serve here too, but for those that only make sense for one.
COMMANDS = {
    "atlas": atlas.segment,
    "pericardium": pericardium.pericardium,
    "spine": spine.identify,
    "kidney": kidney.analyze,
    "lv": echo.segment,
    "septum": echo.measure,
}
FOR_ONE_CASE = ("atlases", "sac", "labels", "anchors", "two_chamber", "rename", "pin", "add", "remove")
HELP = """Run `{command}` on every case. Repeat the command to resume it.

CASES are folders, files and quoted patterns, or one CSV table with the column image.
The exit status is 3 if some cases failed.
"""


@click.group(cls=Group)
def batch() -> None:
    """Any application over a cohort, with one CSV file and a page to review."""


def _command(application: str, single: click.Command) -> click.Command:
    words = application if single.name == application else f"{application} {single.name}"
    count = click.IntRange(1)

    @click.command(application, cls=Command, help=HELP.format(command=words))
    @click.argument("cases", type=PATH, nargs=-1, required=True)
    @output_option
    @click.option("--redo", is_flag=True, help="Also redo the unedited cases that another model finished.")
    @click.option(
        "--time-limit",
        type=click.FloatRange(0, min_open=True),
        default=library.TIME_LIMIT_SECONDS,
        metavar="SECONDS",
        help=f"For one case.  [default: {library.TIME_LIMIT_SECONDS:g}]",
    )
    @dicom_option
    @click.option("--workers", type=count, metavar="N", help="Work on N cases at once, on a local Dask cluster.")
    @click.option("--scheduler", metavar="ADDRESS", help="Work on a running Dask cluster.")
    @click.option("--threads", type=count, metavar="N", help="For each worker.  [default: its share of the cores]")
    @click.pass_context
    def command(context: click.Context, /, cases: tuple[Path, ...], output: Path, **settings: Any) -> None:
        with progress_bar():
            result = library.run(application, cases, output, debug=bool(context.meta.get("debug")), **settings)
        print_warnings(result.warnings)
        for row in result.failed[:FAILURES_SHOWN]:
            click.echo(f"Failed: {row.case}: {row.reason}", err=True)
        total, failed = len(result.rows), len(result.failed)
        click.echo(f"{total - failed} of {total} cases done, {failed} failed; this run worked on {result.ran}.")
        click.echo(f"Table: {result.table}\nReview: {result.page}")
        if failed:
            raise SomeFailed(f"{failed} of {total} cases failed; the table gives each one's reason.")

    taken = {*FOR_ONE_CASE, *(each.name for each in command.params)}
    command.params[2:2] = [each for each in single.params if isinstance(each, click.Option) and each.name not in taken]
    return command


class SomeFailed(click.ClickException):
    exit_code = SOME_FAILED


for name, single_command in COMMANDS.items():
    batch.add_command(_command(name, single_command))


@batch.command()
@click.argument("output", type=PATH, metavar="DIR")
def inputs(output: Path) -> None:
    """Print which file each case in DIR came from, as CSV. Paths may name patients."""
    from anatomykit.batch.ledger import Ledger
    from anatomykit.batch.publishing import as_csv

    rows = [[case.name, *case.files] for case in Ledger.read(output.absolute()).cases]
    click.echo(as_csv([["case", "image"], *rows]).replace("\r\n", "\n"), nl=False)
