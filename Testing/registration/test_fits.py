import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator
from strategies import triples

from anatomykit.image import Grid
from anatomykit.image.grid import apply_affine, scale_and_shift
from anatomykit.image.volume import Volume, blurred
from anatomykit.registration.affine import fit_affine, robust_affine, rotation
from anatomykit.registration.fields import compose, from_points, invert, jacobian_determinant, unfold
from anatomykit.registration.refine import Refiner
from anatomykit.registration.search import search
from anatomykit.registration.spline import ThinPlateSpline

CPU = torch.device("cpu")
GRID = Grid.upright((20, 22, 25), 2.0)


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def texture():
    return Volume(torch.cat([3 * blurred(noise(8, *GRID.shape), 1.5), torch.ones(1, *GRID.shape)]), GRID)


@given(triples(-180, 180), triples(0.85, 1.2), triples(-1000, 1000))
def test_the_affine_is_found_among_four_times_as_many_outliers(angles, scales, shift):
    random = np.random.default_rng(0)
    truth = scale_and_shift(scales, shift) @ np.linalg.multi_dot([rotation(*pair) for pair in enumerate(angles)])
    source, right = random.uniform(-100, 100, (300, 3)), np.arange(300) % 5 == 0
    target = apply_affine(truth, np.where(right[:, None], source, random.permutation(source)))
    matrix, inliers = robust_affine(source, target + random.normal(0, 1, (300, 3)), tolerance=12)
    assert inliers[right].all()
    assert np.linalg.norm(apply_affine(matrix - truth, source), axis=1).mean() < 2


@given(st.integers(0, 99))
def test_no_fit_reflects(seed):
    source = np.random.default_rng(seed).uniform(-100, 100, (60, 3))
    mirrored = source * [-1, 1, 1]
    assert np.linalg.det(fit_affine(source, mirrored, np.ones(60))) > 0
    fit = robust_affine(source, mirrored, tolerance=10)
    assert fit is None or np.linalg.det(fit[0]) > 0


@pytest.mark.parametrize(("dimension", "kernel"), [(2, "thin_plate_spline"), (3, "linear")])
def test_the_spline_agrees_with_scipy(dimension, kernel):
    source, target, elsewhere = np.random.default_rng(0).uniform(0, 50, (3, 15, dimension))
    expected = RBFInterpolator(source, target, kernel=kernel, degree=1)(elsewhere)
    assert np.allclose(ThinPlateSpline.fit(source, target)(elsewhere), expected, atol=1e-3)


def test_a_stiff_spline_is_the_least_squares_affine():
    source, target = np.random.default_rng(0).uniform(0, 50, (2, 15, 3))
    design = np.c_[source, np.ones(15)]
    expected = design @ np.linalg.lstsq(design, target, rcond=None)[0]
    assert np.allclose(ThinPlateSpline.fit(source, target, 1e7)(source), expected, atol=1e-2)


def test_the_search_finds_a_whole_shift():
    fixed = texture()
    field = search(fixed, fixed.data.roll((1, -2, 3), (1, 2, 3)), radius=3)
    assert np.allclose(field.at_points(GRID.centre[None]), [[6, -4, 2]], atol=0.01)


def test_refinement_finds_a_shift_of_part_of_a_voxel():
    fixed, shift = texture(), np.array([0.7, -1.1, 0.4])
    start = from_points(GRID, GRID.points(), CPU)
    field = Refiner(fixed, 1.0)(fixed.moved(scale_and_shift(shift=shift)), start, 10)
    assert np.allclose(field.at_points(GRID.centre[None]), shift, atol=0.05)


def test_the_jacobian_of_an_affine_is_its_determinant():
    matrix = scale_and_shift([1.1, -0.9, 1.3]) @ rotation(1, 25)
    field = from_points(GRID, apply_affine(matrix, GRID.points()), CPU)
    assert np.allclose(jacobian_determinant(field), np.linalg.det(matrix), atol=1e-3)


def test_unfolding_removes_folds():
    field = Volume(20 * blurred(noise(3, *GRID.shape), 1.5), GRID)
    assert jacobian_determinant(field).min() < 0 < jacobian_determinant(unfold(field)).min()


def test_a_field_and_its_inverse_cancel():
    field = Volume(25 * blurred(noise(3, *GRID.shape), 3.0), GRID)
    assert compose(invert(field), field).data.abs().max() < 0.01 * field.data.abs().max()
