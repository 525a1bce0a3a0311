import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from kidney.children import child, dice
from scipy import ndimage

from anatomykit import InputError, kidney
from anatomykit.image import write_image
from anatomykit.kidney import candidates
from anatomykit.kidney.cases import read_cases
from anatomykit.kidney.model import SHIPPED

PATIENTS = 36


def generous(mask):
    return ndimage.distance_transform_edt(~mask) <= 0.1 * np.sqrt(mask.sum())


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Cases from a clinic that draws its outlines wide, and the model built from them."""
    folder = tmp_path_factory.mktemp("Klinik ü")
    for n in range(PATIENTS):
        patient = child("scarred" if n % 3 else "healthy", 100 + n)
        marks = replace(patient.marks(), kidneys={side: generous(mask) for side, mask in patient.kidneys.items()})
        kidney.save_case(patient.scan(), marks, folder / "cases")
    kidney.train(folder / "cases", folder / "model")
    return folder


def test_a_clinics_model_outlines_new_children_as_the_clinic_does_and_finds_their_defects(clinic):
    found = []
    for patient in (child("scarred", n) for n in range(8)):
        own, shipped = (kidney.analyze(patient.scan(), model=model) for model in (clinic / "model", None))
        true = generous(patient.kidneys["left"])
        assert dice(own.kidneys["left"].mask, true) > max(0.92, dice(shipped.kidneys["left"].mask, true))
        regions = [each.region.mask for each in own.regions if each.marked]
        found += [any(candidates.hits(r, d.mask) for r in regions) for each in patient.defects.values() for d in each]
    assert np.mean(found) >= 0.7
    assert f"trained on {PATIENTS} marked scans" in own.report()


def test_a_model_reports_all_three_classifiers_and_names_no_case(clinic):
    manifest = (clinic / "model/manifest.json").read_text()
    scores = json.loads(manifest)["card"]["cross_validation"]
    assert scores["patients"] == PATIENTS // 2 and set(scores["classifiers"]) == set(kidney.CLASSIFIERS)
    assert "ROC curves" in (clinic / "model/report.html").read_text()
    assert not any(path.name[:12] in manifest for path in (clinic / "cases").iterdir())
    with pytest.raises(InputError, match="already there"):
        kidney.train(clinic / "cases", clinic / "model")


def test_label_images_are_read_and_too_few_or_unpaired_cases_are_refused(patient, tmp_path):
    scan = patient.scan()
    write_image(scan.frame.image, tmp_path / "a_image.nii.gz")
    with pytest.raises(InputError, match="marks are missing"):
        kidney.train(tmp_path, tmp_path / "model")
    write_image(patient.marks().segmentation(scan).flattened(), tmp_path / "a_labels.nii.gz")
    np.testing.assert_array_equal(
        next(read_cases(tmp_path, "posterior")[0]).marks.any_kidney, patient.marks().any_kidney
    )
    with pytest.raises(InputError, match="at least 10"):
        kidney.train(tmp_path, tmp_path / "model", "posterior")
    assert not (tmp_path / "model").exists()


def test_a_model_whose_parts_do_not_fit_is_refused(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["parts"]["network"] = manifest["parts"]["outline0"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="damaged"):
        kidney.load_model(folder)
