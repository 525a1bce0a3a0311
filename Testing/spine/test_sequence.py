"""Decoding, on detections made up from the shape model."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anatomykit import spine
from anatomykit.spine.curve import Curve
from anatomykit.spine.levels import KINDS, NAMES, USUAL, kind_of, level_named
from anatomykit.spine.sequence import Detection, namings
from anatomykit.spine.trust import judge


@pytest.fixture(scope="module")
def shape():
    return spine.load_model().shape


def levels(first, last, *extra, without=()):
    span = NAMES[NAMES.index(first) : NAMES.index(last) + 1]
    return [name for name in span if (name in USUAL or name in extra) and name not in without]


def seen(names, shape):
    """Detections that know their region, but nothing of their level."""
    along = np.cumsum([0, *map(shape.gap_below, names[:-1])])
    return [
        Detection(
            at,
            np.array([0, 0, -at]),
            0.8,
            np.where(np.arange(len(KINDS)) == kind_of(name), 0.95, 0.01),
            np.full(len(USUAL), 1 / len(USUAL)),
            (1.5 * (name[0] == "T"),) * 2,
        )
        for name, at in zip(names, along)
    ]


def decoded(detections, shape):
    plausible = namings(detections, shape)
    return list(plausible[0].names), judge(plausible, detections)


@pytest.mark.parametrize(
    ("first", "last", "anchor"),
    [
        ("C1", "C5", "C2"),
        ("C6", "T3", "first rib"),
        ("T10", "L2", "last rib"),
        ("L2", "S1", "sacrum"),
        ("C1", "S1", "C2"),
    ],
)
def test_any_one_anchor_gives_the_count(first, last, anchor, shape):
    names, trust = decoded(seen(levels(first, last), shape), shape)
    assert names == levels(first, last) and trust.anchors[0] == anchor
    assert min(trust.confidences.values()) > 0.5


def test_with_no_anchor_confidence_is_low_and_there_is_a_runner_up(shape):
    names, trust = decoded(seen(levels("T4", "T9"), shape), shape)
    assert trust.anchors == [] and max(trust.confidences.values()) <= 0.4
    assert list(trust.runner_up.names) != names and "guess" in trust.warnings[0]


@pytest.mark.parametrize(
    ("truth", "told"),
    [
        (levels("C6", "S1", "L6"), "six lumbar"),
        (levels("C6", "S1", "T13"), "thirteen pairs"),
        (levels("C6", "S1", without=["T12"]), "eleven pairs"),
        (levels("C6", "S1", without=["L5"]), "four lumbar"),
    ],
)
def test_variants_are_named_as_such_but_never_with_confidence(truth, told, shape):
    names, trust = decoded(seen(truth, shape), shape)
    assert names == truth and told in trust.warnings[0]
    assert max(trust.confidences.values()) <= 0.5 and trust.runner_up


def test_a_transitional_vertebra_lowers_the_confidence(shape):
    detections = seen(levels("T11", "S1"), shape)
    detections[-2] = replace(detections[-2], kind=np.array([0, 0, 0, 0, 0.55, 0.45]))
    _, trust = decoded(detections, shape)
    assert max(trust.confidences.values()) <= 0.5 and "transitional" in trust.warnings[0]


@pytest.mark.parametrize(
    ("truth", "change"),
    [
        (levels("C7", "T6"), {}),
        (levels("C2", "C6"), {}),
        (levels("C6", "T5"), {"ribs_ml": (1.5, 1.5)}),
        (levels("C6", "T5"), {"kind": np.array([0, 0, 0.8, 0.2, 0, 0])}),
    ],
    ids=["C7 at the end", "C2 at the end", "ribs at C7", "C7 unclear"],
)
def test_a_lone_anchor_that_is_unclear_gives_low_confidence(truth, change, shape):
    detections = seen(truth, shape)
    detections[1] = replace(detections[1], **change)
    names, trust = decoded(detections, shape)
    assert names == truth and max(trust.confidences.values()) <= 0.5 and "alone" in trust.warnings[0]


def test_a_scan_that_begins_at_the_last_rib_does_not_begin_with_t13(shape):
    detections = seen(levels("T12", "L4"), shape)
    for stretch in np.linspace(0.9, 1.15, 6):
        stretched = [replace(each, point=each.point * [1, 1, stretch]) for each in detections]
        assert namings(stretched, shape)[0].names[0] == "T12"


def test_a_false_detection_is_dropped_and_a_missed_one_filled_in(shape):
    truth = levels("T6", "S1")
    detections = seen(truth, shape)
    missed = detections.pop(truth.index("L2"))
    false = replace(detections[2], along=detections[2].along + 11, point=detections[2].point - [0, 0, 11], strength=0.5)
    detections.insert(3, false)
    best = namings(detections, shape)[0]
    assert list(best.names) == truth and 3 not in best.found.values() and "L2" not in best.found
    filled = shape.fill(best.names, {name: detections[number].point for name, number in best.found.items()})
    assert np.linalg.norm(filled["L2"] - missed.point) < 4


@pytest.mark.parametrize("pin", ["T3", "T6", "T9"])
def test_one_pin_names_the_rest(pin, shape):
    detections = seen(levels("T4", "T8"), shape)
    detections[2] = replace(detections[2], certain=True, name=pin)
    names, trust = decoded(detections, shape)
    assert names == list(USUAL[USUAL.index(pin) - 2 :][:5])
    assert trust.anchors == ["pin"] and min(trust.confidences.values()) > 0.9


def test_a_scan_that_was_read_turned_needs_two_pins_to_be_sure_of_its_direction(shape):
    detections = seen(levels("T4", "T8"), shape)
    for number, name, sure in ((2, "T6", False), (3, "T7", True)):
        detections[number] = replace(detections[number], certain=True, name=name)
        assert (judge(namings(detections, shape), detections, turned=True).confidences["T4"] > 0.8) == sure


def test_the_shape_model_prefers_its_own_levels(shape):
    centres = shape.model.mean * shape.gaps.sum() / np.linalg.norm(np.diff(shape.model.mean, axis=0), axis=1).sum()
    assert shape.misfit(dict(zip(USUAL[15:], centres[15:]))) < shape.misfit(dict(zip(USUAL[7:], centres[15:]))) / 3


@pytest.mark.parametrize(
    ("text", "name"),
    [("t12", "T12"), ("Th 3", "T3"), ("vertebrae_L5", "L5"), ("Sacrum", "S1"), ("L7", None), ("", None)],
)
def test_names_are_read_as_people_write_them(text, name):
    assert level_named(text) == name


@given(st.floats(0, 25), st.floats(0, 25), st.floats(0, 300), st.floats(-30, 50), st.floats(-50, 50))
def test_straightening_can_be_undone(scoliosis, kyphosis, along, back, left):
    heights = np.arange(0, -300, -25)
    curve = Curve.through(np.c_[scoliosis * np.sin(heights / 70), kyphosis * np.cos(heights / 80), heights])
    place = np.array([along, back, left])
    np.testing.assert_allclose(curve.to_places(curve.to_world(place)), place, atol=0.5)
