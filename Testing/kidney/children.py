"""Simulated children for the tests, in shapes that the shipped model has not seen."""

import functools

import numpy as np

from anatomykit.kidney.demo import CAMERA
from anatomykit.kidney.simulation import bean_shapes, simulate


@functools.cache
def child(condition, seed=0):
    return simulate(bean_shapes(6, seed=5), condition, np.random.default_rng([seed, len(condition)]), CAMERA)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def displayed(counts):
    return np.round(counts * (255 / counts.max())).astype(np.uint8)
