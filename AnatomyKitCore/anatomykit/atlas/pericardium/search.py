"""Choosing the surface from each ray's scores: a graph cut, and then a fit finer than the candidates' steps."""

import functools

import maxflow
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from anatomykit.atlas.pericardium.surface import RAYS, Surface, directions, neighbours, smoothed, triangles

ROUNDS = 3
REACH_MM = 1.5
USUAL_VARIANCE = 0.3  # of a ray whose weight is its precision, in square millimetres
BENDING, BROAD_BENDING, BROAD_TENSION = 30.0, 3000.0, 5.0


def cut_surface(costs: np.ndarray, step_cost: float) -> np.ndarray:
    """The candidate of each ray that minimises `costs` (ray, candidate) plus `step_cost` for each step between
    neighbours, exactly (Ishikawa 2003). A ray is a chain of nodes, and is cut once.
    """
    graph = maxflow.GraphFloat()
    nodes = graph.add_grid_nodes((len(costs), costs.shape[1] + 1))
    costs = costs - costs.min(1, keepdims=True)
    never = float(costs.max(1).sum()) + 1
    graph.add_edges(nodes[:, :-1].ravel(), nodes[:, 1:].ravel(), costs.ravel(), np.full(costs.size, never))
    first, second = (nodes[rays, 1:-1].ravel() for rays in neighbours().T)
    graph.add_edges(first, second, *np.full((2, len(first)), step_cost))
    graph.add_grid_tedges(nodes[:, 0], never, 0)
    graph.add_grid_tedges(nodes[:, -1], 0, never)
    graph.maxflow()
    return np.count_nonzero(~graph.get_grid_segments(nodes), axis=1) - 1


def fit_surface(frame: Surface, offsets: np.ndarray, scores: np.ndarray, start: np.ndarray, shape: Surface) -> Surface:
    """A thin plate drawn to the peaks of `scores` (ray, offset from `frame`) that lie near `start`.

    A ray pulls the harder the sharper its peak, so where the sac is invisible the plate bends like `shape`.
    """
    rest, place = smoothed(shape.radii, 2.0), start
    for _ in range(ROUNDS):
        near = scores / (1 + np.square((offsets - place[:, None]) / REACH_MM)) ** 2 + 1e-9
        near /= near.sum(1, keepdims=True)
        mean = near @ offsets
        variance = near @ offsets**2 - mean**2 + (offsets[1] - offsets[0]) ** 2 / 12
        weights = USUAL_VARIANCE / np.square(variance * frame.slant)
        radii = rest + _plate(frame.radii + mean * frame.slant - rest, weights, BENDING)
        place = ((radii - frame.radii) / frame.slant).clip(offsets[0], offsets[-1])
    return frame.moved(place)


def broad_trend(surface: Surface, shape: Surface) -> Surface:
    """`shape`, moved towards the surface without following its bumps."""
    rest = smoothed(shape.radii, 1.0)
    return Surface(surface.centre, rest + _plate(surface.radii - rest, np.ones(RAYS), BROAD_BENDING, BROAD_TENSION))


def _plate(heights: np.ndarray, weights: np.ndarray, bending: float, tension: float = 0.0) -> np.ndarray:
    laplacian = _laplacian()
    system = (bending * laplacian @ laplacian + tension * laplacian + sparse.diags_array(weights + 1e-4)).tocsr()
    return cg(system, weights * heights, rtol=1e-5, M=sparse.diags_array(1 / system.diagonal()))[0]


@functools.cache
def _laplacian() -> sparse.csr_array:
    """With cotangent weights, scaled to about 1 on the diagonal."""
    first, second, opposite = (np.roll(triangles(), turn, 1).ravel() for turn in range(3))
    one, other = directions()[first] - directions()[opposite], directions()[second] - directions()[opposite]
    cotangents = (one * other).sum(1) / np.linalg.norm(np.cross(one, other), axis=1)
    links = sparse.coo_array((cotangents / 7.2, (first, second)), (RAYS, RAYS))
    links = links + links.T
    return (sparse.diags_array(links.sum(1)) - links).tocsr()
