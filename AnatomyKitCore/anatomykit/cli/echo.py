"""`anatomykit lv` and `anatomykit septum`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from anatomykit import echo as library
from anatomykit.cli.common import (
    PATH,
    Group,
    device_option,
    dicom_option,
    method_option,
    output_option,
    print_report_path,
    print_result,
    print_table,
    print_warnings,
    progress_bar,
)
from anatomykit.echo import summary as text

side_option = click.option(
    "--septum-side",
    type=click.Choice(["left", "right"], case_sensitive=False),
    help="Of the left ventricle, as the frames are shown.  [default: found]",
)


def cine_options(command: Callable) -> Callable:
    for option in (
        device_option,
        click.option("--model", type=PATH, metavar="MODEL", help="From `lv train`.  [default: the shipped one]"),
        click.option("--pixel-size", type=float, metavar="MM", help="A pixel's width. Overrides the file's."),
        click.option("--anchors", type=PATH, metavar="FILE", help="Two points of the first frame.  [default: found]"),
        output_option,
    ):
        command = option(command)
    return command


@click.group(cls=Group)
def lv() -> None:
    """Volumes and ejection fraction from apical ultrasound."""


@lv.command()
@click.argument("cine", type=PATH)
@cine_options
@click.option("--two-chamber", type=PATH, metavar="CINE", help="The second view, for biplane volumes.")
@click.option("--cannula", is_flag=True, help="A cannula hides the apex: give the diameter, but no volumes.")
@method_option("--method", library.LV_METHODS)
@dicom_option
def segment(cine: Path, output: Path, **settings: Any) -> None:
    """Outline the left ventricle in every frame, and measure each beat.

    CINE is DICOM, AVI, MP4, NIfTI, NRRD or a picture. Two frames are end-diastole, then end-systole.
    """
    with progress_bar():
        summary = library.segment_lv(cine, output, **settings).summary
    print_result(text.lv_lines(summary), summary["warnings"], output)


@lv.command()
@click.argument("folder", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="Folder for the model.")
@click.option("--encoder", type=PATH, metavar="FILE", help="Train anew, from ResNet-18's weights in safetensors.")
@click.option("--steps", type=click.IntRange(1), help=f"[default: 600, or {library.TRAINING_STEPS} with --encoder]")
@click.option("--credit", default="", metavar="TEXT", help="The data's source and licence, for the model's card.")
@device_option
def train(folder: Path, output: Path, **settings: Any) -> None:
    """Adapt the shipped network to your tracings. Repeat an interrupted command to resume it.

    FOLDER holds X_image.* with X_labels.* (1 cavity; if traced, 2 myocardium and 3 atrium), apex up and septum on the
    left. X starts with the patient, and may name the view: patient7_4CH_ED.
    """
    with progress_bar():
        card = library.train(folder, output, **settings)
    click.echo(f"Trained on {card['training_frames']} frames of {card['training_patients']} patients.")
    if card["held_out_patients"]:
        click.echo(f"Cavity Dice on the {card['held_out_patients']} held out: {card['held_out_cavity_dice']:.3f}")


@click.group(cls=Group)
def septum() -> None:
    """The septum's bulge, from an apical four-chamber cine."""


@septum.command()
@click.argument("cine", type=PATH)
@cine_options
@side_option
@method_option("--method", library.SEPTUM_METHODS)
@dicom_option
def measure(cine: Path, output: Path, **settings: Any) -> None:
    """Outline the septum in every frame, and measure its shape.

    CINE is DICOM, AVI, MP4, NIfTI, NRRD or a picture.
    """
    with progress_bar():
        summary = library.measure_septum(cine, output, **settings).summary
    print_result(text.septum_lines(summary), summary["warnings"], output)


@septum.command()
@click.argument("table", type=PATH)
@cine_options
@side_option
@method_option("--method", library.SEPTUM_METHODS)
def ramp(table: Path, output: Path, **settings: Any) -> None:
    """Plot the septum's shape and the ventricle's diameter against pump speed.

    TABLE is a CSV file with the columns clip and speed. Anchors, if given, are of its first clip.
    """
    with progress_bar():
        summary = library.measure_ramp(table, output, **settings)
    rows = [
        (
            f"{clip['speed']:g}",
            clip["cycle"]["septum_measure"],
            clip["cycle"]["bulge_mm"],
            clip["end_diastole"]["lv_diameter_mm"],
        )
        for clip in summary["clips"]
        if not clip["problem"]
    ]
    print_table(["Speed", "Measure", "Bulge (mm)", "End-diastolic diameter (mm)"], rows, digits=2)
    print_warnings(summary["warnings"])
    print_report_path(output)
