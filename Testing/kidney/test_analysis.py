import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from click.testing import CliRunner
from kidney.children import child, dice, displayed
from kidney.dicom_files import NAME, PATIENT_ID, write_nm
from scipy import ndimage

from anatomykit import InputError, kidney
from anatomykit.cli import main
from anatomykit.image import Structure, read_image
from anatomykit.kidney import candidates, contour
from anatomykit.kidney.marks import Marks
from anatomykit.kidney.pictures import without_text


def with_pixels(patient, posterior):
    return replace(patient, posterior=posterior, anterior=posterior).scan(both_views=False)


def test_the_whole_kidney_is_outlined_and_its_defects_are_found(patient, result):
    for side, true in patient.kidneys.items():
        assert dice(result.kidneys[side].mask, true) > 0.94
        for defect in patient.defects[side]:
            (found,) = [
                each for each in result.regions if each.marked and candidates.hits(each.region.mask, defect.mask)
            ]
            assert found.side == side and found.area_share == pytest.approx(defect.area_share, abs=0.07)
            assert result.z[defect.mask].mean() < -2
    for measures in result.summary["kidneys"]:
        true = contour.length(contour.ring_of(patient.kidneys[measures["side"]], measures["side"]))
        assert measures["length_mm"] == pytest.approx(true * patient.camera.pixel_mm, abs=3)
    assert result.summary["split_function_percent"]["left"] == pytest.approx(patient.left_percent, abs=1.5)
    assert result.summary["abnormal"]


def test_healthy_children_are_normal():
    assert [kidney.analyze(child("healthy", n).scan()).summary["abnormal_reasons"] for n in range(5)] == [[]] * 5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("condition", "reason"), [("single", "No functioning"), ("small", "small"), ("low", "low")])
def test_single_small_and_low_kidneys_are_outlined_and_named(condition, reason, seed):
    patient = child(condition, seed)
    result = kidney.analyze(patient.scan())
    assert result.kidneys.keys() == patient.kidneys.keys()
    assert min(dice(result.kidneys[side].mask, true) for side, true in patient.kidneys.items()) > 0.88
    assert any(reason in each for each in result.summary["abnormal_reasons"])
    assert result.summary["split_function_percent"]["left"] == pytest.approx(patient.left_percent, abs=3)
    assert "Abnormal" in result.report()


def test_a_low_kidneys_split_is_withheld_without_the_anterior_view():
    summary = kidney.analyze(child("low").scan(both_views=False)).summary
    assert summary["split_function_percent"] == {"left": None, "right": None}
    assert not any("uneven" in reason for reason in summary["abnormal_reasons"])


def test_an_offset_between_the_views_does_not_change_the_split(patient, result):
    moved = replace(patient, anterior=np.roll(patient.anterior, (9, -7), (0, 1)))
    split = kidney.analyze(moved.scan()).summary["split_function_percent"]
    assert split == pytest.approx(result.summary["split_function_percent"], abs=0.2)


def test_an_anterior_view_that_was_mirrored_on_export_is_noticed():
    patient = child("small")
    warnings = kidney.analyze(replace(patient, anterior=patient.anterior[:, ::-1]).scan()).summary["warnings"]
    assert "views disagree" in " ".join(warnings)


def test_a_horseshoe_kidney_is_flagged_and_not_fitted_as_two():
    result = kidney.analyze(child("horseshoe").scan())
    assert result.summary["horseshoe"] and result.summary["abnormal"] and not result.kidneys
    assert result.summary["split_function_percent"]["left"] is None and "horseshoe" in result.report()


@pytest.mark.parametrize("radii", [(0.3, 0.4), (0.07, 0.07)], ids=["bladder", "injection site"])
def test_a_hot_spot_is_no_kidney(radii):
    patient = child("healthy")
    rows, columns = np.indices(patient.posterior.shape)
    size, middle = 1.5 * np.sqrt(patient.kidneys["left"].sum()), np.argwhere(patient.marks().any_kidney).mean(0)
    spot = np.hypot((rows - middle[0] - 1.5 * size) / radii[0], (columns - middle[1]) / radii[1]) < size
    pixels = patient.posterior + ndimage.gaussian_filter(spot * 5.0 * patient.posterior.max(), 1.5)
    found = kidney.analyze(with_pixels(patient, pixels)).kidneys
    assert min(dice(found[side].mask, true) for side, true in patient.kidneys.items()) > 0.94


def test_the_view_decides_the_sides(patient):
    image = patient.frames()[0].image
    behind, front = (kidney.analyze(image, view=view).summary for view in ("posterior", "anterior"))
    assert behind["split_function_percent"]["left"] == pytest.approx(front["split_function_percent"]["right"], abs=0.3)
    assert behind["lesions"][0]["side"] != front["lesions"][0]["side"]


def test_a_kidney_cut_by_the_edge_has_no_split(patient):
    row = int(np.argwhere(patient.kidneys["left"])[:, 0].mean() + 0.3 * np.sqrt(patient.kidneys["left"].sum()))
    summary = kidney.analyze(with_pixels(patient, patient.posterior[:row])).summary
    assert summary["split_function_percent"]["left"] is None


def test_noise_alone_is_refused(patient):
    with pytest.raises(InputError, match="no kidney"):
        kidney.analyze(with_pixels(patient, np.random.default_rng(0).poisson(20, (128, 128))))


