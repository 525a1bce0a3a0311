"""How far a naming can be believed: its anchors, its doubts, and the naming that comes second."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from anatomykit.spine.levels import SACRUM
from anatomykit.spine.sequence import Detection, Naming
from anatomykit.spine.summary import ANCHORS, LOW_BELOW

DOUBTFUL, UNANCHORED, HIGHEST = 0.5, 0.4, 0.99
TEMPERATURE = 1.5
LONE_RIB = 0.9  # the first or last rib is not that of T1 or T12 in every patient
SURE_OF_KIND, CLEAR_KIND = 0.6, 0.9
RIB_ANCHORS = {"first rib": ("C", "T"), "last rib": ("T", "L")}
MIXED = 0.25
UNUSUAL = {
    ("T11", "L1"): "eleven pairs of ribs",
    ("T12", "T13"): "thirteen pairs of ribs",
    ("L4", SACRUM): "four lumbar vertebrae",
    ("L5", "L6"): "six lumbar vertebrae",
}


@dataclass(frozen=True)
class Trust:
    """`anchors` come surest first. `confidences` are by name."""

    anchors: list[str]
    confidences: dict[str, float]
    runner_up: Naming | None
    warnings: list[str]


def judge(namings: Sequence[Naming], detections: Sequence[Detection], turned: bool = False) -> Trust:
    """`turned` says that the scan was not read as its header states."""
    best = namings[0]
    seen = {name: detections[number] for name, number in best.found.items()}
    pinned = any(each.name for each in detections)
    clear = {"pin": True} if pinned else {}
    clear |= _anchors(best, seen)
    anchors, doubts = sorted(clear, key=lambda anchor: not clear[anchor]), _doubts(best, seen)
    if not anchors:
        doubts.insert(0, "Neither the sacrum, the first or last rib, nor C2 was made out, so the levels are a guess.")
    elif len(anchors) == 1 and not clear[anchors[0]]:
        doubts.append(f"The count rests on {ANCHORS[anchors[0]]} alone, which is unclear or at the end of the scan.")
    ceiling = HIGHEST if pinned else UNANCHORED if not anchors else DOUBTFUL if doubts else HIGHEST
    if turned and anchors == ["pin"] and sum(bool(each.name) for each in detections) == 1:
        ceiling = DOUBTFUL
        doubts.append("Nothing confirms at which end the head is: pin a second level.")
    if len(anchors) == 1 and anchors[0] in RIB_ANCHORS:
        ceiling = min(ceiling, LONE_RIB)

    shares = np.exp([(naming.score - best.score) / TEMPERATURE for naming in namings])
    confidences = {}
    for name, number in best.found.items():
        named = np.array([naming.name_of(number) == name for naming in namings])
        confidences[name] = (
            1.0 if detections[number].name else min(round(float(shares @ named / shares.sum()), 2), ceiling)
        )
    missed = [name for name in best.names if name not in seen]
    confidences |= dict.fromkeys(missed, min(DOUBTFUL, *confidences.values()))
    if missed:
        doubts.append(f"{', '.join(missed)} could not be made out, and the spacing alone puts a vertebra there.")
    if low := [name for name in best.names if confidences[name] < LOW_BELOW and name in seen and name != SACRUM]:
        which = "every level" if len(low) == len(seen.keys() - {SACRUM}) else ", ".join(low)
        doubts.append(f"Confidence is low for {which}: check the count, and pin a level that you know.")
    renaming = (
        other for other in namings if any(other.name_of(n) not in (name, None) for name, n in best.found.items())
    )
    return Trust(anchors, confidences, next(renaming, None), doubts)


def _anchors(naming: Naming, seen: dict[str, Detection]) -> dict[str, bool]:
    """The anchors in view, and whether each is clear enough to count from by itself.

    A junction counts when the vertebrae on both sides of it are seen, and look as their names say. The outermost
    vertebra of a scan is easily mistaken, as its ribs or its top may be cut off.
    """
    anchors, outermost = {}, {naming.names[0], naming.names[-1]}
    if "C2" in seen and seen["C2"].chance("C2") > SURE_OF_KIND:
        anchors["C2"] = seen["C2"].chance("C2") > CLEAR_KIND and "C2" not in outermost
    for anchor, regions in {"sacrum": ("L", "S"), **RIB_ANCHORS}.items():
        for pair in pairwise(naming.names):
            chance = min(seen[name].chance(name[0]) if name in seen else 0 for name in pair)
            if (pair[0][0], pair[1][0]) == regions and chance > SURE_OF_KIND:
                thoracic, other = sorted(pair, key=lambda name: name[0] != "T")
                ribs_agree = seen[other].rib_joints < max(seen[thoracic].rib_joints, 1) and other not in outermost
                anchors[anchor] = chance > CLEAR_KIND and (anchor == "sacrum" or ribs_agree)
    return anchors


def _doubts(naming: Naming, seen: dict[str, Detection]) -> list[str]:
    doubts = [
        f"The count gives {UNUSUAL[pair]}: either the anatomy is a variant, or a level is miscounted."
        for pair in pairwise(naming.names)
        if pair in UNUSUAL
    ]
    for name, detection in seen.items():
        region = (
            sum(detection.chance(kind) for kind in ("C1", "C2", "C")) if name[0] == "C" else detection.chance(name[0])
        )
        if min(detection.chance("L"), detection.chance("S")) > MIXED:
            doubts.append(f"{name} looks partly lumbar and partly sacral, as a transitional vertebra does.")
        elif region < MIXED:
            doubts.append(f"The counts disagree: the vertebra named {name} looks like one of another region.")
    return doubts
