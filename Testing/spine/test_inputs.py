"""What users bring to the spine, from the file to the names."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from inputs.exports import SECRETS, write_series
from scipy.spatial.transform import Rotation
from strategies import reoriented

from anatomykit import InputError, compare, spine
from anatomykit.cli import main
from anatomykit.image import Grid, Image, read_image, read_segmentation, write_image
from anatomykit.image.grid import apply_affine, scale_and_shift
from anatomykit.image.volume import Volume
from anatomykit.spine.model import SHIPPED
from anatomykit.spine.scoring import score

LEVELS = ["L2", "L3", "L4", "L5", "S1"]


@pytest.fixture(scope="module")
def lumbar(trunk):
    top = round(trunk.image.grid.to_index(trunk.centres["L2"])[0]) + 8
    return trunk.image.crop(np.s_[15:top, 15:, 20:110])


def run(*words):
    return CliRunner().invoke(main, ["spine", "identify", *map(str, words)])


def assert_named(result, trunk, motion=None):
    assert list(result.centres) == LEVELS and not result.evidence.turned
    for name in LEVELS[:-1]:
        centre = trunk.centres[name] if motion is None else apply_affine(motion, trunk.centres[name])
        assert np.linalg.norm(result.centres[name] - centre) < 4


def test_a_tilted_series_gives_a_dicom_segmentation_and_names_no_patient(lumbar, trunk, tmp_path):
    shear = np.eye(4)
    shear[2, 1] = 0.2
    grid = lumbar.grid.moved(shear)
    array = Volume(torch.from_numpy(trunk.image.array[None].astype(np.float32)), trunk.image.grid).on(grid).data[0]
    write_series(Image(array.numpy().clip(-1024).astype(np.int16), grid), scan := tmp_path / "CT ä 脊柱")
    done = run(scan, "-o", out := tmp_path / "out", "--dicom", "--rename", "L5", "L6")
    assert done.exit_code == 0, done.output
    texts = [done.output, *((out / name).read_text("utf-8") for name in ("result.json", "report.html"))]
    assert not [secret for secret in (SECRETS[0], *SECRETS[2:]) for text in texts if secret in text]
    lowest = json.loads(texts[1])["vertebrae"][-1]
    assert lowest["name"] == "L6" and np.linalg.norm(lowest["position_lps_mm"] - trunk.centres["L5"]) < 4
    assert read_segmentation(out / "segmentation.seg.nrrd").grid.matches(read_image(scan).grid)
    assert {row["dice"] for row in compare(out / "segmentation.dcm", out / "segmentation.seg.nrrd")} == {1}
    codes = {each.name: each.terminology for each in read_segmentation(out / "segmentation.dcm").structures}
    assert "SCT^49668003" in codes["L5"] and "SCT^51282000" in codes["L6"] and "SCT^54735007" in codes["Sacrum"]


def test_thick_slices_in_another_axis_order_with_padding_and_nan_give_the_same_names(lumbar, trunk):
    grid = lumbar.grid.resized([round(lumbar.grid.extent[0] / 5), *lumbar.grid.shape[1:]])
    thick = Volume(torch.from_numpy(lumbar.array[None].astype(np.float32)), lumbar.grid).on(grid).data[0].numpy()
    thick = np.where(thick < -900, -3024, thick)
    thick[0, 0, 0] = np.nan
    image = reoriented(Image(thick, grid), (2, 0, 1), (-1, -1, 1))
    result = spine.identify(image)
    assert_named(result, trunk)
    assert result.segmentation.grid.matches(image.grid)
    assert score(result, {"L3": trunk.centres["L3"]}, trunk.segmentation.flattened()).dice[0] > 0.75


def test_an_oblique_scan_a_metre_away_gives_the_same_names(lumbar, trunk):
    motion = scale_and_shift(shift=1000)
    motion[:3, :3] = Rotation.from_euler("xyz", [12, -10, 15], degrees=True).as_matrix()
    assert_named(spine.identify(replace(lumbar, grid=lumbar.grid.moved(motion))), trunk, motion)


@pytest.mark.parametrize("signs", [(-1, -1, 1), (-1, 1, -1)], ids=["prone", "feet first"])
def test_a_patient_who_does_not_lie_as_the_header_states_gets_the_same_names(signs, lumbar, trunk):
    result = spine.identify(replace(lumbar, grid=lumbar.grid.moved(scale_and_shift(signs))))
    assert list(result.centres) == LEVELS and "header" in result.summary["warnings"][0]
    assert np.linalg.norm(result.centres["L3"] * signs - trunk.centres["L3"]) < 4
    assert result.segmentation.layers[0][tuple(lumbar.grid.to_index(trunk.centres["L3"]).round().astype(int))] == 22


def test_a_vertebra_that_the_scan_cuts_is_marked(trunk):
    top = round(trunk.image.grid.to_index(trunk.centres["L2"])[0]) + 4
    rows = spine.identify(trunk.image.crop(np.s_[15:top, 15:, 20:110])).summary["vertebrae"]
    assert [(row["name"], row["truncated"]) for row in rows[:2]] == [("L2", True), ("L3", False)]


def test_scans_without_a_spine_are_refused_and_leave_no_folder(lumbar, trunk, tmp_path):
    scans = {
        "not a CT": replace(lumbar, array=np.abs(lumbar.array + 1000) // 2),
        "blank": Image(np.zeros((30, 30, 30)), Grid.upright((30, 30, 30))),
        "too thin": lumbar.crop(np.s_[50:51, :, :]),
        "no spine": trunk.image.crop(np.s_[:, :, :35]),
    }
    for message, scan in scans.items():
        with pytest.raises(InputError, match=message):
            spine.identify(scan, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_damaged_files_and_dicom_export_without_dicom_get_one_sentence(lumbar, tmp_path):
    write_image(lumbar, scan := tmp_path / "ct.nii.gz")
    (tmp_path / "cut.nii.gz").write_bytes(scan.read_bytes()[:20000])
    (model := tmp_path / "model").mkdir()
    for path in SHIPPED.iterdir():
        (model / path.name).write_bytes(path.read_bytes()[:20000])
    for named, words in {
        "cut.nii.gz": [tmp_path / "cut.nii.gz"],
        "model": [scan, "--model", model],
        "DICOM": [scan, "--dicom"],
    }.items():
        done = run(*words, "-o", tmp_path / "out")
        assert done.exit_code == 2 and named in done.output and len(done.output.splitlines()) == 1
    assert not (tmp_path / "out").exists()
