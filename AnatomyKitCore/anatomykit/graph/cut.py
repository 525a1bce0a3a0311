"""Graph cuts on a band of voxels, with PyMaxflow (Boykov, Veksler and Zabih 2001).

The energy is each voxel's cost of its label, plus `uniform + contrast * exp(-(i_p - i_q)^2 / (2 sigma^2))` for each
pair of neighbours whose labels differ. Pairs weigh less the further apart they lie.
"""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import maxflow
import numpy as np

from anatomykit.image import Image
from anatomykit.image.grid import Box

NEIGHBOURHOODS = {6: 1, 18: 2, 26: 3}  # along how many axes a neighbour may be a step away


@dataclass(frozen=True)
class Smoothness:
    """`sigma` is in the scan's intensities."""

    uniform: float
    contrast: float
    sigma: float
    neighbours: int = 6


def cut(scan: Image, cost: np.ndarray, band: np.ndarray, inside: np.ndarray, smoothness: Smoothness) -> np.ndarray:
    """The best mask, exactly. `cost` is that of being inside, less that of outside. Off the band, `inside` holds."""
    labels = (inside & ~band).astype(np.int8)
    return (labels > 0) | _expansion(scan, labels, 1, cost, band, smoothness)


def alpha_expansion(
    scan: Image,
    labels: np.ndarray,
    boxes: Mapping[int, Box],
    costs: Callable[[int, Box], np.ndarray],
    smoothness: Smoothness,
    rounds: int = 2,
) -> np.ndarray:
    """Let each label in turn take the voxels that lower the energy, within its box.

    `costs(label, box)` is infinite off the label's band, and finite wherever `labels` has that label.
    """
    labels, paid = labels.copy(), np.zeros(labels.shape, np.float32)
    for label, box in boxes.items():
        np.copyto(paid[box], costs(label, box), where=labels[box] == label)
    for _ in range(rounds):
        changed = False
        for label, box in boxes.items():
            cost = costs(label, box)
            free = np.isfinite(cost) & (labels[box] != label)
            taken = _expansion(scan.crop(box), labels[box], label, cost - paid[box], free, smoothness)
            labels[box][taken], paid[box][taken] = label, cost[taken]
            changed |= bool(taken.any())
        if not changed:
            break
    return labels


def _expansion(
    scan: Image, labels: np.ndarray, alpha: int, cost: np.ndarray, free: np.ndarray, smoothness: Smoothness
) -> np.ndarray:
    """Which of the `free` voxels should take the label `alpha`, where doing so has this `cost`."""
    taken = np.zeros(free.shape, bool)
    where = np.array(np.nonzero(free))
    if not (count := where.shape[1]):
        return taken
    nodes = np.arange(count, dtype=np.int32)
    numbers = np.full(free.shape, -1, np.int32)
    numbers[free] = nodes
    own, intensity, total = labels[free], scan.array[free].astype(np.float32), cost[free].astype(float)
    graph = maxflow.GraphFloat(count, count * smoothness.neighbours // 2)
    graph.add_nodes(count)
    for step in itertools.product((-1, 0, 1), repeat=3):
        if not 0 < np.count_nonzero(step) <= NEIGHBOURHOODS[smoothness.neighbours]:
            continue
        moved = where + np.array(step)[:, None]
        within = moved.clip(0, np.array(free.shape)[:, None] - 1)
        beside = tuple(within)
        likeness = np.exp(-0.5 * np.square((scan.array[beside] - intensity) / smoothness.sigma))
        closeness = scan.grid.spacing.min() / np.linalg.norm(scan.grid.spacing * step)
        weight = (smoothness.uniform + smoothness.contrast * likeness) * closeness * (moved == within).all(0)
        other, theirs = numbers[beside], labels[beside]
        now = weight * (theirs != own)
        total += np.where(other < 0, weight * (theirs != alpha) - now, -now / 2)
        if step > (0, 0, 0):
            linked = (other >= 0) & (weight > 0)
            capacity = (weight - now / 2)[linked]
            graph.add_edges(nodes[linked], other[linked], capacity, capacity)
    graph.add_grid_tedges(nodes, total.clip(min=0), (-total).clip(min=0))
    graph.maxflow()
    taken[free] = graph.get_grid_segments(nodes)
    return taken
