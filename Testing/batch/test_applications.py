"""Each application's table against its own command's numbers, and after a correction."""

from dataclasses import replace

import numpy as np
import pytest
from batch.cohorts import table
from inputs import exports

from anatomykit import atlas, batch, echo
from anatomykit.atlas import pericardium
from anatomykit.atlas.pericardium.phantom import make_phantom as heart_phantom
from anatomykit.atlas.phantom import make_phantom
from anatomykit.batch.applications import APPLICATIONS
from anatomykit.batch.applications.cines import Cines
from anatomykit.echo.phantom import simulate
from anatomykit.image import Grid, Image, Segmentation, Structure, read_segmentation, write_image


def test_atlas_on_an_export_with_a_renumbered_erased_and_added_segment(atlas_model, tmp_path):
    output, image = tmp_path / "out", make_phantom(0, spacing=7)[0]
    exports.write_series(image, tmp_path / "export" / "study" / "ct")
    batch.run("atlas", tmp_path / "export", output, model=atlas_model, dicom=True)
    before = table(output)["study/ct"]
    for row in atlas.segment(tmp_path / "export", atlas_model).summary["structures"]:
        assert float(before[f"{row['name']} volume_ml"]) == pytest.approx(row["volume_ml"], rel=0.01)
    assert (output / "cases" / "study_ct" / "doubt.nii.gz").exists()

    labels = batch.open_case(output, "study/ct").labels
    cyst = np.zeros(labels.grid.shape, bool)
    cyst[:2, :5, :10] = True
    structures = [
        *(replace(each, label=9 - each.label) for each in labels.structures[:3]),
        Structure.numbered(1, "cyst"),
    ]
    edited = Segmentation.from_masks(labels.grid, structures, [*map(labels.mask, (1, 2, 3)), cyst])
    batch.save_review(output, "study/ct", edited)
    after = table(output)["study/ct"]
    assert (after["liver volume_ml"], after["spleen volume_ml"]) == (before["liver volume_ml"], "0.0")
    assert float(after["cyst volume_ml"]) == pytest.approx(100 * 0.7**3)
    for name in ("labels.nii.gz", "segmentation.dcm"):
        assert read_segmentation(output / "cases" / "study_ct" / name).volume_ml(1) == pytest.approx(
            labels.volume_ml(1)
        )


def test_lv_follows_a_corrected_frame(tmp_path):
    cine, output = simulate(frames=2, frames_per_beat=2, pixel=0.7).cine, tmp_path / "out"
    write_image(cine.image, scan := tmp_path / "heart.nrrd")
    before = batch.run("lv", scan, output).rows[0].measurements
    assert before["ejection_fraction_percent"] == pytest.approx(
        echo.segment_lv(scan).summary["ejection_fraction_percent"], abs=0.1
    )
    labels = batch.open_case(output, "heart").labels
    labels.layers[0][1] &= np.roll(labels.layers[0][1], 6, axis=1)
    after = batch.save_review(output, "heart", labels).measurements
    assert after["end_diastolic_volume_ml"] == pytest.approx(before["end_diastolic_volume_ml"], abs=0.1)
    assert after["end_systolic_volume_ml"] < 0.9 * before["end_systolic_volume_ml"]


def test_septum_follows_a_corrected_frame():
    septum, cine = APPLICATIONS["septum"], simulate(frames=1, pixel=0.7).cine
    own = septum.analyse(scan := Cines(cine, None), None, {"septum_side": "left"}, None)
    labels = own.segmentation.layers[0].copy()
    rows = np.flatnonzero(labels[0].any(1))
    middle = rows[len(rows) // 4 : -len(rows) // 4]
    labels[0, middle] = np.roll(labels[0, middle], -5, axis=1)
    edited = septum.correct(scan, replace(own.segmentation, layers=(labels,)), own.summary, {}, lambda: own)
    before, after = (septum.columns(each.summary)["cycle_bulge_mm"] for each in (own, edited))
    assert after - before == pytest.approx(5 * 0.7, abs=1)


def test_the_fat_follows_an_erased_part_of_the_sac():
    image, sac = heart_phantom(0, spacing=3)
    own = pericardium.measure(image, sac=sac)
    edited = replace(own.segmentation, layers=(own.segmentation.layers[0].copy(), own.segmentation.layers[1]))
    edited.layers[0][: len(image.array) // 2] = 0
    result = APPLICATIONS["pericardium"].correct(image, edited, own.summary, {}, None)
    fat_left = edited.mask(1) & edited.mask(2)
    assert np.array_equal(result.segmentation.mask(2), fat_left) and 0 < fat_left.sum() < edited.mask(2).sum()
    assert APPLICATIONS["pericardium"].columns(result.summary)["fat_volume_ml"] == pytest.approx(
        fat_left.sum() * image.grid.voxel_mm3 / 1000, abs=0.001
    )


def test_renamed_vertebrae_keep_their_centres_and_get_their_new_values():
    grid, spine = Grid.upright((30, 9, 9), 2.0), APPLICATIONS["spine"]
    labels = np.zeros(grid.shape, np.uint8)
    labels[2:7, 2:7, 2:7], labels[12:17, 2:7, 2:7], labels[22:27, 2:7, 2:7] = 1, 2, 3
    edited = Segmentation.from_labels(Image(labels, grid), {1: "l1", 2: "Th12", 3: "T11"})
    centres = grid.to_world([[3, 4, 4], [13, 4, 4], [24, 4, 4]]).tolist()
    before = {"vertebrae": [{"name": n, "position_lps_mm": p} for n, p in zip(("L2", "L1"), centres)], "sacrum": None}
    result = spine.correct(None, edited, before, {}, None)
    assert [(row["name"], row["position_lps_mm"]) for row in result.summary["vertebrae"]] == [
        *zip(("T11", "T12", "L1"), centres[::-1])
    ]
    assert result.segmentation.layers[0][[4, 14, 24], 4, 4].tolist() == [20, 19, 18]
    assert spine.in_order(["L1 s_mm", "highest", "T12 s_mm"]) == ["highest", "T12 s_mm", "L1 s_mm"]
