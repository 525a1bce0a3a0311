import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from anatomykit import InputError, echo
from anatomykit.cli import main
from anatomykit.echo.anchors import first_frame_pins
from anatomykit.echo.phantom import Heart, simulate
from anatomykit.image import Image, read_image, write_image
from anatomykit.image.cine import Cine

EF = "ejection_fraction_percent"


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def stills(heart, change=lambda frames: frames, pixel=None):
    return Cine.of_frames(change(heart.cine.frames[[0, 6]]), pixel or heart.cine.pixel)


@pytest.mark.parametrize(("method", "least"), [("network", 0.94), ("no-snake", 0.94), ("statistics", 0.9)])
def test_each_method_outlines_the_cavity_and_finds_both_beats(heart, evidence, method, least):
    result = echo.solve_lv(evidence, None, method)
    assert dice(result.segmentation.mask(1), heart.cavity) > least
    assert [beat["end_systole_frame"] for beat in result.summary["beats"]] == pytest.approx([6, 22], abs=1)
    assert result.summary[EF] == pytest.approx(heart.ejection_fraction, abs=4 if least > 0.9 else 8)


def test_given_anchors_are_tracked_without_drift(heart, evidence):
    pins = first_frame_pins(dict(zip(["Septal", "lateral"], heart.hinges[0])), echo.LVResult.ANCHORS, evidence)
    summary = echo.solve_lv(evidence, echo.Constraints(pins)).summary
    errors = np.linalg.norm([list(each["anchors"].values()) for each in summary["frames"]] - heart.hinges, axis=2)
    assert errors.mean() < 1.5 and errors[32].max() < 0.7
    assert summary["end_diastolic_volume_ml"] == pytest.approx(heart.volumes_ml[0], rel=0.1)


def test_a_markups_file_gives_the_same_anchors(heart, evidence, tmp_path):
    points = [{"position": [-x, -y, 0]} for x, y in heart.hinges[0].tolist()]
    (path := tmp_path / "a.mrk.json").write_text(
        json.dumps({"markups": [{"coordinateSystem": "RAS", "controlPoints": points}]})
    )
    assert first_frame_pins(path, echo.LVResult.ANCHORS, evidence)[0] == pytest.approx(heart.hinges[0] / 0.7)


@pytest.mark.parametrize(
    ("anchors", "message"),
    [({"septal": [2, 2], "lateral": [110, 108]}, "outside the sector"), ({"septal": [70, 108]}, "lateral is missing")],
)
def test_bad_anchors_are_refused(evidence, anchors, message):
    with pytest.raises(InputError, match=message):
        echo.solve_lv(evidence, echo.Constraints(first_frame_pins(anchors, echo.LVResult.ANCHORS, evidence)))


def test_a_corrected_frame_changes_its_own_volume_only(evidence):
    before = echo.solve_lv(evidence)
    same = echo.solve_lv(evidence, echo.Constraints(corrections={6: before.mask(6)})).summary
    assert same[EF] == pytest.approx(before.summary[EF], abs=0.5)
    after = echo.solve_lv(evidence, echo.Constraints(corrections={6: before.mask(0)})).summary["frames"]
    assert after[6]["volume_ml"] == pytest.approx(after[0]["volume_ml"], rel=0.03)
    assert after[5]["volume_ml"] == before.summary["frames"][5]["volume_ml"]


def test_a_flipped_view_gives_the_same_result_on_its_own_grid(heart):
    plain, flipped = echo.segment_lv(stills(heart)), echo.segment_lv(stills(heart, lambda each: each[:, ::-1, ::-1]))
    assert flipped.summary[EF] == pytest.approx(plain.summary[EF], abs=0.3)
    assert dice(flipped.mask(0)[::-1, ::-1], plain.mask(0)) > 0.995 and flipped.summary["apex_down"]


def test_without_calibration_there_are_ratios_only(heart):
    summary = echo.segment_lv(stills(heart, pixel=(1, 1))).summary
    assert summary[EF] == pytest.approx(heart.ejection_fraction, abs=4) and "pixel size" in summary["warnings"][0]
    assert {summary["end_diastolic_volume_ml"], summary["frames"][0]["volume_ml"]} == {None}


def test_a_hidden_apex_gives_a_diameter_but_no_volumes(heart, assisted):
    for summary in (
        echo.solve_lv(assisted[6][1]).summary,
        echo.segment_lv(stills(heart, lambda each: each[:, 50:])).summary,
    ):
        assert summary["apex_hidden"] and summary[EF] is None and summary["frames"][0]["volume_ml"] is None
        assert summary["frames"][0]["diameter_mm"] > 35


def test_two_views_combine_but_not_two_of_a_kind(heart, evidence):
    narrow = simulate(Heart(radius=18, four_chamber=False), frames=7, frames_per_beat=16, pixel=0.6)
    first = echo.solve_lv(evidence)
    second = echo.solve_lv(replace(echo.analyse(stills(narrow)), four_chamber=0.0))
    both = echo.biplane(first, second).summary
    expected = np.sqrt(heart.volumes_ml[0] * narrow.volumes_ml[0])
    assert both["volume_method"] == "biplane" and both["end_diastolic_volume_ml"] == pytest.approx(expected, rel=0.1)
    with pytest.raises(InputError, match="both cines show"):
        echo.biplane(second, second)


@pytest.mark.parametrize("change", [np.zeros_like, lambda each: np.random.default_rng(0).permuted(each, axis=2)])
def test_what_shows_no_heart_is_refused(heart, change):
    with pytest.raises(InputError, match="apical"):
        echo.analyse(stills(heart, change))


@pytest.mark.parametrize("name", ["acuson_stress_07", "hp_pediatric_01", "mono_j2k_8frames"])
def test_real_views_that_are_not_apical_are_refused(real_data, name):
    with pytest.raises(InputError, match="apical"):
        echo.analyse(real_data / "echo_dicom" / f"{name}.dcm")


def test_the_command_writes_a_result_that_does_not_name_the_file(heart, tmp_path):
    cine = stills(heart)
    write_image(Image(cine.frames, cine.grid), path := tmp_path / "Jane Doe.nii.gz")
    run = CliRunner().invoke(main, ["lv", "segment", str(path), "-o", str(tmp_path / "out")])
    assert run.exit_code == 0 and "Ejection fraction" in run.output
    labels = read_image(tmp_path / "out/labels.nii.gz")
    assert labels.grid.matches(cine.grid) and dice(labels.array == 1, heart.cavity[[0, 6]]) > 0.94
    assert not any("Jane Doe" in (tmp_path / "out" / name).read_text() for name in ("result.json", "report.html"))
    refused = CliRunner().invoke(main, ["lv", "segment", str(path), "--pixel-size", "0", "-o", str(tmp_path / "no")])
    assert refused.exit_code == 2 and not (tmp_path / "no").exists()


@pytest.mark.parametrize("application", ["lv", "septum"])
def test_the_demo_plays_every_frame(application, tmp_path):
    assert CliRunner().invoke(main, ["demo", application, "-o", str(tmp_path)]).exit_code == 0
    frames = json.loads((tmp_path / "result.json").read_text())["frames"]
    assert (tmp_path / "report.html").read_text().count('"outline"') == len(frames) == 50
