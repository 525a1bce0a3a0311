"""The real pipeline, end to end, on generated phantoms."""

from pathlib import Path

from anatomykit import atlas, progress
from anatomykit.atlas import pericardium
from anatomykit.atlas.pericardium.phantom import make_phantom
from anatomykit.atlas.pericardium.report import summary_lines
from anatomykit.image import Image, Segmentation
from anatomykit.image.files import PathLike
from anatomykit.results.folder import check_destination

ATLASES = 4
SPACING_MM = 1.5


def run(output: Path) -> list[str]:
    """Write the results to `output`, and return the lines to print."""
    check_destination(output)
    with progress.part(None, 0.0, 0.85):
        image, truth, model = sample()
    with progress.part(None, 0.85, 1.0):
        found = pericardium.measure(image, model, output).summary
    true_ml = pericardium.measure(image, sac=truth).summary["fat_volume_ml"]
    return [
        f"Found the pericardium in a simulated CT from {ATLASES} simulated atlases.",
        *summary_lines(found),
        f"The true sac holds {true_ml:.1f} ml of fat: the error is {found['fat_volume_ml'] / true_ml - 1:+.1%}.",
    ]


def sample(model: PathLike | None = None) -> "tuple[Image, Segmentation, atlas.AtlasModel]":
    """A phantom, its true sac, and a model of others like it, which is saved if a folder is given."""
    seeds = progress.track(range(1, ATLASES + 1), "Generating phantoms", 0, 0.1)
    scans = [atlas.LabelledScan(f"phantom {seed}", *make_phantom(seed, SPACING_MM)) for seed in seeds]
    with progress.part(None, 0.1, 1.0):
        built = atlas.build(scans, model, steps=0)
    return *make_phantom(0, SPACING_MM), built
