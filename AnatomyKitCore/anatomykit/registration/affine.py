"""Affine fits under the truncated loss sum_j min(|T(x_j) - y_j|^2, eps^2) (Svärm et al. 2015). None reflects."""

import numpy as np

from anatomykit.image.grid import apply_affine

TRIALS = 1500
MAX_SCALE = 1.7
MAX_MATCHES = 1000


def fit_affine(source: np.ndarray, target: np.ndarray, weights: np.ndarray, stiffness: float = 0.02) -> np.ndarray:
    """Weighted least squares, held to a similarity along directions in which the points hardly spread."""
    weights = weights / weights.sum()
    similarity = _similarities(source[None], target[None], weights)[0]
    x, y = source - weights @ source, target - weights @ target
    spread = (x.T * weights) @ x
    pull = stiffness * np.trace(spread) + 1e-9
    matrix = np.eye(4)
    matrix[:3, :3] = ((y.T * weights) @ x + pull * similarity[:3, :3]) @ np.linalg.inv(spread + pull * np.eye(3))
    matrix[:3, 3] = weights @ target - matrix[:3, :3] @ (weights @ source)
    return matrix if is_plausible(matrix) else similarity


def is_plausible(matrix: np.ndarray) -> bool:
    """No reflection, and no stretch beyond what separates two people."""
    stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    return bool(np.linalg.det(matrix[:3, :3]) > 0 and stretches[0] < MAX_SCALE and stretches[-1] > 1 / MAX_SCALE)


def robust_affine(source: np.ndarray, target: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The affine from `source` (n, 3) to `target` and its inliers, or None if the matches agree on nothing.

    Outlier removal, RANSAC and reweighted least squares, in turn. Give the likeliest matches first.
    """
    matrix = _ransac(source[:MAX_MATCHES], target[:MAX_MATCHES], tolerance) if len(source) >= 4 else None
    if matrix is None:
        return None
    for _ in range(10):
        errors = np.square(apply_affine(matrix, source) - target).sum(1) / tolerance**2
        if (errors < 1).sum() < 4:
            return None
        matrix = fit_affine(source, target, np.clip(1 - errors / 2, 0, None) ** 2)
    return (matrix, errors < 1) if is_plausible(matrix) else None


def _ransac(source: np.ndarray, target: np.ndarray, tolerance: float) -> np.ndarray | None:
    # Two right matches span about the same distance in both scans; a match that few others agree with is dropped.
    before, after = _distances(source), _distances(target)
    agree = (np.abs(before - after) < tolerance + 0.25 * after) & (np.minimum(before, after) > tolerance)
    support = agree.sum(1)
    kept = np.flatnonzero(support >= max(3, np.quantile(support, 0.2)))
    if len(kept) < 4:
        return None
    random = np.random.default_rng(0)
    triples = kept[(random.random((20 * TRIALS, 3)) ** 2 * len(kept)).astype(int)]
    triples = triples[agree[triples, np.roll(triples, 1, axis=1)].all(1)][:TRIALS]
    matrices = _similarities(source[triples], target[triples], np.full(3, 1 / 3))
    matrices = matrices[np.abs(np.log(np.linalg.det(matrices).clip(1e-9))) < 3 * np.log(MAX_SCALE)]
    if not len(matrices):
        return None
    moved = (matrices[:, :3].reshape(-1, 4) @ np.vstack([source.T, np.ones(len(source))])).reshape(len(matrices), 3, -1)
    loss = np.minimum(np.square(moved - target.T).sum(1), tolerance**2).sum(1)
    return matrices[loss.argmin()]


def _distances(points: np.ndarray) -> np.ndarray:
    squares = np.square(points).sum(1)
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0))


def _similarities(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The best rotation, scale and shift for each of several point sets (sets, n, 3) (Umeyama 1991)."""
    source_mean, target_mean = weights @ source, weights @ target
    x, y = source - source_mean[:, None], target - target_mean[:, None]
    left, values, right = np.linalg.svd((y.transpose(0, 2, 1) * weights) @ x)
    handedness = np.sign(np.linalg.det(left @ right))
    left[:, :, 2] *= handedness[:, None]
    values[:, 2] *= handedness
    scale = values.sum(1) / (np.square(x).sum(2) @ weights + 1e-12)
    matrices = np.tile(np.eye(4), (len(source), 1, 1))
    matrices[:, :3, :3] = scale[:, None, None] * left @ right
    matrices[:, :3, 3] = target_mean - np.einsum("sij,sj->si", matrices[:, :3, :3], source_mean)
    return matrices


def rotation(axis: int, degrees: float) -> np.ndarray:
    """About the L, P or S axis through the origin."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    plane = [(axis + 1) % 3, (axis + 2) % 3]
    matrix = np.eye(4)
    matrix[np.ix_(plane, plane)] = [[cosine, -sine], [sine, cosine]]
    return matrix
