"""Shortest paths through layers of nodes, such as the rows of an image or the frames of a cine."""

import numpy as np


def shortest_paths(costs: np.ndarray, step_cost: float, reach: int) -> np.ndarray:
    """For costs (paths, layers, *positions), the cheapest position in each layer: (paths, layers, dimensions).

    A path pays for each node, and `step_cost` times the squared distance between its nodes in neighbouring layers,
    which may differ by `reach` along each axis. No edge leads back, so settling the layers in order gives the path
    of Dijkstra's algorithm without its queue, for all paths at once, and costs may be negative.
    """
    totals = np.array(costs, float)
    count, layers, *shape = totals.shape
    for layer in range(1, layers):
        totals[:, layer] += _cheapest_arrival(totals[:, layer - 1], step_cost, reach)
    totals = totals.reshape(count, layers, -1)
    nodes = np.indices(shape).reshape(len(shape), -1).T
    paths = np.empty((count, layers, len(shape)), int)
    paths[:, -1] = nodes[totals[:, -1].argmin(1)]
    for layer in reversed(range(layers - 1)):
        steps = np.abs(nodes - paths[:, layer + 1, None])
        onward = np.where(steps <= reach, step_cost * steps**2, np.inf).sum(2)
        paths[:, layer] = nodes[(totals[:, layer] + onward).argmin(1)]
    return paths


def between_nodes(costs: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """The paths moved by up to half a node along each axis, to the lowest point of a parabola through the costs."""
    path, layer = np.indices(paths.shape[:2])
    refined = paths.astype(float)
    for axis, unit in enumerate(np.eye(paths.shape[2], dtype=int)):
        neighbours = [np.clip(paths + step * unit, 0, np.array(costs.shape[2:]) - 1) for step in (-1, 0, 1)]
        before, at, after = (costs[path, layer, *np.moveaxis(nodes, 2, 0)] for nodes in neighbours)
        refined[..., axis] += np.clip((before - after) / (2 * np.maximum(before + after - 2 * at, 1e-6)), -0.5, 0.5)
    return refined


def _cheapest_arrival(totals: np.ndarray, step_cost: float, reach: int) -> np.ndarray:
    for axis in range(1, totals.ndim):
        before = totals.swapaxes(axis, -1)
        best = before.copy()
        for step in range(1, reach + 1):
            moved = before + step_cost * step**2
            np.minimum(best[..., step:], moved[..., :-step], out=best[..., step:])
            np.minimum(best[..., :-step], moved[..., step:], out=best[..., :-step])
        totals = best.swapaxes(axis, -1)
    return totals
