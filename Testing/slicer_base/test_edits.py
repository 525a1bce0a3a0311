"""Edits must hold whatever the solver does, so these solvers are as contrary as can be."""

import numpy as np
import pytest

from anatomykit import InputError
from anatomykit.image import Grid, Image, Segmentation, Structure
from anatomykit_slicer.worker.drawing import Drawing, DrawnSegment
from anatomykit_slicer.worker.edits import History, refined

GRID = Grid.upright((1, 1, 6))
OWN = 9


def labels(text):
    return Segmentation.from_labels(Image(np.array([[list(map(int, text))]], np.uint8), GRID))


def text_of(segmentation):
    return "".join(map(str, segmentation.flattened().array.ravel()))


def first(text):
    shown = labels(text)
    return History(shown, shown)


def refine(history, *layers, solved, segments=(1, 2)):
    """Gives the new history, and which voxels the solver was told are edits."""
    told = []

    def solve(before, after):
        told.extend(np.flatnonzero(before.flattened().array != after.flattened().array).tolist())
        return labels(solved)

    places = {label: n for n, layer in enumerate(layers) for label in segments if str(label) in layer}
    drawn = [DrawnSegment(str(n), Structure.numbered(n), places.get(n), n, n != OWN) for n in segments]
    drawing = Drawing(tuple(labels(layer).flattened() for layer in layers), tuple(drawn), "result")
    return refined(drawing, GRID, history.to_text(), solve), told


def test_only_the_users_changes_count_as_edits_in_every_round():
    history, told = refine(first("110022"), "111022", solved="020202")
    assert (text_of(history.shown), told) == ("021202", [2])
    history, told = refine(history, "021200", solved="222222")
    assert (text_of(history.shown), told) == ("221220", [2, 5])


def test_an_edit_that_restores_the_first_label_is_held_too():
    history, _ = refine(first("110022"), "111022", solved="111122")
    history, told = refine(history, "110122", solved="111111")
    assert (text_of(history.shown), told) == ("110111", [2])


def test_an_overlap_that_the_user_painted_stays():
    history, _ = refine(first("110022"), "110000", "020022", solved="110022")
    assert history.shown.mask(1).ravel()[1] and history.shown.mask(2).ravel()[1]


def test_nothing_grows_into_the_users_own_segment_and_a_deleted_one_stays_away():
    history, _ = refine(first("110022"), "100900", solved="111122", segments=(1, OWN))
    assert text_of(history.shown) == "101000"


def test_without_edits_there_is_nothing_to_refine():
    with pytest.raises(InputError, match="result: it has no edits"):
        refine(first("110022"), "110022", solved="000000")


def test_a_history_as_version_1_wrote_it_still_opens():
    history = History.from_text(VERSION_1, GRID, labels("120000").structures, "result")
    assert (text_of(history.shown), text_of(history.unedited)) == ("111022", "110022")


@pytest.mark.parametrize(
    ("text", "grid", "message"), [("AAAA", GRID, "damaged"), (None, Grid.upright((1, 2, 3)), "cropped or resampled")]
)
def test_a_history_that_does_not_fit_is_refused(text, grid, message):
    with pytest.raises(InputError, match=message):
        History.from_text(text or VERSION_1, grid, (), "result")


VERSION_1 = (
    "UEsDBC0AAAAIAAAAIQAqK33v//////////8JABQAc2hhcGUubnB5AQAQAJgAAAAAAAAATAAAAAAAAACb7BfqGxDJyFDGUK2eklqcXKRupaBuk2mh"
    "rqOgnpZfVFKUmBefX5SSChJ3S8wpTgWKF2ckFqQC+RrGOpo6CrUKFAAuRgYIgNFsUBoAUEsDBC0AAAAIAAAAIQA+sb/0//////////8QABQAc2hv"
    "d25fdmFsdWVzLm5weQEAEACDAAAAAAAAAEcAAAAAAAAAm+wX6hsQychQxlCtnpJanFykbqWgXlNqqK6joJ6WX1RSlJgXn1+UkgoSd0vMKU4Fihdn"
    "JBakAvkaxjqaOgq1ChQALkYGJgBQSwMELQAAAAgAAAAhAO3ltM7//////////xEAFABzaG93bl9sZW5ndGhzLm5weQEAEACMAAAAAAAAAE0AAAAA"
    "AAAAm+wX6hsQychQxlCtnpJanFykbqWgblNqoq6joJ6WX1RSlJgXn1+UkgoSd0vMKU4FihdnJBakAvkaxjqaOgq1ChQALmYGBgZGIGYCYgBQSwME"
    "LQAAAAgAAAAhAD6xv/T//////////xMAFAB1bmVkaXRlZF92YWx1ZXMubnB5AQAQAIMAAAAAAAAARwAAAAAAAACb7BfqGxDJyFDGUK2eklqcXKRu"
    "paBeU2qorqOgnpZfVFKUmBefX5SSChJ3S8wpTgWKF2ckFqQC+RrGOpo6CrUKFAAuRgYmAFBLAwQtAAAACAAAACEAYa6e2///////////FAAUAHVu"
    "ZWRpdGVkX2xlbmd0aHMubnB5AQAQAIwAAAAAAAAASgAAAAAAAACb7BfqGxDJyFDGUK2eklqcXKRupaBuU2qirqOgnpZfVFKUmBefX5SSChJ3S8wp"
    "TgWKF2ckFqQC+RrGOpo6CrUKFAAuJgYGBhgGAFBLAQItAy0AAAAIAAAAIQAqK33vTAAAAJgAAAAJAAAAAAAAAAAAAACAAQAAAABzaGFwZS5ucHlQ"
    "SwECLQMtAAAACAAAACEAPrG/9EcAAACDAAAAEAAAAAAAAAAAAAAAgAGHAAAAc2hvd25fdmFsdWVzLm5weVBLAQItAy0AAAAIAAAAIQDt5bTOTQAA"
    "AIwAAAARAAAAAAAAAAAAAACAARABAABzaG93bl9sZW5ndGhzLm5weVBLAQItAy0AAAAIAAAAIQA+sb/0RwAAAIMAAAATAAAAAAAAAAAAAACAAaAB"
    "AAB1bmVkaXRlZF92YWx1ZXMubnB5UEsBAi0DLQAAAAgAAAAhAGGunttKAAAAjAAAABQAAAAAAAAAAAAAAIABLAIAAHVuZWRpdGVkX2xlbmd0aHMu"
    "bnB5UEsFBgAAAAAFAAUANwEAALwCAAAAAA=="
)
