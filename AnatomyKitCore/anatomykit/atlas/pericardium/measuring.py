"""Measuring the epicardial fat: `solve` is the quick step, and `measure` does everything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anatomykit import progress
from anatomykit.atlas.model import AtlasModel, load_model
from anatomykit.atlas.pericardium.fat import check_level, fat_in
from anatomykit.atlas.pericardium.finding import Evidence, analyse
from anatomykit.atlas.pericardium.hounsfield import check_hounsfield
from anatomykit.atlas.pericardium.report import fat_report
from anatomykit.atlas.pericardium.sac import FAT, SAC, drawn_sac
from anatomykit.atlas.pericardium.settings import UPPER_HU
from anatomykit.image import ImageSource, Segmentation, SegmentationSource, as_image, as_segmentation
from anatomykit.image.files import PathLike
from anatomykit.results.folder import check_destination, write_analysis


@dataclass(frozen=True)
class PericardiumResult:
    """`segmentation` has the sac and its fat on the input's grid; `summary` is the content of `result.json`."""

    segmentation: Segmentation
    summary: dict[str, Any]


def measure(
    image: ImageSource,
    model: AtlasModel | PathLike | None = None,
    output: PathLike | None = None,
    *,
    sac: SegmentationSource | None = None,
    structures: Sequence[str] = (),
    upper_hu: float = UPPER_HU,
    method: str = "network",
    dicom: bool = False,
    device: str | None = None,
) -> PericardiumResult:
    """Measure the fat in the sac that a `model` finds, or in a `sac` that was drawn. `output` gets the result files.

    `structures` are the names or values that make up the sac, where the names of the model or the drawing do not tell.
    """
    if (model is None) == (sac is None):
        raise TypeError("give either a model or a sac")
    check_level(upper_hu)
    progress.report("Reading", 0.0)
    image = as_image(image)
    if output is not None:
        check_destination(output, image if dicom else None)
    if sac is not None:
        check_hounsfield(image)
        evidence = Evidence(image, drawn_sac(as_segmentation(sac, scan=image), image, structures))
    elif model is not None:
        model = model if isinstance(model, AtlasModel) else load_model(model)
        with progress.part(None, 0.05, 0.9):
            evidence = analyse(image, model, structures=structures, method=method, device=device)
    result = solve(evidence, upper_hu=upper_hu)
    if output is not None:
        progress.report("Writing the results", 0.92)
        report = fat_report(image, result.segmentation, result.summary)
        write_analysis(output, "pericardium", result.summary, result.segmentation, report, image if dicom else None)
    return result


def solve(evidence: Evidence, sac: Segmentation | None = None, *, upper_hu: float = UPPER_HU) -> PericardiumResult:
    """The fat up to `upper_hu`, in the sac that was found or in its corrected version, `sac`."""
    image = evidence.image
    if sac is not None:
        evidence = replace(evidence, sac=drawn_sac(sac, image), method="drawn")
    fat = fat_in(evidence.sac, image, upper_hu, evidence.cut)
    layers = tuple(np.zeros(image.grid.shape, np.uint8) for _ in range(2))
    for layer, mask, structure in zip(layers, (evidence.sac, fat.mask), (SAC, FAT)):
        layer[image.grid.box_around(mask.grid.corners)][mask.array] = structure.label
    summary = {
        **fat.numbers,
        "warnings": [*fat.warnings, *evidence.warnings],
        "method": evidence.method,
        "atlases": [{"name": name, "fit": round(fit, 3)} for name, fit in evidence.atlases.items()],
    }
    return PericardiumResult(Segmentation(layers, image.grid, (SAC, FAT)), summary)
