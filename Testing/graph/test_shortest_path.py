import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

from anatomykit.graph.shortest_path import between_nodes, shortest_paths


@given(st.integers(0, 10**6), st.sampled_from([(6,), (3, 4)]), st.integers(1, 5), st.integers(1, 3), st.floats(0, 1))
def test_the_path_is_as_cheap_as_dijkstras(seed, shape, layers, reach, step_cost):
    costs = np.random.default_rng(seed).uniform(0.1, 1, (layers, *shape))
    nodes = list(np.ndindex(costs.shape))
    edges = np.zeros((len(nodes) + 1,) * 2)
    edges[-1, : costs[0].size] = costs[0].ravel()
    for (start, here), (end, there) in itertools.product(enumerate(nodes), repeat=2):
        step = np.subtract(there[1:], here[1:])
        if there[0] == here[0] + 1 and np.abs(step).max() <= reach:
            edges[start, end] = costs[there] + step_cost * step @ step
    (path,) = shortest_paths(costs[None], step_cost, reach)
    paid = costs[np.arange(layers), *path.T].sum() + step_cost * np.square(np.diff(path, axis=0)).sum()
    assert paid == pytest.approx(dijkstra(edges, indices=len(nodes))[-costs[0].size - 1 : -1].min())


def test_a_valley_between_two_nodes_is_found():
    valley = np.array([3.3, 3.8, 4.4])
    costs = np.square(np.arange(9) - valley[:, None])[None]
    assert between_nodes(costs, shortest_paths(costs, 0, 2))[0, :, 0] == pytest.approx(valley)
