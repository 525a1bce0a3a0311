"""Re-solving around a user's corrections: they stay, and nearby voxels that look alike move the same way."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from anatomykit.atlas.evidence import Evidence, to_segmentation
from anatomykit.atlas.finishing import graph_cut
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.image import Image, Segmentation
from anatomykit.image.combining import choose, differences
from anatomykit.image.grid import Box, enclosing
from anatomykit.image.volume import Volume, blurred

# A correction spreads twice: to its neighbours, and further to voxels of its own intensity. Sigmas are in voxels.
NEAR_GAIN, NEAR_SIGMA, NEAR_SIGMA_ACROSS = 0.6, 1.0, 1.8
FAR_GAIN, FAR_SIGMA, FAR_SIGMA_ACROSS = 1.0, 6, 3
INTENSITY_STEP = 0.045
MARGIN_VOXELS = 6
MOVED_SHARE = 0.02  # the graph cut redraws only where the edits reached


@dataclass(frozen=True)
class Edits:
    """What the user was shown and what they made of it, with the result's labels on the input's grid."""

    before: Segmentation
    after: Segmentation


def follow_edits(evidence: Evidence, edits: Edits) -> tuple[Shares, Segmentation]:
    """The revised shares and labels. A slice that was corrected on its own counts as checked, and stays whole."""
    structures = {s.label: s for s in (*evidence.structures, *edits.after.structures)}
    before, after = (
        replace(one, structures=tuple(structures.values())).on(evidence.grid) for one in (edits.before, edits.after)
    )
    fixed = Image(differences(before, after), evidence.grid)
    across = _extend_to_corrected_slices(fixed.upright().array)
    working = evidence.scan.grid

    def spread(number: int, box: Box, share: Tensor) -> Tensor:
        scan = evidence.scan.crop(box)
        native = evidence.grid.box_around(scan.grid.corners)
        part = fixed.crop(native)
        if not part.array.any():
            return share
        inside = Image(part.array & _class_mask(after, evidence, number, native), part.grid)
        known, drawn = (_averaged(mask, scan) for mask in (part, inside))
        change = torch.stack([drawn - known * share, 0.5 * known + 0.1])  # unchecked voxels weakly oppose any change
        near = blurred(change, np.where(np.arange(3) == across, NEAR_SIGMA_ACROSS, NEAR_SIGMA))
        far = _among_alike(change, scan.data[0], np.where(np.arange(3) == across, FAR_SIGMA_ACROSS, FAR_SIGMA))
        return (share + NEAR_GAIN * near[0] / near[1] + FAR_GAIN * far).clamp_(0, 1).mul_(1 - known).add_(drawn)

    boxes = evidence.shares.boxes(MARGIN_VOXELS)
    for number, labels in enumerate(evidence.classes):
        if len(labels) == 1 and labels[0] in after.places:
            corners = evidence.grid.crop(after.places[labels[0]][1]).corners
            box = working.box_around(corners, MARGIN_VOXELS * working.spacing.min())
            if working.crop(box).size:
                boxes[number] = enclosing([box, boxes.get(number, box)]) or box
    shares = evidence.shares.revised(spread, boxes)
    old = evidence.shares
    moved = (shares.classes[0] != old.classes[0]) | ((shares.shares[0] - old.shares[0]).abs() > MOVED_SHARE)
    shares = graph_cut(evidence.scan, shares, moved)
    return shares, choose(fixed.array, after, to_segmentation(evidence, shares))


def _extend_to_corrected_slices(changed: np.ndarray) -> int | None:
    """Mark whole slices if most edits are one slice thick along some axis, and return that axis."""
    where = np.array(np.unravel_index(np.flatnonzero(changed), changed.shape))
    alone = np.ones(where.shape, bool)
    for axis, step in ((axis, step) for axis in range(3) for step in (-1, 1)):
        beside = where.copy()
        beside[axis] = (beside[axis] + step) % changed.shape[axis]
        alone[axis] &= ~changed[tuple(beside)]
    axis = int(alone.sum(1).argmax())
    if alone[axis].sum() <= 0.6 * where.shape[1]:
        return None
    slices = np.flatnonzero(2 * np.bincount(where[axis], alone[axis]) > np.bincount(where[axis]))
    np.moveaxis(changed, axis, 0)[slices] = True
    return axis


def _class_mask(segmentation: Segmentation, evidence: Evidence, number: int, box: Box) -> np.ndarray:
    members = set(evidence.classes[number])
    others = {label for labels in evidence.classes if members < set(labels) for label in labels} - members
    masks = [segmentation.mask(label, box) == (label in members) for label in members | others]
    return np.logical_and.reduce(masks)


def _averaged(mask: Image, scan: Volume) -> Tensor:
    upright = mask.upright()
    data = torch.from_numpy(upright.array.astype(np.float32, order="C"))
    return Volume(data[None], upright.grid).on(scan.grid).data[0]


def _among_alike(change: Tensor, intensity: Tensor, sigmas: np.ndarray) -> Tensor:
    """The mean change among nearby voxels of about the same intensity, on a bilateral grid (Chen et al. 2007)."""
    cells = intensity.div(INTENSITY_STEP).round_().clamp_(min=0).long()
    shape = [int(cells.max()) + 1]
    for axis, (n, size) in enumerate(zip(intensity.shape, (sigmas / 1.5).astype(int).tolist())):
        shape.append(-(-n // size))
        cells = cells * shape[-1] + (torch.arange(n) // size).view([n if a == axis else 1 for a in range(3)])
    table = torch.zeros(2, int(np.prod(shape))).index_add_(1, cells.flatten(), change.flatten(1)).view(2, *shape)
    likeness = torch.arange(shape[0]).sub(torch.arange(shape[0])[:, None]).square().clamp(max=60).div(-2).exp()
    table = (likeness @ blurred(table, 1.4).flatten(2)).flatten(1)
    return (table[0] / (table[1] + 0.02 * table[1].mean() + 1e-9))[cells]
