import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from anatomykit import InputError, spine
from anatomykit.cli import main
from anatomykit.image import read_segmentation, write_image
from anatomykit.spine.labelling import carry_edits
from anatomykit.spine.model import SHIPPED
from anatomykit.spine.phantom import make_phantom
from anatomykit.spine.scoring import score


def between(trunk, top, bottom):
    """The slices from just above one vertebra to just below another."""
    first, last = (round(trunk.image.grid.to_index(trunk.centres[name])[0]) for name in (bottom, top))
    return trunk.image.crop((slice(first - 7, last + 8), slice(None), slice(None)))


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def test_the_phantom_is_named_located_and_outlined(trunk, named):
    scores = score(named, trunk.centres, trunk.segmentation.flattened()).summary()
    assert list(named.centres) == list(trunk.centres) and scores["identified"] == 11
    assert scores["mean_distance_mm"] < 3 and scores["mean_dice"] > 0.82
    assert named.summary["anchors"] == ["sacrum", "last rib"] and not named.summary["needs_review"]
    assert named.segmentation.grid is trunk.image.grid
    assert [row["rib_joints"] for row in named.summary["vertebrae"]][3:8] == [2, 2, 2, 0, 0]


def test_a_result_that_is_one_level_off_scores_nothing(trunk, named):
    scores = score(named.renamed("T9", "T10").renamed("L3", "L4"), trunk.centres, trunk.segmentation.flattened())
    assert scores.summary()["identified"] == 0 and scores.summary()["mean_dice"] < 0.05


def test_without_an_anchor_every_output_shows_the_doubt_and_a_rename_removes_it(trunk, tmp_path):
    write_image(between(trunk, "T7", "T10"), tmp_path / "ct ä.nii.gz")
    done = run("spine", "identify", tmp_path / "ct ä.nii.gz", "-o", tmp_path / "a")
    summary = json.loads((tmp_path / "a/result.json").read_text())
    assert done.exit_code == 0 and summary["anchor"] is None and summary["needs_review"]
    assert all(row["confidence"] <= 0.4 and row["runner_up"] != row["name"] for row in summary["vertebrae"])
    for text in (done.output, (tmp_path / "a/report.html").read_text()):
        assert "the levels are a guess" in text and "runner-up naming" in text

    done = run("spine", "identify", tmp_path / "ct ä.nii.gz", "-o", tmp_path / "a", "--pin", "t5", *trunk.centres["T8"])
    summary = json.loads((tmp_path / "a/result.json").read_text())
    assert [row["name"] for row in summary["vertebrae"]] == ["T4", "T5", "T6", "T7"] and not summary["needs_review"]
    assert read_segmentation(tmp_path / "a/labels.nii.gz").volume_ml(12) == pytest.approx(
        summary["vertebrae"][1]["volume_ml"], abs=0.1
    )


def test_a_removed_point_is_not_filled_in_again_and_an_added_one_is_used_as_given(trunk, named):
    centre = tuple(trunk.centres["T9"])
    fewer = spine.solve(named.evidence, spine.Hints(removed=[centre]))
    assert len(fewer.vertebrae) == len(named.vertebrae) - 1
    assert min(np.linalg.norm(each - centre) for each in fewer.centres.values()) > 15
    again = spine.solve(named.evidence, spine.Hints(added=[centre]))
    np.testing.assert_allclose(again.centres["T9"], centre, atol=0.1)
    assert list(again.centres) == list(named.centres) and again.summary["vertebrae"][2]["origin"] == "added"


def test_edits_follow_their_vertebra_to_its_new_name(named):
    before, after = named.segmentation, named.renamed("L3", "L4").segmentation
    painted = before.layers[0].copy()
    painted[0, 0, 0], erased = 22, tuple(np.argwhere(painted == 21)[0])
    painted[erased] = 0
    labels = carry_edits(before, replace(before, layers=(painted,)), after).layers[0]
    assert (labels[0, 0, 0], labels[erased], np.count_nonzero(labels != after.layers[0])) == (23, 0, 2)


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ([("L9", "L1")], "no vertebra's name"),
        ([("L1", "L1"), ("L2", "L1")], "pinned as both"),
        ([("L1", "L1"), ("L5", "L2")], "no sequence of levels fits L1 and L5"),
        ([("L1", (120, -100, -100))], "not on its spine"),
        ([("L1", (0, np.nan, 0))], "no point"),
    ],
)
def test_pins_that_cannot_hold_are_refused(pins, message, trunk, named):
    with pytest.raises(InputError, match=message):
        spine.solve(named.evidence, spine.Hints([(name, trunk.centres.get(at, at)) for name, at in pins]))


def test_the_demo_scores_itself(tmp_path):
    done = run("demo", "spine", "-o", tmp_path)
    assert "11 of 11 identified" in done.output and (tmp_path / "truth.seg.nrrd").exists()


def test_the_shipped_model_is_small_and_carries_its_card():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 10e6
    card = spine.load_model().card
    assert "VerSe" in card["data"] and card["held_out"]["vertebrae"] > 0


def test_a_real_patient_who_was_held_out(real_data):
    result = spine.identify(real_data / "spine/verse/verse007_image.nii.gz")
    truth = read_segmentation(real_data / "spine/verse/verse007_labels.nii.gz")
    for label in range(16, 23):
        found, true = result.segmentation.mask(label), truth.mask(label)
        assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.75


def test_a_spine_that_bends_far_to_the_side_is_followed():
    bent = make_phantom(spacing=2.5, scoliosis_mm=35)
    assert score(spine.identify(bent.image), bent.centres).summary()["identified"] == 11
