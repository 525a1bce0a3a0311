"""`anatomykit spine`."""

from pathlib import Path
from typing import Any

import click

from anatomykit import spine as library
from anatomykit.cli.common import (
    PATH,
    Group,
    device_option,
    dicom_option,
    output_option,
    print_result,
    print_table,
    progress_bar,
)

POINT = (float, float, float)


@click.group(cls=Group)
def spine() -> None:
    """Name and outline the vertebrae in a CT."""


@spine.command()
@click.argument("image", type=PATH, metavar="CT")
@output_option
@click.option("--model", type=PATH, metavar="MODEL", help="[default: the shipped one]")
@click.option("--rename", nargs=2, metavar="OLD NEW", help="The vertebra that was named OLD is NEW; the rest follow.")
@click.option("--pin", type=(str, *POINT), multiple=True, metavar="NAME X Y Z", help="The vertebra here is NAME.")
@click.option("--add", type=POINT, multiple=True, metavar="X Y Z", help="A missed vertebra has its centre here.")
@click.option("--remove", type=POINT, multiple=True, metavar="X Y Z", help="The point found here is no vertebra.")
@dicom_option
@device_option
def identify(image: Path, output: Path, pin: tuple, add: tuple, remove: tuple, **settings: Any) -> None:
    """Name every vertebra in a CT of any part of the spine, with its centre, confidence and mask.

    CT is a DICOM folder, or a NIfTI, NRRD or MetaImage file. Points are LPS millimetres, as in result.json.
    """
    from anatomykit.spine.summary import other_name, summary_lines

    hints = library.Hints([(name, point) for name, *point in pin], add, remove)
    with progress_bar():
        summary = library.identify(image, output, hints=hints, **settings).summary
    print_table(
        ["Name", "Confidence", "Runner-up", "Volume (ml)"],
        [(row["name"], row["confidence"], other_name(row), str(row["volume_ml"])) for row in summary["vertebrae"]],
        digits=2,
    )
    print_result(summary_lines(summary), summary["warnings"], output)


@spine.command()
@click.argument("folders", type=PATH, nargs=-1, required=True, metavar="FOLDER...")
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="Folder for the model.")
@click.option("--steps", type=click.IntRange(1), default=library.TRAINING_STEPS, show_default=True)
@click.option("--start", type=PATH, metavar="MODEL", help="The model to go on from.  [default: the shipped one]")
@click.option("--from-nothing", is_flag=True, help="Start from random weights, free of the shipped model's terms.")
@click.option("--hold-out", multiple=True, metavar="CASE", help="Score on this patient.  [default: every tenth]")
@click.option("--centres", type=PATH, metavar="FILE", help="More spines for the shape model, as JSON.")
@click.option("--credit", default="", metavar="TEXT", help="The data's source and licence, for the model's card.")
@device_option
def train(
    folders: tuple[Path, ...], output: Path, start: Path | None, from_nothing: bool, hold_out: tuple, **settings: Any
) -> None:
    """Train the detectors and the shape model. Repeat an interrupted command to resume it.

    FOLDER is laid out as VerSe or TotalSegmentator, or holds X_image.* with X_labels.*. Label maps without a scan are
    rendered.
    """
    if start and from_nothing:
        raise click.UsageError("Give either --start or --from-nothing.")
    if start or from_nothing:
        settings["start"] = start
    with progress_bar():
        card = library.train(folders, output, hold_out=hold_out or None, **settings).card
    click.echo(f"Trained on {card['real_scans']} real and {card['rendered_scans']} rendered scans.")
    if card["held_out"]["vertebrae"]:
        line = (
            "Held out: {identified} of {vertebrae} vertebrae identified, {mean_distance_mm} mm off, Dice {mean_dice}."
        )
        click.echo(line.format(**card["held_out"]))
    click.echo(f"Model: {output.resolve()}")
