import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anatomykit.graph.cut import NEIGHBOURHOODS, Smoothness, alpha_expansion, cut
from anatomykit.image import Grid, Image
from anatomykit.image.grid import EVERYWHERE

SHAPE = (2, 2, 3)


def energies(scan, labellings, costs, smoothness):
    """Of each labelling (n, voxel), straight from the formula."""
    voxels, values = list(np.ndindex(SHAPE)), scan.array.ravel()
    total = costs.reshape(len(costs), -1)[labellings, np.arange(len(voxels))].sum(1)
    for p, q in itertools.combinations(range(len(voxels)), 2):
        step = np.subtract(voxels[p], voxels[q])
        if np.abs(step).max() == 1 and np.count_nonzero(step) <= NEIGHBOURHOODS[smoothness.neighbours]:
            likeness = np.exp(-0.5 * ((values[p] - values[q]) / smoothness.sigma) ** 2)
            weight = (smoothness.uniform + smoothness.contrast * likeness) / np.linalg.norm(step * scan.grid.spacing)
            total = total + weight * (labellings[:, p] != labellings[:, q])
    return total


def problem(seed, labels):
    random = np.random.default_rng(seed)
    return random, Image(random.random(SHAPE), Grid.upright(SHAPE, (2, 1, 1))), 2 * random.random((labels, *SHAPE))


@pytest.mark.parametrize("neighbours", NEIGHBOURHOODS)
@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_cut_finds_the_least_energy_that_the_band_allows(neighbours, seed):
    random, scan, costs = problem(seed, 2)
    band, inside = random.random(SHAPE) < 0.8, random.random(SHAPE) < 0.5
    smoothness = Smoothness(0.1, 0.3, 0.3, neighbours)
    found = cut(scan, costs[1] - costs[0], band, inside, smoothness)
    allowed = np.where(band.ravel(), list(itertools.product((0, 1), repeat=band.size)), inside.ravel())
    assert (found == inside)[~band].all()
    assert energies(scan, found.reshape(1, -1).astype(int), costs, smoothness)[0] == pytest.approx(
        energies(scan, allowed, costs, smoothness).min(), abs=1e-4
    )


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_no_expansion_improves_on_the_result_of_alpha_expansion(seed):
    _, scan, costs = problem(seed, 3)
    smoothness, boxes = Smoothness(0.2, 0.4, 0.3), dict.fromkeys(range(3), EVERYWHERE)
    found = alpha_expansion(scan, costs.argmin(0), boxes, lambda n, box: costs[n][box], smoothness, rounds=9).ravel()
    moves = np.array(list(itertools.product((False, True), repeat=found.size)))
    best = min(energies(scan, np.where(moves, alpha, found), costs, smoothness).min() for alpha in range(3))
    assert energies(scan, found[None], costs, smoothness)[0] == pytest.approx(best, abs=1e-4)
