"""Whether the apex can be seen. Without it the ventricle's length, and so its volume, is a guess."""

import numpy as np
from scipy import ndimage

from anatomykit.echo.evidence import Evidence
from anatomykit.echo.outlines import Discs
from anatomykit.echo.window import sample

CUT_SHARE = 0.5
LEAST_HEADROOM, FLAT_TOP = 0.1, 0.35  # in lengths of the ventricle
METAL_CONTRAST = 1.25
METAL_GREY = 190


def hidden_by(evidence: Evidence, frame: int, outline: np.ndarray, discs: Discs) -> str | None:
    if cut_share(evidence, outline, discs) > CUT_SHARE or _is_cropped(evidence.sector, discs):
        return "the sector's edge"
    brightest, contrast = apical_echo(evidence, frame, discs)
    return "a bright object, such as a cannula" if brightest > METAL_GREY and contrast > METAL_CONTRAST else None


def _is_cropped(sector: np.ndarray, discs: Discs) -> bool:
    """Under a wide, flat top the network closes the outline early, as if the apex were there."""
    widths = sector.sum(1)
    top = int(np.flatnonzero(widths)[0])
    return bool(discs.apex[1] - top < LEAST_HEADROOM * discs.length and widths[top + 3] > FLAT_TOP * discs.length)


def cut_share(evidence: Evidence, outline: np.ndarray, discs: Discs) -> float:
    """How much of the outline's tip has the outside of the sector just beyond it."""
    up = (discs.apex - discs.base) / discs.length
    tip = outline[(outline - discs.base) @ up > 0.9 * discs.length]
    return float((sample(evidence.sector[None].astype(np.uint8), tip[None] + 0.02 * discs.length * up) < 0.5).mean())


def apical_echo(evidence: Evidence, frame: int, discs: Discs) -> tuple[float, float]:
    """The brightest spot along the axis near the apex, and its ratio to the brighter parts of the walls."""
    picture = ndimage.gaussian_filter(evidence.pictures[frame].astype(np.float32), 2)
    axis = discs.apex - discs.base
    along, across = np.meshgrid(np.linspace(0.78, 1.03, 20), np.linspace(-0.08, 0.08, 13))
    points = discs.base + along[..., None] * axis + across[..., None] * axis[::-1] * [1, -1]
    brightest = float(np.quantile(sample(picture[None], points[None]), 0.95))
    wall = evidence.wall[frame] >= min(128, evidence.wall[frame].max())
    wall[: round((discs.base[1] + 0.7 * axis[1]) / 2)] = False
    return brightest, brightest / max(float(np.quantile(picture[::2, ::2][wall], 0.8)) if wall.any() else 255, 1)