def test_the_threshold_and_the_classifier_are_settings(result):
    counts = [len(kidney.solve(result.evidence, threshold=value).summary["lesions"]) for value in (0, 0.5)]
    assert counts[0] == len(result.regions) > counts[1]
    for name in kidney.CLASSIFIERS:
        best = kidney.solve(result.evidence, classifier=name).regions[0]
        assert best.marked and best.region in [each.region for each in result.regions if each.marked]


def review(result, marks):
    return kidney.solve(result.evidence, kidney.Review(marks.segmentation(result.evidence.scan)))


def test_an_untouched_result_measures_the_same_from_either_of_its_files(result, tmp_path):
    result.write(tmp_path)
    for name in ("labels.nii.gz", "segmentation.seg.nrrd"):
        assert kidney.analyze(result.evidence.scan, labels=tmp_path / name).summary == result.summary


def test_erased_and_painted_defects_count_as_they_are(result):
    erased = review(result, replace(result.marks, defects=np.zeros_like(result.marks.defects))).summary
    assert erased["lesions"] == [] and erased["edited"] and erased["other_candidates"][0]["status"] == "rejected"
    right = result.kidneys["right"].mask
    painted = right & (np.arange(len(right)) < np.quantile(np.argwhere(right)[:, 0], 0.2))[:, None]
    (lesion,) = review(result, replace(result.marks, defects=painted)).summary["lesions"]
    assert (lesion["side"], lesion["pole"], lesion["status"]) == ("right", "upper", "confirmed")
    assert lesion["area_percent"] == pytest.approx(100 * painted.sum() / right.sum(), abs=0.1)


def test_marks_that_cannot_be_meant_are_refused_or_named(result):
    kidneys, stray = result.marks.kidneys, np.zeros_like(result.marks.defects)
    with pytest.raises(InputError, match="on the patient's right"):
        review(result, Marks({"left": kidneys["right"], "right": kidneys["left"]}, stray))
    stray[:3, :3] = True
    with pytest.raises(InputError, match="outside the kidneys"):
        review(result, Marks(kidneys, stray))
    renamed = replace(
        result.segmentation, structures=(*result.segmentation.structures[:2], Structure(3, "x", (0, 0, 0)))
    )
    assert "not counted" in kidney.solve(result.evidence, kidney.Review(renamed)).summary["warnings"][0]


def test_a_burned_in_name_changes_no_number_and_cannot_be_read(patient, tmp_path):
    picture = PIL.Image.fromarray(displayed(patient.posterior)).resize((512, 512))
    picture.save(tmp_path / "plain.png")
    PIL.ImageDraw.Draw(picture).text((150, 60), f"{NAME} {PATIENT_ID}", 255, font_size=16)
    picture.save(tmp_path / "named.png")
    plain, named = (kidney.analyze(tmp_path / name, view="posterior") for name in ("plain.png", "named.png"))
    assert named.summary["split_function_percent"] == pytest.approx(plain.summary["split_function_percent"], abs=0.2)
    assert np.abs(np.diff(without_text(named.evidence.scan, named.marks.any_kidney)[55:85])).max() < 2


def test_the_command_writes_an_anonymous_result_without_importing_torch(patient, result, tmp_path):
    scan = write_nm(tmp_path / f"{NAME}.dcm", patient.anterior, patient.posterior, pixel_mm=patient.camera.pixel_mm)
    script = "import sys; sys.modules.update(torch=None, sklearn=None); from anatomykit.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, "kidney", "analyze", scan, "-o", tmp_path / "out"], check=True)
    summary, report = json.loads((tmp_path / "out/result.json").read_text()), (tmp_path / "out/report.html").read_text()
    assert summary["lesions"] == result.summary["lesions"]
    assert "trained on simulations" in report and "Uptake defect" in report
    assert not any(word in f"{summary}{report}" for word in ("Lindqvist", PATIENT_ID))
    labels = read_image(tmp_path / "out/labels.nii.gz").array
    assert dice(np.isin(labels[0], (1, 3)) & ~patient.kidneys["right"], patient.kidneys["left"]) > 0.93
    assert labels[tuple(summary["lesions"][0]["centre_index"][::-1])] == 3


def test_the_command_asks_for_the_view_and_writes_nothing(patient, tmp_path):
    PIL.Image.fromarray(displayed(patient.posterior)).save(tmp_path / "a.png")
    done = CliRunner().invoke(main, ["kidney", "analyze", str(tmp_path / "a.png"), "-o", str(tmp_path / "out")])
    assert done.exit_code == 2 and "--view" in done.output and not (tmp_path / "out").exists()


def test_the_demos_own_files_give_its_result(tmp_path):
    assert CliRunner().invoke(main, ["demo", "kidney", "-o", str(tmp_path)]).exit_code == 0
    again = kidney.analyze([tmp_path / "posterior.nii.gz", tmp_path / "anterior.nii.gz"], view="posterior")
    assert again.summary["lesions"] == json.loads((tmp_path / "result.json").read_text())["lesions"]


def test_the_real_images_have_the_kidneys_that_they_show(real_data):
    summaries = {
        path.name: kidney.analyze(path, view="posterior").summary for path in sorted((real_data / "dmsa").iterdir())
    }
    assert [len(summary["kidneys"]) for summary in summaries.values()] == [2, 2, 2, 2, 2, 1, 1, 2]
    assert sum(summary["abnormal"] == name.startswith("path") for name, summary in summaries.items()) >= 7
