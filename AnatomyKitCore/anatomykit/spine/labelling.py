"""Sharing the spine's voxels out between named vertebrae."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from anatomykit.image import Segmentation
from anatomykit.image.grid import enclosing
from anatomykit.spine.evidence import Evidence
from anatomykit.spine.levels import LABELS, NAMES, SACRUM, USUAL, structure_of, successors

SMALLEST_PIECE_ML = 0.5
EDGE_MM = 8.0


def draw_labels(evidence: Evidence, centres: Mapping[str, float]) -> Segmentation:
    """The masks, from each vertebra's distance down the spine.

    The next vertebra at either end is drawn too, if the scan ends before its centre.
    """
    grid, bone, names, along = evidence.grid, evidence.bone, list(centres), list(centres.values())
    gaps = np.diff(along) if len(along) > 1 else [evidence.shape.gap_below(names[0])]
    before = next((name for name in reversed(NAMES) if name in USUAL and names[0] in successors(name)), None)
    after = next(iter(successors(names[-1])), None)
    along = [along[0] - gaps[0], *along, along[-1] + gaps[-1]]
    past = evidence.strip.curve.frames(np.array([along[0] - EDGE_MM, along[-1] + EDGE_MM]))[0]
    first, last = (None if in_view else name for name, in_view in zip((before, after), grid.contains(past)))
    owners = ["C1" if names[0] == "C1" else first, *names, SACRUM if names[-1] == SACRUM else last]

    values = np.array([LABELS[name] if name else 0 for name in owners], np.uint8)
    values = values[np.searchsorted(np.convolve(along, [0.5, 0.5], "valid"), bone.owners)]
    sizes = np.bincount(values, minlength=max(LABELS.values()) + 1)
    large = sizes * grid.voxel_mm3 > 1000 * SMALLEST_PIECE_ML
    drawn = {name: LABELS[name] for name in owners if name and (name in centres or large[LABELS[name]])}
    labels = np.zeros(grid.shape, np.uint8)
    labels.ravel()[bone.voxels] = values * np.isin(np.arange(len(sizes)), list(drawn.values()))[values]
    return Segmentation((labels,), grid, tuple(map(structure_of, drawn)))


def carry_edits(before: Segmentation, edited: Segmentation, after: Segmentation) -> Segmentation:
    """`after`, with the changes that made `edited` of `before`. Paint follows its vertebra to that one's new name."""
    box = enclosing([box for each in (before, edited) for _, box in each.places.values()])
    old, painted = before.layers[0], edited.flattened().array
    if not box or not (changed := old[box] != painted[box]).any():
        return after
    labels, heirs = after.layers[0].copy(), np.zeros(256, np.uint8)
    for label, (_, own) in before.places.items():
        heirs[label] = np.bincount(labels[own][old[own] == label]).argmax()
    labels[box][changed] = heirs[painted[box][changed]]
    return replace(after, layers=(labels,))


def is_truncated(segmentation: Segmentation, label: int) -> bool:
    sides = segmentation.places[label][1] if label in segmentation.places else ()
    return any(side.start == 0 or side.stop == size for side, size in zip(sides, segmentation.grid.shape))
