"""A result's point list, and reading the user's changes to it as hints.

Points and hints are kept in the point list's own coordinates, so that they stay right when a transform moves the scan.
"""

from typing import Any, TypeAlias

import numpy as np
import slicer

from anatomykit.image.grid import apply_affine
from anatomykit.spine.hints import Hints, Point, checked_level
from anatomykit.spine.levels import level_named
from anatomykit.spine.summary import is_doubtful, rows_of
from anatomykit_slicer.nodes import addPoints

PointList: TypeAlias = slicer.vtkMRMLMarkupsFiducialNode
Marks = dict[str, list[Any]]  # each control point's label and position, by its ID

MOVED_MM, SAME_MM = 0.01, 7.0
SURE_COLOR, DOUBTFUL_COLOR = (1.0, 1.0, 1.0), (1.0, 0.7, 0.0)


def addPointList(name: str, transformId: str | None) -> PointList:
    node = addPoints(name, {})
    node.SetAndObserveTransformNodeID(transformId)
    node.SetControlPointLabelFormat("?")
    display = node.GetDisplayNode()
    display.SetSelectedColor(SURE_COLOR)
    display.SetColor(DOUBTFUL_COLOR)
    display.SetSliceProjection(True)
    display.SetOccludedVisibility(True)
    return node


def show(node: PointList, summary: dict[str, Any], frame: np.ndarray) -> Marks:
    """A doubtful name has a question mark and another colour. `frame` takes LPS to the list's coordinates."""
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for row in rows_of(summary):
            number = node.AddControlPoint(
                apply_affine(frame, row["position_lps_mm"]), row["name"] + "?" * is_doubtful(row)
            )
            node.SetNthControlPointSelected(number, not is_doubtful(row))
    return marksOf(node)


def marksOf(node: PointList) -> Marks:
    return {
        node.GetNthControlPointID(n): [node.GetNthControlPointLabel(n), list(node.GetNthControlPointPosition(n))]
        for n in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(n) == node.PositionDefined
    }


def restore(node: PointList, marks: Marks) -> Marks:
    """The points come back with new IDs."""
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for label, position in marks.values():
            number = node.AddControlPoint(position, label)
            node.SetNthControlPointSelected(number, not label.endswith("?"))
    return marksOf(node)


def differ(shown: Marks, now: Marks) -> bool:
    return shown.keys() != now.keys() or any(
        now[id][0] != label or _apart(now[id][1], at, MOVED_MM) for id, (label, at) in shown.items()
    )


def hintsAfter(hints: Hints, shown: Marks, now: Marks) -> Hints:
    """`hints`, and what the user has done to make `now` of `shown`."""
    pins, added, removed = list(hints.pins), list(hints.added), list(hints.removed)
    for id in {**shown, **now}:
        (oldLabel, old), (label, new) = shown.get(id, ("", None)), now.get(id, ("", None))
        moved = not (old and new) or _apart(old, new, MOVED_MM)
        pinned = next((pin for pin in pins if old and not _apart(pin[1], old)), None)
        if old and moved:
            added, removed = [each for each in added if _apart(each, old)], [*removed, old]
        if new and moved:
            added, removed = [*added, new], [each for each in removed if _apart(each, new)]
        if pinned and (moved or label != oldLabel):
            pins.remove(pinned)
        if new and label != oldLabel and (old or level_named(label)):
            pins.append((checked_level(label.rstrip("?")), new))
        elif new and pinned and moved:
            pins.append((pinned[0], new))
    return Hints(pins, added, removed)


def transformed(hints: Hints, matrix: np.ndarray) -> Hints:
    def move(point: Point) -> Point:
        return tuple(apply_affine(matrix, point))

    return Hints([(name, move(at)) for name, at in hints.pins], [*map(move, hints.added)], [*map(move, hints.removed)])


def _apart(first: Point, second: Point, millimetres: float = SAME_MM) -> bool:
    return bool(np.linalg.norm(np.subtract(first, second)) > millimetres)
