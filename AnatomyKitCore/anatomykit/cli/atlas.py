"""`anatomykit atlas ...`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from anatomykit import atlas as library
from anatomykit.cli.common import (
    PATH,
    Group,
    device_option,
    dicom_option,
    method_option,
    output_option,
    print_report_path,
    print_table,
    print_warnings,
    progress_bar,
)


def settings_options(command: Callable) -> Callable:
    count_help = "Fuse the N most similar atlases.  [default: 10, or up to 20 for a small region]"
    command = click.option("--atlas-count", type=click.IntRange(1), metavar="N", help=count_help)(command)
    for kind, methods in reversed(library.CHOICES.items()):
        command = method_option(f"--{kind}", methods)(command)
    return command


def steps_option(default: int, help: str, fewest: int = 0) -> Callable:
    return click.option(
        "--steps", type=click.IntRange(fewest), default=default, show_default=True, metavar="N", help=help
    )


@click.group(cls=Group)
def atlas() -> None:
    """Segment any structure from a few labelled scans."""


@atlas.command()
@click.argument("folder", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="Folder for the model.")
@steps_option(library.DEFAULT_STEPS, "The budget for training, which takes minutes; 0 trains nothing.")
@device_option
def build(folder: Path, output: Path, steps: int, device: str | None) -> None:
    """Build a model from the labelled scans in FOLDER.

    FOLDER holds X_image.* with X_labels.*, nnU-Net's imagesTr and labelsTr, or X.* with X.seg.nrrd.
    Repeat the command to resume an interrupted training.
    """
    with progress_bar():
        model = library.build(folder, output, steps=steps, device=device)
    _announce(model, output, trained=True)


@atlas.command()
@click.argument("model", type=PATH)
@steps_option(library.DEFAULT_STEPS, "The budget for training.", fewest=1)
@device_option
def train(model: Path, steps: int, device: str | None) -> None:
    """Train MODEL anew, on the atlases that it has now."""
    with progress_bar():
        changed = library.train(model, steps=steps, device=device)
    _announce(changed, model, trained=True)


@atlas.command()
@click.argument("model", type=PATH)
@click.argument("image", type=PATH)
@click.argument("labels", type=PATH)
@click.option("--name", help="The atlas's name in the model.  [default: the image's file name]")
@device_option
def add(model: Path, image: Path, labels: Path, name: str | None, device: str | None) -> None:
    """Add one labelled scan to MODEL."""
    with progress_bar():
        changed = library.add(model, image, labels, name=name, device=device)
    _announce(changed, model)


@atlas.command()
@click.argument("model", type=PATH)
@click.argument("name")
def remove(model: Path, name: str) -> None:
    """Remove the atlas NAME from MODEL."""
    _announce(library.remove(model, name), model)


@atlas.command("list")
@click.argument("model", type=PATH)
def list_atlases(model: Path) -> None:
    """List the atlases in MODEL."""
    print_table(["atlas", "structures"], [(a["name"], len(a["labels"])) for a in library.describe(model)["atlases"]])


@atlas.command()
@click.argument("image", type=PATH)
@click.option("--model", type=PATH, metavar="MODEL", help="A model from `atlas build`.")
@click.option("--atlases", type=PATH, metavar="FOLDER", help="Labelled scans, to fuse without a build or training.")
@output_option
@settings_options
@dicom_option
@device_option
def segment(
    image: Path,
    model: Path | None,
    atlases: Path | None,
    output: Path,
    dicom: bool,
    device: str | None,
    **settings: Any,
) -> None:
    """Segment IMAGE."""
    if (model is None) == (atlases is None):
        raise click.UsageError("Give either --model or --atlases.")
    with progress_bar():
        chosen = library.Settings(**settings)
        result = library.segment(image, model, output, chosen, atlases=atlases, dicom=dicom, device=device)
    rows = [
        (r["name"], r["volume_ml"], r["confidence"], "review" * r["needs_review"]) for r in result.summary["structures"]
    ]
    print_table(["structure", "ml", "confidence", ""], rows, 2)
    print_warnings(result.summary["warnings"])
    print_report_path(output)


@atlas.command()
@click.argument("folder", type=PATH)
@output_option
@click.option("--folds", type=click.IntRange(2), metavar="N", help="At most one per atlas.  [default: 5]")
@steps_option(0, "Train each fold's model for this many steps, as `build` does.")
@settings_options
@device_option
def evaluate(folder: Path, output: Path, folds: int | None, steps: int, device: str | None, **settings: Any) -> None:
    """Cross-validate the atlases in FOLDER, which may be a model."""
    with progress_bar():
        summary = library.evaluate(
            folder, output, library.Settings(**settings), folds=folds, steps=steps, device=device
        )
    rows = [(s["name"], s["dice"], s["mean_surface_distance_mm"], s["hausdorff95_mm"]) for s in summary["structures"]]
    print_table(["structure", "Dice", "mean mm", "95% mm"], rows)
    suspects = [f"{s['case']} may be mislabelled ({s['name']}: {s['reason']})." for s in summary["suspects"]]
    print_warnings([*summary["warnings"], *suspects])
    print_report_path(output)


def _announce(model: library.AtlasModel, folder: Path, trained: bool = False) -> None:
    if trained and (verdict := library.verdict(library.describe(folder))):
        click.echo(verdict)
    print_warnings(model.warnings)
    click.echo(f"Saved {len(model.atlases)} atlases with {len(model.structures)} structures in {folder}.")
    click.echo("The model contains the atlases' images: share it only as you would share them.")
