"""Naming detections as one consecutive sequence of levels, by dynamic programming."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from anatomykit.spine.levels import KINDS, NAMES, kind_of, prevalence, successors, usual_index
from anatomykit.spine.shape import SpineShape

# Scores are log probabilities, with the networks' votes tempered because neighbours' errors go together.
KIND_WEIGHT, LEVEL_WEIGHT, RIB_WEIGHT, SHAPE_WEIGHT = 1.0, 0.4, 0.7, 1.5
PINNED_KIND_WEIGHT, PINNED_LEVEL_WEIGHT = 0.5, 0.1
MISSED_COST, MOST_MISSED = 4.0, 3
EVEN_STRENGTH, STRENGTH_WEIGHT = 0.1, 3.5
STATURES, STATURE_SPREAD, GAP_SPREAD = np.exp(np.linspace(-0.36, 0.18, 7)), 0.08, 0.09
JOINT_ML = 0.4
LOOK_BACK = 8
PLAUSIBLE = 14.0
REQUIRED = 1000.0


@dataclass(frozen=True, eq=False)
class Detection:
    """A possible vertebra, `along` millimetres down the spine's curve.

    `kind` and `level` are probabilities over `KINDS` and `USUAL`. `ribs_ml` is the rib beside it, left and right.
    The user may have made it `certain`, and given it a `name`.
    """

    along: float
    point: np.ndarray
    strength: float
    kind: np.ndarray
    level: np.ndarray
    ribs_ml: tuple[float, float]
    certain: bool = False
    name: str | None = None

    def chance(self, kind: str) -> float:
        return float(self.kind[KINDS.index(kind)])

    @property
    def rib_joints(self) -> int:
        return sum(volume > JOINT_ML for volume in self.ribs_ml)


@dataclass(frozen=True)
class Naming:
    """`names` are consecutive levels. `found` gives the number of the detection for each that was not missed."""

    names: tuple[str, ...]
    found: dict[str, int]
    score: float

    def name_of(self, detection: int) -> str | None:
        return next((name for name, number in self.found.items() if number == detection), None)


def namings(detections: Sequence[Detection], shape: SpineShape, barred: Sequence[float] = ()) -> list[Naming]:
    """The plausible namings, best first: for each detection and name, the best sequence that gives it that name.

    Nothing is filled in around the distances that are `barred`. The list is empty if the user's names cannot all hold.
    """
    if not detections:
        return []
    pinned, count = any(each.name for each in detections), len(detections)
    own = np.array([_own_scores(each, pinned) for each in detections])[:, None] + np.zeros((len(STATURES), 1))
    links = {
        (upper, lower): _link_scores(detections[upper], detections[lower], shape, barred)
        for lower in range(count)
        for upper in range(max(lower - LOOK_BACK, 0), lower)
    }
    upwards_links = {pair[::-1]: link.swapaxes(1, 2) for pair, link in links.items()}
    above, ups = _sweep(own, upwards_links, range(count), np.log(list(map(prevalence, NAMES))))
    below, downs = _sweep(own, links, range(count)[::-1], np.zeros(len(NAMES)))
    through = (
        above
        + below
        - np.nan_to_num(own, neginf=0)
        - 0.5 * np.square(np.log(STATURES) / STATURE_SPREAD).clip(max=8)[:, None]
    )
    if through.max() < REQUIRED * (sum(each.certain for each in detections) - 0.5):
        return []
    found: dict[tuple[tuple[int, int], ...], float] = {}
    for number, slot in np.argwhere(through.max(1) > through.max() - PLAUSIBLE).tolist():
        stature = through[number, :, slot].argmax()
        upwards, downwards = (list(_followed(steps[:, stature], number, slot)) for steps in (ups, downs))
        found.setdefault((*upwards[::-1], *downwards[1:]), float(through[number, stature, slot]))
    return sorted((_naming(*item, detections, shape) for item in found.items()), key=lambda naming: -naming.score)


def _own_scores(detection: Detection, pinned: bool) -> np.ndarray:
    """For each of `NAMES`, against leaving the detection out."""
    kinds, levels = np.array(list(map(kind_of, NAMES))), list(map(usual_index, NAMES))
    kind, level = np.log(detection.kind[kinds] + 0.004), np.log(detection.level[levels] + 0.01)
    kind += RIB_WEIGHT * (detection.rib_joints - 1) * (kinds == KINDS.index("T"))
    weights = (PINNED_KIND_WEIGHT, PINNED_LEVEL_WEIGHT) if pinned else (KIND_WEIGHT, LEVEL_WEIGHT)
    scores = weights[0] * kind + weights[1] * level
    scores += (
        REQUIRED if detection.certain else STRENGTH_WEIGHT * np.log(detection.strength / EVEN_STRENGTH)
    ) - scores.max()
    return np.where([detection.name in (None, name) for name in NAMES], scores, -np.inf)


@functools.cache
def _routes() -> dict[tuple[str, str], tuple[tuple[str, ...], float]]:
    """From one level to another that may be the next one seen: the likeliest levels on the way, and their score."""
    routes: dict[tuple[str, str], tuple[tuple[str, ...], float]] = {}
    reached: list[tuple[tuple[str, ...], float]] = [((name,), MISSED_COST) for name in NAMES]
    for _ in range(MOST_MISSED + 1):
        reached = [
            ((*route, name), score + np.log(share) - MISSED_COST)
            for route, score in reached
            for name, share in successors(route[-1]).items()
        ]
        for route, score in sorted(reached, key=lambda each: -each[1]):
            routes.setdefault((route[0], route[-1]), (route, score))
    return routes


@functools.lru_cache(4)
def _route_tables(shape: SpineShape) -> np.ndarray:
    """The score, usual length and number of gaps of the route from each of `NAMES` to each."""
    tables = np.array([-np.inf, 1, 1])[:, None, None] + np.zeros((len(NAMES), len(NAMES)))
    for (upper, lower), (route, score) in _routes().items():
        tables[:, NAMES.index(upper), NAMES.index(lower)] = score, sum(map(shape.gap_below, route[:-1])), len(route) - 1
    return tables


def _link_scores(upper: Detection, lower: Detection, shape: SpineShape, barred: Sequence[float]) -> np.ndarray:
    """(stature, upper name, lower name). The distance follows Student's t, since vertebrae collapse."""
    scores, lengths, gaps = _route_tables(shape)
    ratio = np.linalg.norm(upper.point - lower.point) / (lengths * STATURES[:, None, None])
    misfit = 3 * np.log1p(np.square(np.log(ratio + 1e-6) / GAP_SPREAD) / 5)
    if any(upper.along < each < lower.along for each in barred):
        return np.where(gaps == 1, scores - misfit.clip(max=2), -np.inf)
    return np.where((gaps == 1) | (ratio > 0.7), scores - misfit, -np.inf)


