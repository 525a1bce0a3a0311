"""`anatomykit pericardium`."""

from pathlib import Path
from typing import Any

import click

from anatomykit.atlas import pericardium as library
from anatomykit.cli.common import (
    PATH,
    Command,
    device_option,
    dicom_option,
    method_option,
    output_option,
    print_result,
    progress_bar,
)


@click.command(cls=Command)
@click.argument("image", type=PATH)
@click.option("--model", type=PATH, metavar="MODEL", help="From `atlas build`, on CTs whose sac is labelled.")
@click.option("--sac", type=PATH, metavar="LABELS", help="Measure in this drawn or corrected sac, with no model.")
@output_option
@click.option(
    "--upper-hu",
    type=float,
    default=library.UPPER_HU,
    metavar="HU",
    help=f"Fat lies from {library.LOWER_HU:g} HU to this level.  [default: {library.UPPER_HU:g}]",
)
@click.option(
    "--structure",
    "structures",
    multiple=True,
    metavar="NAME",
    help="The sac's name or label value; repeat it to join several.  [default: pericardium, or heart]",
)
@method_option("--method", library.METHODS)
@dicom_option
@device_option
def pericardium(image: Path, model: Path | None, sac: Path | None, output: Path, **settings: Any) -> None:
    """Find the pericardium in a CT, and measure the epicardial fat."""
    if (model is None) == (sac is None):
        raise click.UsageError("Give either --model or --sac.")
    from anatomykit.atlas.pericardium.report import summary_lines

    with progress_bar():
        summary = library.measure(image, model, output, sac=sac, **settings).summary
    print_result(summary_lines(summary), summary["warnings"], output)
