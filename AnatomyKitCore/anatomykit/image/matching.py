"""Telling which structures of different segmentations are the same one."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from anatomykit.errors import InputError
from anatomykit.image.segmentation import Segmentation, Structure

DEFAULT_NAME = re.compile(r"segment[ _]?\d+(_\d+)?")
TISSUE_CODES = ("85756007", "T-D0050")


def has_default_name(structure: Structure) -> bool:
    """Named by the Segment Editor in the order of drawing, which says little about what it is."""
    return bool(DEFAULT_NAME.fullmatch(_name(structure))) and not _codes(structure)


def match_structures(known: Sequence[Structure], new: Segmentation) -> tuple[list[Structure], dict[int, int]]:
    """The known structures with those that `new` adds, and the label that each drawn one of `new` gets among them.

    Structures match by name, then by terminology, and by value where either has no name.
    """
    drawn = [structure for structure in new.structures if structure.label in new.places]
    labels: dict[int, int] = {}
    for same in (_same_name_and_value, _same_name, _same_terminology, _same_value):
        for structure in (s for s in drawn if s.label not in labels):
            free = [other for other in known if other.label not in labels.values() and same(structure, other)]
            rivals = [s for s in drawn if free and s.label not in labels and same(s, free[0])]
            if len(free) == 1 and len(rivals) == 1:
                labels[structure.label] = free[0].label
            elif free and same is _same_name:
                raise InputError(new.source, f"several structures are named '{structure.name}'", "rename or join them")
    merged = {structure.label: structure for structure in known}
    for structure in drawn:
        if structure.label not in labels:
            taken = merged.keys() | {s.label for s in drawn if s is not structure}
            spare = next(label for label in itertools.count(1) if label not in taken)
            labels[structure.label] = spare if structure.label in merged else structure.label
        label = labels[structure.label]
        if label not in merged or (_is_unnamed(merged[label]) and not _is_unnamed(structure)):
            merged[label] = replace(structure, label=label)
    return sorted(merged.values(), key=lambda structure: structure.label), labels


def _name(structure: Structure) -> str:
    return " ".join(structure.name.casefold().split())


def _is_unnamed(structure: Structure) -> bool:
    return structure.name == Structure.numbered(structure.label).name


def _codes(structure: Structure) -> tuple[tuple[str, ...], ...]:
    """Scheme and value of the type, region and their modifiers; nothing for Slicer's default, plain tissue."""
    fields = [tuple(field.split("^")[:2]) for field in structure.terminology.split("~")]
    if len(fields) != 7 or not fields[2][-1] or (fields[2][-1] in TISSUE_CODES and not fields[5][-1]):
        return ()
    return fields[2], fields[3], fields[5], fields[6]


def _same_name(first: Structure, second: Structure) -> bool:
    """Not "Kidney" and "Kidney" where the terminology tells left from right."""
    ours, theirs = _codes(first), _codes(second)
    opposed = bool(ours and theirs) and ours[0] == theirs[0] and ours != theirs and all([ours[1][0], theirs[1][0]])
    return _name(first).replace("_", " ") == _name(second).replace("_", " ") and not opposed


def _same_name_and_value(first: Structure, second: Structure) -> bool:
    return first.label == second.label and _same_name(first, second)


def _same_terminology(first: Structure, second: Structure) -> bool:
    return bool(_codes(first)) and _codes(first) == _codes(second)


def _same_value(first: Structure, second: Structure) -> bool:
    return first.label == second.label and (_is_unnamed(first) or _is_unnamed(second))
