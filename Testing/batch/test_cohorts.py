"""Finding the cases and naming them. Nothing is analysed here."""

from pathlib import Path

import pytest
from batch.cohorts import write_child
from echo.dicom_files import write_dicom
from hypothesis import given
from hypothesis import strategies as st
from inputs import exports
from kidney.children import child
from kidney.dicom_files import ANTERIOR, POSTERIOR, write_nm

from anatomykit import InputError
from anatomykit.batch.applications import APPLICATIONS
from anatomykit.batch.cases import Case, fingerprint
from anatomykit.batch.finding import find_cases
from anatomykit.batch.naming import with_folders
from anatomykit.image import read_image, write_image


def found(application, *sources):
    return find_cases(APPLICATIONS[application], sources, Path("/no/such/output"))[0]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"0")


def placed(cases, known=()):
    return with_folders(cases, known, lambda case, earlier: False)


def test_a_folder_gives_its_scans_but_no_labels_litter_or_results(tmp_path):
    touch(tmp_path, "s10.nii.gz", "s2.NRRD", "b/s2.nii", "s2_labels.nii.gz", "s2.seg.nrrd", "._s2.nrrd", "notes.txt")
    touch(tmp_path, "old/result.json", "old/posterior.nii.gz", "labelsTr/s2.nii.gz", "picture.png")
    assert [case.name for case in found("spine", tmp_path)] == ["b/s2", "s2", "s10"]


def test_patterns_and_files_are_named_from_the_folder_that_they_share(tmp_path):
    touch(root := tmp_path / "study [1]", "a/ct.nii", "b/ct.nii", "b/mr.nii")
    assert [case.name for case in found("spine", root / "*" / "ct.nii")] == ["a/ct", "b/ct"]
    assert [case.name for case in found("spine", root / "a/ct.nii", root / "b", root / "b/mr.nii")] == [
        *("a/ct", "b/ct", "b/mr")
    ]
    with pytest.raises(InputError, match="no file or folder matches"):
        found("spine", root / "*.nrrd")


def test_an_export_gives_a_case_for_each_series_and_hides_patients_in_its_folder_names(tmp_path):
    scan = exports.noise()
    exports.write_series(scan, tmp_path / "P1" / "study" / "venous")
    exports.write_series(scan, tmp_path / "P1" / "study" / "scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    for number in (2, 3):
        exports.write_series(scan, tmp_path / f"Sjöberg {exports.PATIENT_ID}" / "study", SeriesNumber=number)
    cases, warnings = find_cases(APPLICATIONS["spine"], [tmp_path], tmp_path / "out")
    assert [case.name for case in placed(cases)] == ["P1/study/venous", "case 1", "case 2"]
    assert all((read_image(case.files[0]).array == scan.array).all() for case in cases)
    assert warnings == ["Left out: 6 DICOM files of other kinds, such as scouts and reports."]


def test_any_slice_and_a_detached_data_file_count_as_the_input(tmp_path):
    slices = exports.write_series(exports.noise(), tmp_path / "ct")
    write_image(exports.noise(), tmp_path / "mr.mhd")
    cases = found("spine", tmp_path)
    before = [fingerprint(case) for case in cases]
    for path in (max(slices), *tmp_path.glob("mr.*raw")):
        path.write_bytes(path.read_bytes()[:-1] + b"\7")
    assert [fingerprint(case, old).digest != old.digest for case, old in zip(cases, before)] == [True, True]


def test_the_views_of_one_examination_are_one_case(tmp_path):
    patient = child("scarred")
    for study in ("1.2.4", "1.2.5"):
        for view, pixels, detector in (("a", patient.anterior, ANTERIOR), ("p", patient.posterior, POSTERIOR)):
            (folder := tmp_path / study / view).mkdir(parents=True)
            write_nm(folder / "IM1", pixels, detectors=[detector], StudyInstanceUID=study)
    write_child(tmp_path / "both.dcm")
    touch(tmp_path, "x_anterior.png", "x_Posterior.png", "y.png")
    cases = {case.name: case for case in found("kidney", tmp_path)}
    assert {name: len(case.files) for name, case in cases.items()} == {
        "1.2.4": 2,
        "1.2.5": 2,
        "both": 1,
        "x": 2,
        "y": 1,
    }
    assert cases["x"].files[0].endswith("Posterior.png") and cases["x"].settings == {"view": "posterior"}


def test_each_ultrasound_file_is_a_case(tmp_path):
    (tmp_path / "exam").mkdir()
    for name in ("IM1", "IM2"):
        write_dicom(tmp_path / "exam" / name)
    touch(tmp_path, "clip.MP4")
    assert [case.name for case in found("lv", tmp_path)] == ["clip", "exam/IM1", "exam/IM2"]


def test_a_table_as_a_spreadsheet_saves_it_gives_names_and_settings(tmp_path):
    lines = ["Echo study;;;", "Case ID;Age;Image;Pixel size (mm);Anchors;Cannula", "A;7;clips\\a.avi;0,35;a.json;Yes"]
    lines += [";;;", "B;8;b.avi;wide;;", "C;9;;;;"]
    (tmp_path / "cohort.csv").write_text("\r\n".join(lines), "utf-8-sig")
    first, second, third = found("lv", tmp_path / "cohort.csv")
    settings = {"pixel_size": 0.35, "anchors": str(tmp_path / "a.json"), "cannula": True}
    assert first == Case("A", (str(tmp_path / "clips" / "a.avi"),), settings, named=True)
    assert second.problem == "In the table, the pixel size 'wide' is not valid; give a number from 0.01 to 5."
    assert third.problem == "Its row names no scan."


@pytest.mark.parametrize(
    ("text", "message"),
    [("case,image\nA,a.nii\nA,b.nii", "rows 2 and 3 are the same case"), ("a.nii\nb.nii", "under the titles image")],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, message):
    (tmp_path / "cohort.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        found("spine", tmp_path / "cohort.csv")


NAMES = st.text("aA/\\:. (2)", max_size=6) | st.sampled_from(["", "..", "NUL", "case 1", "a (2)", "{0}", "x" * 300])


@given(st.lists(NAMES, max_size=8), st.data())
def test_cases_never_share_a_folder_and_keep_theirs_when_others_join(names, data):
    cases = [Case(name, (f"/scans/{number}",)) for number, name in enumerate(names)]
    earlier = placed([case for case in cases if data.draw(st.booleans())])
    now = placed(cases, earlier)
    assert set(map(repr, earlier)) <= set(map(repr, now))
    assert len({case.folder.casefold() for case in now}) == len({case.name for case in now}) == len(names)
    for case in now:
        assert Path(case.folder).name == case.folder == case.folder.strip(". ") != "NUL" and len(case.folder) < 70
