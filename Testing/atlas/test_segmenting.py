import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from strategies import reoriented

from anatomykit import InputError, atlas, compare, progress
from anatomykit.atlas.phantom import make_phantom
from anatomykit.atlas.scans import find_scans
from anatomykit.image import Grid, Image, read_image, read_segmentation
from anatomykit.image.grid import scale_and_shift
from anatomykit.registration.affine import rotation

IMAGE, TRUTH = make_phantom(0, spacing=7)
ALL = slice(None)


def dice(result, truth=TRUTH):
    return np.mean([row["dice"] for row in compare(result.segmentation, truth)])


@pytest.fixture(scope="module")
def model(atlas_model):
    return atlas.load_model(atlas_model)


@pytest.fixture(scope="module")
def plain(model):
    return atlas.segment(IMAGE, model)


def test_the_phantom_is_segmented_and_measured(plain):
    assert dice(plain) > 0.92
    assert plain.summary["warnings"] == []
    for row in plain.summary["structures"]:
        assert row["volume_ml"] == pytest.approx(TRUTH.volume_ml(row["label"]), rel=0.12)
        assert row["confidence"] > 0.7
        assert not row["truncated"]


def test_the_files_agree_and_are_the_same_each_time(plain, atlas_model, tmp_path):
    for name in ("first", "second"):
        atlas.segment(IMAGE, atlas_model, tmp_path / name)
    first, second = (json.loads((tmp_path / name / "result.json").read_bytes()) for name in ("first", "second"))
    assert first == second
    assert set(first["files"]) == {"labels.nii.gz", "segmentation.seg.nrrd", "doubt.nii.gz", "report.html"}
    labels, named = (
        read_image(tmp_path / "first/labels.nii.gz"),
        read_segmentation(tmp_path / "first/segmentation.seg.nrrd"),
    )
    assert labels.grid.matches(IMAGE.grid)
    assert np.array_equal(labels.array, plain.segmentation.layers[0])
    assert np.array_equal(labels.array, named.flattened().array)
    assert [s.name for s in named.structures] == ["liver", "right kidney", "left kidney", "spleen"]
    assert (tmp_path / "first/report.html").read_text("utf-8").count("<img") == 3 * 4


