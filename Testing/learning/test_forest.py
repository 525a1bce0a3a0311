import numpy as np
import pytest
import torch

from anatomykit.learning.forest import Forest


def rings(seed, count):
    points = np.random.default_rng(seed).normal(size=(count, 3)).astype(np.float32)
    return points, np.hypot(points[:, 0], points[:, 1]) < 1.2


@pytest.fixture(scope="module")
def forest():
    return Forest.fit(*rings(0, 4000), trees=8)


def test_a_stored_forest_tells_unseen_points_apart(forest):
    points, inside = rings(1, 10_000)
    found = Forest.from_arrays(forest.arrays(), 3).predict(torch.from_numpy(points)).numpy()
    assert np.mean((found > 0.5) == inside) > 0.9


def test_no_rows_give_no_predictions(forest):
    assert forest.predict(torch.zeros(0, 3)).shape == (0,)


@pytest.mark.parametrize("key", ["roots", "children", "feature"])
def test_arrays_that_point_outside_the_forest_are_refused(forest, key):
    with pytest.raises(ValueError, match="not valid"):
        Forest.from_arrays({**forest.arrays(), key: forest.arrays()[key] + 10**6}, 3)
