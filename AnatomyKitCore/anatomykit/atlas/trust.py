"""Checking an alignment: which atlases failed, whether all did, and what lies out of view."""

import itertools

import numpy as np

from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.propagation import Alignment, Registered
from anatomykit.image import Grid
from anatomykit.image.grid import apply_affine
from anatomykit.registration.descriptors import LOWEST_LIKENESS

FAILED_SHARE_OF_BEST = 0.55
LOWEST_SHARE_OF_USUAL = 0.65
FAILURE = (
    "The registration failed for every atlas, so do not trust these labels. "
    "Check that the scan shows the same body part, in the same kind of image, as the atlases."
)
# Points that fill the ellipsoid in a box, as weights of the box's eight corners.
_STEPS = [p for p in itertools.product(np.linspace(0.1, 0.9, 5), repeat=3) if np.linalg.norm(np.subtract(p, 0.5)) < 0.5]
_FILLING = np.array([[np.prod(w) for w in itertools.product(*[(1 - t, t) for t in point])] for point in _STEPS])


def judge(alignment: Alignment, model: AtlasModel) -> tuple[list[Registered], bool, list[str]]:
    """The atlases to fuse, whether the outcome can be trusted, and the warnings."""
    if is_poor_fit(alignment.fit, model):
        return alignment.atlases, False, [FAILURE]
    best = max(one.fit for one in alignment.atlases)
    bar = min(best, FAILED_SHARE_OF_BEST * best)
    kept = [one for one in alignment.atlases if one.fit >= bar]
    failed = [model.atlases[one.index].name for one in alignment.atlases if one not in kept]
    return kept, True, [f"Left out because their registration failed: {', '.join(failed)}."] if failed else []


def is_poor_fit(fit: float, model: AtlasModel) -> bool:
    """Whether a scan is far less like the frame than the atlases were when they joined it."""
    usual = [atlas.fit for atlas in model.atlases if atlas.fit is not None]
    return fit < max(LOWEST_LIKENESS, LOWEST_SHARE_OF_USUAL * float(np.median(usual)) if len(usual) >= 3 else 0)


def shares_in_view(view: Grid, alignment: Alignment, model: AtlasModel) -> dict[int, float]:
    """How much of each structure the atlases' affines put within the target's field of view."""
    placed = view.moved(alignment.affine)
    shares = {}
    for structure in model.structures:
        having = [atlas for atlas in model.atlases if structure.label in atlas.boxes]
        points = [apply_affine(atlas.affine, _FILLING @ atlas.boxes[structure.label]) for atlas in having]
        shares[structure.label] = float(placed.contains(np.array(points)).mean())
    return shares
