import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from anatomykit.shape import PointModel, Similarity, active_shape_search, align_shapes

seeds, dimensions = st.integers(0, 10**6), st.sampled_from([2, 3])


def random_pose(rng, dimension):
    rotation = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    rotation[:, 0] *= np.linalg.det(rotation)
    return Similarity(rng.uniform(0.2, 50), rotation, rng.normal(0, 500, dimension))


def family(rng, dimension, count):
    """Shapes that vary in two ways, each in a pose of its own."""
    mean, modes = rng.normal(size=(20, dimension)), rng.normal(0, 0.05, (2, 20, dimension))
    return np.array(
        [random_pose(rng, dimension)(mean + np.tensordot(rng.uniform(-1, 1, 2), modes, 1)) for _ in range(count)]
    )


@given(seeds, dimensions)
def test_a_pose_is_recovered_whatever_weightless_points_do(seed, dimension):
    rng = np.random.default_rng(seed)
    points, pose = rng.normal(size=(9, dimension)), random_pose(rng, dimension)
    moved, weights = pose(points), rng.uniform(0.1, 3, 9)
    moved[0], weights[0] = 1e4, 0
    found = Similarity.fit(points, moved, weights)
    np.testing.assert_allclose(found(points), pose(points), atol=1e-7)
    np.testing.assert_allclose(found.undo(pose(points)), points, atol=1e-7)


@given(seeds, dimensions)
def test_a_mirror_image_is_not_matched_by_reflecting(seed, dimension):
    points = np.random.default_rng(seed).normal(size=(9, dimension))
    assert np.linalg.det(Similarity.fit(points, points[:, ::-1]).rotation) > 0.999


@given(seeds, dimensions)
def test_copies_of_one_shape_are_aligned_exactly(seed, dimension):
    rng = np.random.default_rng(seed)
    shape = rng.normal(size=(8, dimension))
    aligned = align_shapes(np.array([random_pose(rng, dimension)(shape) for _ in range(6)]))
    assert np.ptp(aligned, axis=0).max() < 1e-8
    assert abs(np.square(aligned[0]).sum(1).mean() - 1) < 1e-8


@given(seeds, dimensions)
def test_unseen_points_of_a_new_shape_are_filled_in(seed, dimension):
    *shapes, new = family(np.random.default_rng(seed), dimension, 30)
    model = PointModel.train(np.array(shapes))
    seen = np.arange(20) < 13
    fit = model.project(np.where(seen[:, None], new, np.nan), seen.astype(float))
    assert len(model.modes) == 2
    assert np.abs(fit.points - new).max() < 0.02 * fit.pose.scale


def test_scores_are_limited_to_three_standard_deviations():
    model = PointModel.train(family(np.random.default_rng(0), 2, 30))
    np.testing.assert_allclose(model.project(model.shape(np.array([8.0, -1.0]))).scores, [3, -1], atol=0.05)


def test_the_search_reaches_a_shape_although_each_step_is_noisy():
    rng = np.random.default_rng(1)
    *shapes, target = family(rng, 3, 30)
    model = PointModel.train(np.array(shapes))
    pose = model.project(target).pose

    def step(points):
        return points + 0.6 * (target - points) + rng.normal(0, 0.03 * pose.scale, points.shape), None

    found = active_shape_search(model, pose(model.mean + 0.5), [step] * 8, noise=0.01)
    assert np.sqrt(np.square(found - target).mean()) < 0.02 * pose.scale
