from dataclasses import replace

import numpy as np
import pytest

from anatomykit import InputError, echo
from anatomykit.echo.ramp import read_clips
from anatomykit.image import Image, write_image
from anatomykit.image.cine import Cine


def measures(result):
    return np.array([each["septum_measure"] for each in result.summary["frames"]])


def pinned(truth, shift_mm=0):
    return echo.Constraints({0: (truth.septum_anchors[0] + [shift_mm, 0]) / truth.cine.pixel})


@pytest.mark.parametrize("method", echo.SEPTUM_METHODS)
@pytest.mark.parametrize("bulge", [-6, 6])
def test_an_assisted_hearts_bulge_is_not_flattened(assisted, bulge, method):
    truth, evidence = assisted[bulge]
    result = echo.solve_septum(evidence, pinned(truth), method)
    assert measures(result) == pytest.approx(truth.measures, abs=0.08)
    assert result.summary["cycle"]["bulge_mm"] == pytest.approx(bulge, abs=1)


def test_anchors_snap_to_mid_wall(heart, evidence):
    exact, beside = (echo.solve_septum(evidence, pinned(heart, shift)) for shift in (0, 3))
    assert np.abs(measures(beside) - measures(exact)).mean() < 0.03
    assert exact.summary["end_diastole"]["anchor_sensitivity"] == pytest.approx(2 * 2 / 10, abs=0.06)
    with pytest.raises(InputError, match="not on the septum"):
        echo.solve_septum(evidence, pinned(heart, 25))


def test_a_mirrored_view_keeps_the_sign(assisted):
    truth, evidence = assisted[-6]
    mirrored = echo.measure_septum(Cine.of_frames(truth.cine.frames[..., ::-1], truth.cine.pixel))
    assert mirrored.summary["mirrored"] and measures(mirrored).max() < -0.4
    assert measures(mirrored) == pytest.approx(measures(echo.solve_septum(evidence)), abs=0.03)


def test_an_unclear_side_is_asked_for(evidence):
    with pytest.raises(InputError, match="which side"):
        echo.solve_septum(replace(evidence, side_certainty=0.55))


def test_a_real_two_chamber_view_is_refused(real_data):
    for path in ("echo/train/patient0010_2CH_ED_image.nii.gz", "echo_dicom/acuson_stress_10.dcm"):
        with pytest.raises(InputError, match="two-chamber"):
            echo.measure_septum(real_data / path)


def test_a_redrawn_septum_is_measured(assisted):
    truth, other = assisted[6][0], assisted[-6][1]
    result = echo.solve_septum(other, echo.Constraints(corrections={1: truth.septum[1]}))
    assert measures(result)[1] == pytest.approx(truth.measures[1], abs=0.12) and measures(result)[0] < 0


@pytest.mark.parametrize(
    "text",
    [
        "clip,speed\na.nrrd,5200\n",
        "\ufeffRamp test\n\nSpeed (RPM);Clip\n\n5200,0;a.nrrd\n",
        'File,Pump speed\na.nrrd,"5,200 rpm"\n',
    ],
)
def test_tables_are_read_as_users_save_them(tmp_path, text):
    (tmp_path / "a.nrrd").touch()
    (tmp_path / "ramp.csv").write_text(text, encoding="utf-8")
    assert [clip[1:] for clip in read_clips(tmp_path / "ramp.csv")] == [(tmp_path / "a.nrrd", 5200)]


def test_a_ramp_is_sorted_by_speed_and_survives_a_bad_clip(assisted, tmp_path):
    for bulge, (truth, _) in assisted.items():
        write_image(Image(truth.cine.frames, truth.cine.grid), tmp_path / f"Jane Doe {bulge}.nrrd")
    (tmp_path / "Jane Doe.nrrd").write_text("damaged")
    (tmp_path / "ramp.csv").write_text("clip,speed\nJane Doe -6.nrrd,6000\nJane Doe 6.nrrd,4800\nJane Doe.nrrd,7000")
    slow, fast, bad = echo.measure_ramp(tmp_path / "ramp.csv", tmp_path / "out")["clips"]
    assert slow["cycle"]["bulge_mm"] > 4 and fast["cycle"]["bulge_mm"] < -4 and "damaged" in bad["problem"]
    assert not any("Jane Doe" in path.read_text() for path in (tmp_path / "out").iterdir())
