import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from kidney.children import dice

from anatomykit.image.polygons import filled
from anatomykit.kidney import contour

ellipses = st.tuples(st.floats(14, 30), st.floats(0.4, 0.7), st.floats(-0.6, 0.6))


def ellipse(half_length, slimness, tilt):
    turn = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    rotation = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    return half_length * np.column_stack([np.cos(turn), slimness * np.sin(turn)]) @ rotation + [40.3, 35.6]


@given(ellipses, st.sampled_from(["left", "right"]))
def test_a_ring_survives_being_filled_and_traced(parameters, side):
    polygon = ellipse(*parameters)
    mask = filled(polygon, (80, 80))
    ring = contour.ring_of(mask, side)
    assert mask.sum() == pytest.approx(np.pi * parameters[0] ** 2 * parameters[1], rel=0.04)
    assert dice(filled(ring, mask.shape), mask) > 0.98
    assert contour.length(ring) == pytest.approx(2 * parameters[0], abs=1.5)


@given(ellipses, st.integers(0, 199), st.sampled_from([1, -1]))
def test_landmarks_do_not_depend_on_where_or_which_way_a_polygon_runs(parameters, start, direction):
    polygon = ellipse(*parameters)
    ring = contour.landmarks(polygon, "left")
    np.testing.assert_allclose(contour.landmarks(np.roll(polygon, start, 0)[::direction], "left"), ring, atol=0.5)
    np.testing.assert_allclose(contour.landmarks(polygon * [1, -1], "right") * [1, -1], ring)
    assert ring[0, 0] < 40 < ring[24, 0] and ring[12, 1] < 35 < ring[36, 1]
    assert ((ring - ring.mean(0)) * contour.normals(ring)).sum(1).min() > 0


@given(arrays(bool, (7, 7)))
def test_the_borders_of_any_mask_enclose_its_pixels(mask):
    large = np.kron(mask, np.ones((12, 12), bool))
    area = abs(sum(map(contour.signed_area, contour.borders(large))))
    assert area == pytest.approx(large.sum(), rel=0.05)


def test_a_kidney_drawn_in_two_pieces_is_bridged():
    whole = filled(ellipse(25, 0.5, 0), (80, 80))
    cut = whole & (np.abs(np.arange(80) - 38) > 2)[:, None]
    assert dice(filled(contour.ring_of(cut, "left"), whole.shape), whole) > 0.96
