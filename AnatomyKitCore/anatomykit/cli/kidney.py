"""`anatomykit kidney`."""

from pathlib import Path
from typing import Any

import click

from anatomykit import kidney as library
from anatomykit.cli.common import (
    PATH,
    Group,
    dicom_option,
    output_option,
    print_report_path,
    print_result,
    print_table,
    progress_bar,
)

VIEW = click.Choice(["posterior", "anterior"], case_sensitive=False)


@click.group(cls=Group)
def kidney() -> None:
    """Uptake defects and split function from a child's DMSA scan."""


@kidney.command()
@click.argument("images", type=PATH, nargs=-1, required=True, metavar="IMAGE...")
@output_option
@click.option("--view", type=VIEW, help="The view of the first image, where the file does not say.")
@click.option("--pixel-size", type=float, metavar="MM", help="Overrides the file's.")
@click.option("--model", type=PATH, metavar="MODEL", help="[default: the shipped one, trained on simulations]")
@click.option("--threshold", type=float, metavar="P", help="The probability from which a region is a defect.")
@click.option("--classifier", type=click.Choice(library.CLASSIFIERS), help="[default: the model's best]")
@click.option("--labels", type=PATH, metavar="FILE", help="Measure these corrected outlines and defects.")
@dicom_option
def analyze(images: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Outline the kidneys, find uptake defects and measure split function.

    IMAGE is a DICOM file or folder, or a PNG, JPEG or NIfTI export. Give two for the posterior and anterior views.
    """
    from anatomykit.kidney.summary import summary_lines

    summary = library.analyze(images, output, **settings).summary
    print_result(summary_lines(summary), summary["warnings"], output)


@kidney.command()
@click.argument("folder", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="Folder for the model.")
@click.option("--view", type=VIEW, help="The view of the scans whose file and name do not say.")
@click.option("--simulate", is_flag=True, help="FOLDER holds kidney shapes: train on scans simulated in them.")
def train(folder: Path, output: Path, view: str | None, simulate: bool) -> None:
    """Build the shape model, normal map and classifiers from marked scans.

    FOLDER holds X_image.* with X_labels.* (1 left, 2 right, 3 defect), or cases saved from Slicer.
    """
    with progress_bar():
        model = library.train_on_simulations(folder, output) if simulate else library.train(folder, output, view)
    rows = model.card["cross_validation"]["classifiers"]
    print_table(
        ["Classifier", "AUC", "Sensitivity", "False per kidney"],
        [
            (
                name + " (default)" * (name == model.best),
                row["auc"],
                row["sensitivity_at_default"],
                row["false_per_kidney_at_default"],
            )
            for name, row in rows.items()
        ],
    )
    print_report_path(output)
