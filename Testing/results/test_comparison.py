import numpy as np
import pytest

from anatomykit import compare
from anatomykit.image import Grid, Image

GRID = Grid.upright((20, 20, 20), (3, 1, 1))


def cube(start, label=1):
    array = np.zeros(GRID.shape, np.uint8)
    array[start : start + 10, 5:15, 5:15] = label
    return Image(array, GRID)


def test_a_shifted_cube_has_known_scores():
    [row] = compare(cube(4), cube(2))
    assert row["dice"] == pytest.approx(0.8)
    assert row["hausdorff95_mm"] == pytest.approx(6)
    assert 0.5 < row["mean_surface_distance_mm"] < 3
    assert row["volume_ml"] == row["reference_volume_ml"] == pytest.approx(3)


def test_a_cropped_reference_hides_nothing():
    cropped = cube(2).crop((slice(2, 12), slice(5, 15), slice(5, 15)))
    assert compare(cube(4), cropped) == compare(cube(4), cube(2))


def test_a_structure_in_only_one_file_scores_zero():
    rows = compare(cube(2, label=2), cube(2))
    assert [(row["label"], row["dice"], row["hausdorff95_mm"]) for row in rows] == [(1, 0, None), (2, 0, None)]
    assert [row["volume_ml"] for row in rows] == pytest.approx([0, 3])
