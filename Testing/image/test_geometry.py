import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from strategies import grids, images, reorientations

from anatomykit.image import Grid, Image
from anatomykit.image.grid import label_boxes
from anatomykit.image.volume import Volume, depth_inside, local_maximum, points_of

CPU = torch.device("cpu")


@given(grids())
def test_index_and_world_are_inverse(grid):
    indices = np.array([[0, 0, 0], [1.5, -2, 7]])
    assert np.allclose(grid.to_index(grid.to_world(indices)), indices)


def test_an_upright_grid_runs_superior_posterior_left():
    grid = Grid.upright((2, 3, 4), (3, 2, 1), origin=(10, 20, 30))
    assert grid.to_world([1, 1, 1]).tolist() == [11, 22, 33]
    assert grid.voxel_mm3 == pytest.approx(6)


@given(images(), reorientations())
def test_any_of_the_48_orientations_gives_the_same_upright_image(image, reorient):
    first, second = image.upright(), reorient(image).upright()
    assert np.array_equal(first.array, second.array)
    assert first.grid.matches(second.grid)


@given(images(), reorientations())
def test_labels_return_to_their_grid_unchanged(image, reorient):
    assert np.array_equal(reorient(image).nearest_on(image.grid).array, image.array)


@given(images())
def test_cropped_labels_land_where_they_were(image):
    box = (slice(1, None), slice(None), slice(None, -1))
    expected = np.zeros_like(image.array)
    expected[box] = image.array[box]
    assert np.array_equal(image.crop(box).nearest_on(image.grid).array, expected)


@given(grids(), st.tuples(*[st.integers(1, 9)] * 3))
def test_resizing_keeps_the_field_of_view(grid, shape):
    assert np.allclose(grid.resized(shape).corners, grid.corners)


@given(images(), st.integers(0, 99))
def test_sampling_agrees_with_scipy(image, seed):
    indices = np.random.default_rng(seed).uniform(-2, 9, (50, 3))
    volume = Volume(torch.tensor(image.array[None], dtype=torch.float32), image.grid)
    expected = ndimage.map_coordinates(image.array.astype(float), indices.T, order=1, mode="nearest")
    assert np.allclose(volume.at_points(image.grid.to_world(indices))[:, 0], expected, atol=0.2)


@given(grids())
def test_every_voxel_lies_inside_its_grid(grid):
    points = points_of(grid, CPU)
    assert np.allclose(points.permute(1, 2, 3, 0), grid.points(), atol=1e-2)
    assert depth_inside(grid, points).min() > 0
    assert depth_inside(grid, points + 500).max() < 0


def test_a_coarser_grid_averages():
    data = torch.rand(1, 4, 6, 8, generator=torch.Generator().manual_seed(0))
    grid = Grid.upright((4, 6, 8))
    assert torch.allclose(Volume(data, grid).on(grid.coarsened(2)).data, torch.nn.functional.avg_pool3d(data, 2))


@given(images(), st.integers(0, 101))
def test_label_boxes_agree_with_scipy(image, lowest):
    labels = image.array // 20 * (image.array > lowest)
    assert label_boxes(labels) == {n: box for n, box in enumerate(ndimage.find_objects(labels), 1) if box}


def test_local_maximum_agrees_with_scipy():
    data = np.random.default_rng(0).random((5, 6, 7))
    assert np.array_equal(local_maximum(torch.tensor(data), (0, 1, 2)), ndimage.maximum_filter(data, (1, 3, 5)))


def test_an_array_must_fit_its_grid():
    with pytest.raises(ValueError, match="does not fit"):
        Image(np.zeros((2, 3, 4)), Grid.upright((4, 3, 2)))
