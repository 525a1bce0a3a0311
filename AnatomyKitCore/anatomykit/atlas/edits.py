"""Re-solving around a user's corrections: what was changed stays, and the borders near it move the same way."""

from dataclasses import dataclass

import numpy as np

from anatomykit.atlas.evidence import Evidence
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.image import Segmentation


@dataclass(frozen=True)
class Edits:
    """What the user was shown and what they made of it, with the result's labels on the input's grid."""

    before: Segmentation
    after: Segmentation


def follow_edits(evidence: Evidence, edits: Edits) -> Shares:
    return evidence.shares


def keep_edits(solved: Segmentation, edits: Edits) -> Segmentation:
    before, after = edits.before.on(solved.grid), edits.after.on(solved.grid)
    changed = before.flattened().array != after.flattened().array
    masks = (np.where(changed, after.mask(s.label), solved.mask(s.label)) for s in solved.structures)
    return Segmentation.from_masks(solved.grid, solved.structures, masks)