def _sweep(
    own: np.ndarray, links: dict[tuple[int, int], np.ndarray], order: range, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best total of a sequence that ends at each (detection, stature, name), and the step before it, or -1.

    `start` is the score for beginning with each name.
    """
    totals, steps = own.copy(), np.full((*own.shape, 2), -1)
    for here in order:
        best = start + np.zeros(own.shape[1:])
        for other in (other for other in order if (here, other) in links):
            arriving = links[here, other] + totals[other][:, None]
            better = arriving.max(2) > best
            best[better] = arriving.max(2)[better]
            steps[here, better, 0], steps[here, better, 1] = other, arriving.argmax(2)[better]
        totals[here] += best
    return totals, steps


def _followed(steps: np.ndarray, number: int, slot: int) -> Iterator[tuple[int, int]]:
    while number >= 0:
        yield number, slot
        number, slot = steps[number, slot].tolist()


def _naming(
    path: Sequence[tuple[int, int]], score: float, detections: Sequence[Detection], shape: SpineShape
) -> Naming:
    found = {NAMES[slot]: number for number, slot in path}
    names = (NAMES[path[0][1]], *(name for pair in pairwise(found) for name in _routes()[pair][0][1:]))
    misfit = shape.misfit({name: detections[number].point for name, number in found.items()})
    return Naming(names, found, score - SHAPE_WEIGHT * float(np.log1p(misfit)))
