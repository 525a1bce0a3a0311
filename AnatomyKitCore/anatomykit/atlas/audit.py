"""Checking the atlases against each other, once they lie in one frame."""

from dataclasses import replace

import numpy as np

from anatomykit.atlas.classes import holding
from anatomykit.atlas.member import Atlas
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.trust import is_poor_fit
from anatomykit.image import Structure
from anatomykit.image.matching import has_default_name

CLEARLY_BETTER = 0.15  # in Dice


def review(model: AtlasModel, first_new: int = 0) -> AtlasModel:
    """Match default-named segments by position, and warn of new atlases that look misplaced or mislabelled."""
    from scipy.optimize import linear_sum_assignment

    atlases, warnings = list(model.atlases), []
    by_label = {structure.label: structure for structure in model.structures}
    maps = [a.classes_through(f).flatten().long().cpu().numpy() for a, f in zip(atlases, model.frame.fields)]
    for number in range(first_new, len(atlases)):
        atlas = atlases[number]
        if atlas.fit is not None and is_poor_fit(atlas.fit, model):
            warnings.append(f"The atlas '{atlas.name}' could not be registered to the others; check its scan.")
            continue
        nameless = [label for label in atlas.boxes if has_default_name(by_label[label])]
        if nameless and number:
            # Earlier atlases are settled, so they say what each default name means.
            rivals = sorted(
                {label for other in atlases[:number] for label in other.boxes} - (atlas.boxes.keys() - {*nameless})
            )
            dice = _overlaps(atlases, maps, number, range(number), nameless, rivals)
            pairs = zip(*linear_sum_assignment(dice, maximize=True))
            moves = {nameless[row]: rivals[column] for row, column in pairs if dice[row, column] > CLEARLY_BETTER}
            moves = _without_clashes(moves, atlas, by_label)
            if changed := [f"{by_label[old].name} as {by_label[new].name}" for old, new in moves.items() if old != new]:
                warnings.append(f"In '{atlas.name}', going by position, we read {', '.join(changed)}.")
                atlases[number] = atlas.renumbered(moves)
    for number in range(first_new, len(atlases) if len(atlases) > 1 else 0):
        warnings += _confusions(atlases, maps, number, by_label)
    structures = tuple(s for _, s in sorted(by_label.items()) if any(s.label in atlas.boxes for atlas in atlases))
    return replace(model, structures=structures, atlases=tuple(atlases), warnings=tuple(warnings))


def _without_clashes(moves: dict[int, int], atlas: Atlas, by_label: dict[int, Structure]) -> dict[int, int]:
    """A segment that matches nothing, and whose label another has taken, becomes a new structure."""
    for label in sorted((atlas.boxes.keys() - moves.keys()) & {*moves.values()}):
        moves[label] = spare = max(by_label) + 1
        by_label[spare] = Structure.numbered(spare, f"Segment_{spare}")
    return moves


def _confusions(atlases: list[Atlas], maps: list[np.ndarray], number: int, by_label: dict[int, Structure]) -> list[str]:
    own, labels = list(atlases[number].boxes), list(by_label)
    others = [n for n in range(len(atlases)) if n != number][:8]
    warnings = []
    for label, row in zip(own, _overlaps(atlases, maps, number, others, own, labels)):
        known = any(label in atlases[n].boxes for n in others)
        if known and row.max() > max(3 * row[labels.index(label)], 2 * CLEARLY_BETTER):
            warnings.append(
                f"In '{atlases[number].name}', {by_label[label].name} lies where the other atlases have "
                f"{by_label[labels[row.argmax()]].name}; check its labels."
            )
    return warnings


def _overlaps(
    atlases: list[Atlas],
    maps: list[np.ndarray],
    number: int,
    others: range | list[int],
    own: list[int],
    theirs: list[int],
) -> np.ndarray:
    """The mean Dice of each of one atlas's labels `own` with each label `theirs`, over the others that have it."""

    def membership(atlas: Atlas, labels: list[int]) -> np.ndarray:
        table = np.zeros((len(labels), len(atlas.classes)))
        for row, label in zip(table, labels):
            row[holding(atlas.classes, label)] = 1
        return table

    total, having = np.zeros((len(own), len(theirs))), np.full(len(theirs), 1e-9)
    first = membership(atlases[number], own)
    for n in list(others)[-8:]:
        second = membership(atlases[n], theirs)
        shape = first.shape[1], second.shape[1]
        joint = np.bincount(maps[number] * shape[1] + maps[n], minlength=shape[0] * shape[1]).reshape(shape)
        total += 2 * first @ joint @ second.T / ((first @ joint.sum(1))[:, None] + second @ joint.sum(0) + 1e-9)
        having += second.any(1)
    return total / having
