import numpy as np
import pytest

from anatomykit import InputError
from anatomykit.image import Grid, Segmentation, Structure
from anatomykit.image.matching import has_default_name, match_structures

TISSUE = "List~SCT^85756007^Tissue~SCT^85756007^Tissue~^^~Regions~^^~^^"
KIDNEY = "List~SCT^123037004^Anatomical Structure~SCT^64033007^Kidney~{}~Regions~^^~^^"
LEFT, RIGHT = KIDNEY.format("SCT^7771000^Left"), KIDNEY.format("SCT^24028007^Right")


def structures(*entries):
    return tuple(Structure(label, name, (1, 0, 0), *rest) for label, name, *rest in entries)


def matched(known, new):
    layer = np.array([[[s.label for s in structures(*new)]]], np.uint8)
    return match_structures(structures(*known), Segmentation((layer,), Grid.upright(layer.shape), structures(*new)))


@pytest.mark.parametrize(
    ("known", "new", "expected"),
    [
        ([(1, "Liver"), (2, "left kidney")], [(1, "Left_Kidney"), (5, "liver ")], {1: 2, 5: 1}),
        ([(1, "a", LEFT), (2, "b", RIGHT)], [(1, "Niere re", RIGHT), (2, "Niere li", LEFT)], {1: 2, 2: 1}),
        ([(1, "Kidney", LEFT), (2, "Kidney", RIGHT)], [(1, "Kidney", RIGHT), (2, "Kidney", LEFT)], {1: 2, 2: 1}),
        ([(1, "liver", TISSUE)], [(1, "spleen", TISSUE)], {1: 2}),
        ([(1, "liver"), (2, "spleen")], [(2, "Label 2"), (9, "Label 9")], {2: 2, 9: 9}),
        ([(1, "liver")], [(1, "spleen"), (2, "aorta")], {1: 3, 2: 2}),
    ],
    ids=["names", "terminology", "sides", "default terminology", "values", "new structures"],
)
def test_structures_are_matched(known, new, expected):
    assert matched(known, new)[1] == expected


def test_a_name_replaces_a_number():
    assert [s.name for s in matched([(4, "Label 4")], [(4, "spleen")])[0]] == ["spleen"]


def test_two_candidates_for_one_name_are_refused():
    with pytest.raises(InputError, match="several structures are named"):
        matched([(1, "liver")], [(2, "liver"), (3, "Liver")])


def test_only_the_editors_own_names_are_default():
    found = structures((1, "Segment_12", TISSUE), (2, "Segment_1", LEFT), (3, "liver", TISSUE))
    assert [has_default_name(s) for s in found] == [True, False, False]