def test_names_stay_text_in_the_report(model, tmp_path):
    named = (replace(model.structures[0], name="<script>x</script>"), *model.structures[1:])
    atlas.segment(IMAGE, replace(model, structures=named), tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


@pytest.mark.parametrize("fusion", [name for name in atlas.FUSIONS if name != "patch"])
def test_every_fusion_works_and_none_beats_the_patch_search(model, plain, fusion):
    assert 0.8 < dice(atlas.segment(IMAGE, model, settings=atlas.Settings(fusion))) < dice(plain)


@pytest.mark.parametrize("registration", ["features", "affine", "intensity"])
def test_every_registration_works(model, registration):
    assert dice(atlas.segment(IMAGE, model, settings=atlas.Settings(registration=registration))) > 0.85


def test_selection_keeps_the_most_similar_atlas(model):
    result = atlas.segment(make_phantom(3, spacing=7)[0], model, settings=atlas.Settings(atlas_count=1))
    assert [entry["name"] for entry in result.summary["atlases"]] == ["p3"]


@pytest.mark.parametrize(("order", "steps"), [((2, 0, 1), (1, -1, 1)), ((0, 1, 2), (1, 1, -1))])
def test_the_order_of_axes_changes_nothing(model, plain, order, steps):
    turned = reoriented(IMAGE, order, steps)
    found = atlas.segment(turned, model).segmentation
    assert found.grid is turned.grid
    assert np.array_equal(found.flattened().upright().array, plain.segmentation.layers[0])


@pytest.mark.parametrize("axis", range(3))
def test_a_turned_and_distant_scan_is_as_good(model, plain, axis):
    grid = IMAGE.grid.moved(scale_and_shift(shift=1000) @ rotation(axis, 30))
    assert dice(atlas.segment(replace(IMAGE, grid=grid), model), replace(TRUTH, grid=grid)) > dice(plain) - 0.02


def test_a_finer_scan_gets_labels_on_its_own_grid(model):
    image, truth = make_phantom(0, spacing=3)
    assert dice(atlas.segment(image, model), truth) > 0.9


def test_a_wide_field_of_view_is_as_good(model, plain):
    array = np.concatenate([np.repeat(IMAGE.array[:1], 70, 0), IMAGE.array, np.repeat(IMAGE.array[-1:], 20, 0)])
    found = atlas.segment(
        Image(array, Grid(array.shape, IMAGE.grid.affine @ scale_and_shift(shift=[-70, 0, 0]))), model
    )
    assert dice(found) > dice(plain) - 0.02


def test_what_is_cut_is_truncated_and_what_is_out_of_view_has_no_volume(model):
    box = (slice(18, None), ALL, ALL)
    result = atlas.segment(IMAGE.crop(box), model)
    liver, right_kidney, *_ = result.summary["structures"]
    assert liver["truncated"]
    assert liver["volume_ml"] == pytest.approx(TRUTH.on(IMAGE.grid.crop(box)).volume_ml(1), rel=0.1)
    assert right_kidney["volume_ml"] is None
    assert any("Out of view: right kidney" in warning for warning in result.summary["warnings"])


def test_a_failed_atlas_is_left_out(model, plain):
    scrambled = tuple((codes[:, ::-1, ::-1].copy()[::-1].copy(), grid) for codes, grid in model.atlases[0].described)
    broken = replace(model, atlases=(replace(model.atlases[0], described=scrambled), *model.atlases[1:]))
    result = atlas.segment(IMAGE, broken)
    assert result.summary["warnings"] == ["Left out because their registration failed: p1."]
    assert dice(result) > dice(plain) - 0.02


def test_other_anatomy_gets_a_warning_and_no_confidence(model):
    clouds = 4000 * (ndimage.gaussian_filter(np.random.default_rng(0).random(IMAGE.grid.shape), 1.5) - 0.5)
    summary = atlas.segment(replace(IMAGE, array=np.where(IMAGE.array < -500, -1000, clouds)), model).summary
    assert "failed for every atlas" in summary["warnings"][0]
    assert not any(row["confidence"] for row in summary["structures"])


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (replace(IMAGE, array=IMAGE.array + 1024), "not CT"),
        (replace(IMAGE, array=0 * IMAGE.array), "blank"),
        (IMAGE.crop((slice(15, 16), ALL, ALL)), "too thin"),
        (replace(IMAGE, grid=IMAGE.grid.moved(scale_and_shift(1000))), "field of view"),
        (replace(IMAGE, grid=IMAGE.grid.moved(scale_and_shift(0.001))), "too thin"),
    ],
    ids=["modality", "blank", "one slice", "micrometres", "metres"],
)
def test_unusable_scans_are_refused_with_no_output(model, image, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        atlas.segment(image, model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_progress_only_rises(atlas_folder):
    shares = []
    with progress.reporting(lambda _, share: shares.append(round(share, 6))):
        atlas.segment(IMAGE, atlases=atlas_folder)
    assert shares == sorted(shares)
    assert 0.9 < shares[-1] <= 1


class TestEdits:
    @pytest.fixture(scope="class")
    @staticmethod
    def evidence(model):
        return atlas.analyse(IMAGE, model, atlas.Settings("majority", "affine"))

    @staticmethod
    def refine(evidence, edit):
        before = atlas.solve(evidence).segmentation
        after = edit(before.layers[0])
        return before.layers[0], atlas.solve(evidence, atlas.Edits(before, replace(before, layers=(after,))))

    @pytest.mark.parametrize("axis", range(3))
    def test_corrected_slices_stay_and_improve_those_between(self, evidence, axis):
        truth, corrected = TRUTH.layers[0], np.indices(IMAGE.grid.shape)[axis] % 5 == 0
        before, result = self.refine(evidence, lambda labels: np.where(corrected, truth, labels))
        wrong = result.segmentation.layers[0] != truth
        assert not wrong[corrected & (before != truth)].any()
        assert wrong[~corrected].sum() < 0.85 * (before != truth)[~corrected].sum()

    def test_a_dab_far_from_everything_stays_and_changes_nothing_else(self, evidence):
        dab = np.zeros(IMAGE.grid.shape, bool)
        dab[:3, :3, :3] = True
        before, result = self.refine(evidence, lambda labels: np.where(dab, np.uint8(4), labels))
        after = result.segmentation.layers[0]
        assert (after[dab] == 4).all()
        assert (after != before)[~dab].sum() < 0.01 * np.count_nonzero(before)


def test_real_hippocampi_are_segmented(real_data):
    folder = real_data / "hippocampus_mr"
    image = sorted(folder.glob("targets/*_image.nii.gz"))[-1]
    scans = find_scans(folder / "atlases")[:6]
    assert dice(atlas.segment(image, atlases=scans), str(image).replace("_image", "_labels")) > 0.8
