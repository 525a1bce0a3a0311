"""Whole chains of landmarks from partly seen ones, so that a point model can be trained on them."""

import numpy as np

ROUNDS = 30
PRIOR_SHAPES = 3.0


def complete_chains(chains: np.ndarray, copies: int = 5, seed: int = 0) -> np.ndarray:
    """`copies` whole versions of each chain (count, n, d), whose unseen points are NaN. Each starts at the origin.

    The links between neighbours get a Gaussian by expectation maximisation (Dempster, Laird and Rubin 1977), and
    unseen links are drawn from it given the seen ones. Every link must be seen at least once.
    """
    links = np.diff(chains, axis=1).reshape(len(chains), -1)
    if np.isnan(links).all(0).any():
        raise ValueError("a pair of neighbours is in none of the chains")
    mean = np.nanmean(links, 0)
    prior = np.eye(len(mean)) * (np.nanmean(np.square(links - mean)) / 2 + 1e-9)
    covariance = prior
    for _ in range(ROUNDS):
        expected, spreads = zip(*(_given_seen(row, mean, covariance) for row in links))
        mean = np.mean(expected, 0)
        centred = np.array(expected) - mean
        covariance = (centred.T @ centred + sum(spreads) + PRIOR_SHAPES * prior) / (len(links) + PRIOR_SHAPES)
    random = np.random.default_rng(seed)
    drawn = [
        random.multivariate_normal(*_given_seen(row, mean, covariance), copies, method="eigh", check_valid="ignore")
        for row in links
    ]
    steps = np.reshape(drawn, (-1, chains.shape[1] - 1, chains.shape[2]))
    return np.pad(steps.cumsum(1), [(0, 0), (1, 0), (0, 0)])


def _given_seen(row: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    seen = ~np.isnan(row)
    gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
    return mean + gain @ (row - mean)[seen], covariance - gain @ covariance[seen]
