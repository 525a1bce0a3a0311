"""The vertebrae's names, their order from the skull down, and VerSe's label values."""

import re
from dataclasses import replace

from anatomykit.image import Structure
from anatomykit.image.segmentation import ANATOMY, terminology_entry

SACRUM = "S1"
NAMES = (*(f"{region}{n}" for region, count in (("C", 7), ("T", 13), ("L", 6)) for n in range(1, count + 1)), SACRUM)
USUAL = tuple(name for name in NAMES if name not in ("T13", "L6"))
LABELS = {name: value for value, name in enumerate(USUAL[:-1], 1)} | {"L6": 25, SACRUM: 26, "T13": 28}
KINDS = ("C1", "C2", "C", "T", "L", "S")
VARIANTS = {
    "T11": {"T12": 0.97, "L1": 0.03},
    "T12": {"L1": 0.985, "T13": 0.015},
    "L4": {"L5": 0.98, SACRUM: 0.02},
    "L5": {SACRUM: 0.94, "L6": 0.06},
}
_SNOMED = {
    "C": (14806007, 39976000, 113205007, 5329002, 36978003, 36054005, 87391001),
    "T": (
        64864005,
        53733008,
        1626008,
        73071006,
        56401006,
        45296009,
        62487009,
        11068009,
        82687006,
        7610001,
        12989004,
        23215003,
    ),
    "L": (66794005, 14293000, 36470004, 11994002, 49668003),
}
CODES = {
    f"{region}{n}": f"SCT^{code}^{region}{n} vertebra"
    for region, codes in _SNOMED.items()
    for n, code in enumerate(codes, 1)
} | {SACRUM: "SCT^54735007^Sacrum"}
OTHER_CODE = "SCT^51282000^Vertebra"
CONTEXT = "AnatomyKit vertebrae"


def level_named(text: str) -> str | None:
    """The level that `text` names, such as `t12`, `Th 12`, `vertebrae_T12` or `sacrum`."""
    bare = re.sub(r"VERTEBRAE?|[\s_-]", "", text.upper()).replace("TH", "T").replace("SACRUM", SACRUM)
    return bare if bare in NAMES else None


def kind_of(name: str) -> int:
    return KINDS.index(name if name in KINDS else name[0])


def usual_index(name: str) -> int:
    """The place in `USUAL` of this level, or of the one above if this is an extra one."""
    return USUAL.index({"T13": "T12", "L6": "L5"}.get(name, name))


def successors(name: str) -> dict[str, float]:
    """The levels that may lie next below this one, each with about the share of people in whom it does."""
    if name in VARIANTS:
        return VARIANTS[name]
    return {} if name == SACRUM else {NAMES[NAMES.index(name) + 1]: 1.0}


def prevalence(name: str) -> float:
    """About the share of people who have this level."""
    return 1.0 if name in USUAL else VARIANTS[USUAL[usual_index(name)]][name]


def structure_of(name: str) -> Structure:
    """Slicer's master list has no single vertebrae, so they are a terminology of their own."""
    _, codes = terminology_entry(ANATOMY, CODES.get(name, OTHER_CODE)).split("~", 1)
    structure = Structure.numbered(LABELS[name], "Sacrum" if name == SACRUM else name)
    return replace(structure, terminology=f"{CONTEXT}~{codes}")
