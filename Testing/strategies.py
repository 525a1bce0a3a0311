"""Hypothesis strategies for grids and images."""

import numpy as np
from hypothesis import strategies as st

from anatomykit.image import Grid, Image
from anatomykit.image.grid import scale_and_shift
from anatomykit.registration.affine import rotation


def triples(low, high):
    return st.tuples(*[st.floats(low, high).map(lambda value: round(value, 3))] * 3)


@st.composite
def grids(draw):
    """Oblique, sheared as by a gantry tilt, of either handedness, up to a metre from the origin."""
    shape = draw(st.tuples(*[st.integers(2, 7)] * 3))
    matrix = np.eye(4)
    matrix[1, 2] = draw(st.sampled_from([0, 0.001, 0.25]))
    for axis, angle in enumerate(draw(triples(-12, 12))):
        matrix = rotation(axis, angle) @ matrix
    grid = Grid.upright(shape, draw(triples(0.4, 8))).moved(scale_and_shift(shift=draw(triples(-1000, 1000))) @ matrix)
    return draw(reorientations())(Image(np.zeros(shape), grid)).grid


@st.composite
def images(draw, dtypes=(np.uint8,)):
    grid = draw(grids())
    values = np.random.default_rng(draw(st.integers(0, 99))).uniform(1, 100, grid.shape)
    return Image(values.astype(draw(st.sampled_from(dtypes))), grid)


def reoriented(image, order, steps):
    array = image.array.transpose(order)
    turned = Image(array, Grid(array.shape, image.grid.affine[:, [*order, 3]]))
    return turned.crop(tuple(slice(None, None, step) for step in steps))


@st.composite
def reorientations(draw):
    order, steps = draw(st.permutations(range(3))), draw(st.tuples(*[st.sampled_from([1, -1])] * 3))
    return lambda image: reoriented(image, order, steps)
