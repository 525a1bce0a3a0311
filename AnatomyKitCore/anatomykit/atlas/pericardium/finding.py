"""The slow step: finding the sac in a scan with a model's atlases."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from anatomykit import progress
from anatomykit.atlas.ballots import collect
from anatomykit.atlas.member import fusion_spacing
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.pericardium import METHODS
from anatomykit.atlas.pericardium.detector import STAGE, Detector
from anatomykit.atlas.pericardium.distances import SPACING_MM, Prior, fuse_distances, sac_classes
from anatomykit.atlas.pericardium.doubts import has_contrast
from anatomykit.atlas.pericardium.hounsfield import HOUNSFIELD, check_hounsfield, working_scan
from anatomykit.atlas.pericardium.sac import sac_labels
from anatomykit.atlas.propagation import Alignment, align
from anatomykit.atlas.settings import DEFAULTS
from anatomykit.atlas.trust import judge
from anatomykit.device import choose_device
from anatomykit.errors import InputError, blaming, check_choice
from anatomykit.image import Image
from anatomykit.image.grid import apply_affine

UNTRAINED = (
    "The model has not learned this sac, so the sac is only the atlases' mean, and the fat is much less accurate. "
    "Build the model from three or more atlases whose sac is named 'pericardium'."
)
MOST_OUT_OF_VIEW = 0.01  # of the rays


@dataclass(frozen=True, eq=False)
class Evidence:
    """A scan in Hounsfield units, and its `sac`: a mask on the part of the scan's grid that holds it."""

    image: Image
    sac: Image
    method: str = "drawn"
    cut: bool = False
    atlases: dict[str, float] = field(default_factory=dict)  # the fit of each atlas that was fused
    warnings: tuple[str, ...] = ()


def analyse(
    image: Image,
    model: AtlasModel,
    *,
    structures: Sequence[str] = (),
    method: str = "network",
    device: str | None = None,
) -> Evidence:
    """Register the atlases and find the sac. `structures` make it up, where the model's names do not tell."""
    check_choice("method", method, METHODS)
    check_hounsfield(image)
    labels = sac_labels(model.structures, "the model", structures)
    detector = _detector(model, labels) if method != "distances" else None
    where, upright = choose_device(device), image.upright()
    with progress.part(None, 0.0, 0.6):
        alignment = align(upright, model, DEFAULTS, where)
    kept, trusted, warnings = judge(alignment, model)
    progress.report("Fusing the distances", 0.6)
    region = upright.crop(upright.grid.box_around(apply_affine(np.linalg.inv(alignment.affine), alignment.region)))
    prior = _fuse(region, model, replace(alignment, atlases=kept), labels, where) if trusted else None
    if not prior:
        raise InputError(image.source, "no heart like the atlases' was found in it", "give a CT that shows the heart")
    surface = prior.surface
    if detector:
        with progress.part("Following the sac", 0.7, 0.95):
            finest_atlas = min(float(atlas.grid.spacing.min()) for atlas in model.atlases)
            scan = working_scan(upright, surface, max(fusion_spacing(region.grid), finest_atlas))
            surface = detector.by_network(scan, prior) if method == "network" else detector.by_forest(scan, prior)
    elif method != "distances":
        warnings.append(UNTRAINED)
    sac = surface.mask_on(upright.grid).oriented_like(image.grid)
    return Evidence(
        image,
        sac,
        method if detector else "distances",
        bool(np.mean(~image.grid.contains(surface.points)) > MOST_OUT_OF_VIEW),
        {model.atlases[one.index].name: one.fit for one in kept},
        (*warnings, *_contrast_warnings(has_contrast(sac, image), model, labels)),
    )


def _detector(model: AtlasModel, labels: list[int]) -> Detector | None:
    if not (stage := model.stages.get(STAGE)):
        return None
    with blaming("the model", "what it learned of the pericardium is damaged", "build it again"):
        return Detector.from_arrays(stage.arrays) if set(stage.arrays["labels"].tolist()) <= set(labels) else None


def _fuse(
    region: Image, model: AtlasModel, alignment: Alignment, labels: list[int], device: torch.device
) -> Prior | None:
    """Distances are smooth, so the labels are carried to coarse voxels only."""
    coarse = HOUNSFIELD.reduce(region, SPACING_MM, device)
    ballots = collect(Image(coarse.data[0].cpu().numpy(), coarse.grid), model, alignment, device)
    return fuse_distances(ballots, sac_classes(model.classes, labels))


def _contrast_warnings(enhanced: bool, model: AtlasModel, labels: list[int]) -> list[str]:
    """If most atlases differ from the scan."""
    theirs = []
    every = (slice(None, None, 3),) * 3
    for atlas in model.atlases:
        sparse = replace(atlas, intensities=atlas.intensities[every], grid=atlas.grid.crop(every))
        sac = Image(np.isin(atlas.voxel_classes[every], sac_classes(atlas.classes, labels)), sparse.grid)
        if sac.array.any():
            theirs.append(has_contrast(sac, sparse.image()))
    if theirs.count(enhanced) >= len(theirs) / 3:
        return []
    difference = (
        "has contrast medium and the atlases have none" if enhanced else "has no contrast medium, unlike the atlases"
    )
    return [f"The scan {difference}. Check the sac, and do not compare the fat between the two kinds of scan."]
