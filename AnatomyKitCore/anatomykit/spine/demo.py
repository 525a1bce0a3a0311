"""The demo: a generated trunk with a slight scoliosis."""

from pathlib import Path

from anatomykit.image import Image, Segmentation
from anatomykit.results.folder import check_destination, write_analysis
from anatomykit.spine.analysis import identify
from anatomykit.spine.phantom import make_phantom
from anatomykit.spine.scoring import score
from anatomykit.spine.summary import summary_lines


def run(output: Path) -> list[str]:
    """Writes the result, and beside it the scan and its true labels."""
    check_destination(output)
    phantom = make_phantom()
    result = identify(phantom.image)
    extras: dict[str, Image | Segmentation] = {"ct.nii.gz": phantom.image, "truth.seg.nrrd": phantom.segmentation}
    write_analysis(output, "spine", result.summary, result.segmentation, result.report(), extras=extras)
    scores = score(result, phantom.centres, phantom.segmentation.flattened()).summary()
    return [
        *summary_lines(result.summary),
        "On the phantom: {identified} of {vertebrae} identified, {mean_distance_mm} mm from their centres, "
        "Dice {mean_dice}.".format(**scores),
        *(f"Warning: {warning}" for warning in result.summary["warnings"]),
    ]
