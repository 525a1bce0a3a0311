"""`anatomykit register` and `anatomykit compare`."""

import json
from pathlib import Path

import click

from anatomykit.cli.common import (
    PATH,
    Command,
    device_option,
    method_option,
    output_option,
    print_report_path,
    print_table,
    print_warnings,
    progress_bar,
)
from anatomykit.registration import METHODS


@click.command(cls=Command)
@click.argument("moving", type=PATH)
@click.argument("fixed", type=PATH)
@output_option
@click.option("--labels", type=PATH, metavar="FILE", help="Labels of MOVING, to carry over to FIXED.")
@method_option("--method", METHODS)
@device_option
def register(moving: Path, fixed: Path, output: Path, labels: Path | None, method: str, device: str | None) -> None:
    """Register MOVING to FIXED."""
    from anatomykit import register

    with progress_bar():
        summary = register(moving, fixed, output, labels=labels, method=method, device=device).summary
    click.echo(f"Fit: {summary['fit']:.2f}. Folded voxels in the body: {summary['folded_voxels_percent']:.3f} %.")
    print_warnings(summary["warnings"])
    print_report_path(output)


@click.command(cls=Command)
@click.argument("labels", type=PATH)
@click.argument("reference", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def compare(labels: Path, reference: Path, as_json: bool) -> None:
    """Dice, surface distances and volumes of LABELS against REFERENCE."""
    from anatomykit import compare

    rows = compare(labels, reference)
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    keys = ("name", "dice", "mean_surface_distance_mm", "hausdorff95_mm", "volume_ml", "reference_volume_ml")
    print_table(["structure", "Dice", "mean mm", "95% mm", "ml", "reference ml"], [[r[k] for k in keys] for r in rows])
    if rows:
        click.echo(f"Mean Dice: {sum(row['dice'] for row in rows) / len(rows):.3f}")
