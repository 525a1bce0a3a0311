import inspect
import json
import shutil

import numpy as np
import pytest
from batch.cohorts import start, summary, table, write_child
from click.testing import CliRunner
from kidney.dicom_files import NAME, PATIENT_ID

from anatomykit import InputError, batch, kidney
from anatomykit.batch import publishing
from anatomykit.batch.applications import APPLICATIONS
from anatomykit.batch.cases import FILE_SETTINGS
from anatomykit.cli import main
from anatomykit.image import Segmentation, read_segmentation, write_segmentation
from anatomykit.kidney.model import SHIPPED


def run(study, **options):
    return batch.run("kidney", study / "scans", study / "out", **options)


def without_defects(labels):
    masks = [labels.mask(each.label) & (each.label != 3) for each in labels.structures]
    return Segmentation.from_masks(labels.grid, labels.structures, masks)


def lesions(row):
    return sum(int(row[f"{kind}_lesions"]) for kind in ("left", "right", "equivocal"))


def test_the_table_has_each_cases_own_numbers_and_the_page_starts_with_the_most_doubtful(unbroken):
    rows, page = table(unbroken / "out"), (unbroken / "out" / "review.html").read_text("utf-8")
    for name in ("child1", "child2", "child3"):
        alone = kidney.analyze(unbroken / "scans" / f"{name}.dcm").summary
        assert float(rows[name]["left_function_percent"]) == alone["split_function_percent"]["left"]
        assert summary(unbroken / "out", name)["lesions"] == alone["lesions"]
        assert (unbroken / "out" / "thumbnails" / f"{name}.jpg").read_bytes().startswith(b"\xff\xd8")
    assert rows.pop("damaged")["reason"] == "The file is truncated or damaged; copy or export it again."
    by_doubt = sorted(rows, key=lambda name: -float(rows[name]["doubt"]))
    assert sorted(rows, key=lambda name: page.index(f"thumbnails/{name}.jpg")) == by_doubt != list(rows)


def test_the_command_keeps_patients_out_and_names_as_text_and_says_that_some_failed(tmp_path):
    scans, output = tmp_path / "scans", tmp_path / "out"
    write_child(scans / "a" / "scan.dcm", 1)
    write_child(scans / "b" / "scan.dcm", 2)
    write_child(scans / f"Lindqvist {PATIENT_ID}" / "bone.dcm", SeriesDescription=f"{NAME} BONE", Modality="CT")
    rows = ["=SUM(A1),a/scan.dcm", "<script>,b/scan.dcm", f",Lindqvist {PATIENT_ID}/bone.dcm", "gone,c/scan.dcm"]
    (scans / "cohort.csv").write_text("\n".join(["case,image", *rows]))
    process = start("kidney", scans / "cohort.csv", "-o", output)
    log = process.communicate()[0].decode()
    assert process.returncode == 3 and "2 of 4 cases done, 2 failed" in log and "Numbered, as the path" in log
    statuses = {name: row["status"] for name, row in table(output).items()}
    assert statuses == {"'=SUM(A1)": "done", "<script>": "done", "case 1": "failed", "gone": "failed"}
    assert "<script>" not in (output / "review.html").read_text("utf-8")
    shown = [path for path in output.rglob("*") if ".batch" not in path.parts]
    everything = log + str(shown) + str([path.read_bytes() for path in shown if path.is_file()])
    assert "Lindqvist" not in everything and PATIENT_ID not in everything
    assert f"case 1,{scans / 'Lindqvist'} " in CliRunner().invoke(main, ["batch", "inputs", str(output)]).output


def test_only_a_case_whose_content_changed_or_whose_files_went_is_redone(study):
    (study / "scans" / "damaged.dcm").unlink()
    before = table(study / "out")
    assert run(study).ran == 0  # though every file has a new date
    write_child(study / "scans" / "child1.dcm", 2)
    (study / "out" / "cases" / "child3" / "labels.nii.gz").unlink()
    assert run(study).ran == 2
    after = table(study / "out")
    assert list(after) == ["child1", "child2", "child3"] and after["child3"] == before["child3"]
    assert after["child1"]["left_length_mm"] == before["child2"]["left_length_mm"] != before["child1"]["left_length_mm"]


def test_a_new_model_redoes_cases_only_on_request_and_never_edited_or_reviewed_ones(study):
    output, model = study / "out", shutil.copytree(SHIPPED, study / "model")
    (study / "scans" / "damaged.dcm").unlink()
    (model / "manifest.json").write_text(json.dumps(json.loads((model / "manifest.json").read_bytes()) | {"new": 1}))
    before, kept = table(output), run(study, model=model)
    assert kept.ran == 0 and "--redo does them again): 3 cases" in kept.warnings[0]
    batch.save_review(output, "child1")
    edited = output / "cases" / "child2" / "segmentation.seg.nrrd"
    write_segmentation(without_defects(read_segmentation(edited)), edited)
    content = edited.read_bytes()
    run(study, model=model, redo=True)
    after = table(output)
    assert [after[name]["model_version"] == before[name]["model_version"] for name in after] == [True, True, False]
    assert [row["reviewed"] + row["edited"] for row in after.values()] == ["yesno", "yesyes", "nono"]
    assert edited.read_bytes() == content and lesions(after["child2"]) == 0 < lesions(before["child2"])
    write_child(study / "scans" / "child2.dcm", 3)
    assert run(study, model=model, redo=True).ran == 0 and edited.read_bytes() == content
    assert table(output)["child2"]["warnings"].startswith("The scan or its settings have changed since the review.")


def test_a_correction_reaches_every_file_and_no_command_or_stale_reviewer_overwrites_it(study):
    output, folder = study / "out", study / "out" / "cases" / "child2"
    opened = batch.open_case(output, "child2")
    assert 3 in opened.labels.places
    batch.save_review(output, "child2", without_defects(opened.labels), opened.version)
    assert lesions(table(output)["child2"]) == 0 and batch.review_list(output)[-1].case == "child2"
    assert 3 not in read_segmentation(folder / "labels.nii.gz").places
    assert "rejected" in (folder / "report.html").read_text("utf-8")
    with pytest.raises(InputError, match="changed since they were opened"):
        batch.save_review(output, "child2", opened.labels, opened.version)
    with pytest.raises(InputError, match="it was edited"):
        kidney.analyze(study / "scans" / "child2.dcm", folder)


def test_a_result_that_a_command_wrote_over_a_cases_own_is_not_replaced(study):
    folder = study / "out" / "cases" / "child2"
    kidney.analyze(study / "scans" / "child2.dcm", folder, threshold=1.0)
    theirs = (folder / "result.json").read_bytes()
    assert "not written by the batch" in run(study).failed[0].reason
    assert (folder / "result.json").read_bytes() == theirs


@pytest.mark.parametrize("name", APPLICATIONS)
def test_the_command_has_an_option_for_each_setting_that_cases_can_share(name):
    options = {option.name for option in main.commands["batch"].commands[name].params}
    assert options - set(inspect.signature(batch.run).parameters) == APPLICATIONS[name].settings.keys() - {
        *FILE_SETTINGS
    }


def test_an_edited_label_map_is_opened_and_two_different_edits_are_refused(study):
    folder = study / "out" / "cases" / "child2"
    labels = read_segmentation(folder / "segmentation.seg.nrrd")
    write_segmentation(without_defects(labels), folder / "labels.nii.gz")
    opened = batch.open_case(study / "out", "child2").labels
    assert opened.structures == labels.structures and np.array_equal(opened.layers[0], labels.layers[0])
    with (folder / "segmentation.seg.nrrd").open("ab") as stream:
        stream.write(b"\0")
    with pytest.raises(InputError, match="were edited differently"):
        batch.open_case(study / "out", "child2")


def test_a_moved_study_is_recognised_but_another_sites_scan_of_the_same_name_is_not(unbroken, tmp_path):
    study = shutil.copytree(unbroken, tmp_path / "copy")
    (study / "scans" / "damaged.dcm").unlink()
    assert run(study).ran == 0
    study = study.rename(tmp_path / "moved")
    assert batch.open_case(study / "out", "child1").image.source == str(study / "scans" / "child1.dcm")
    first = summary(study / "out", "child1")
    other = batch.run("kidney", write_child(tmp_path / "site" / "child1.dcm", 2), study / "out")
    assert [row.folder for row in other.rows] == ["child1 (2)"] and summary(study / "out", "child1") == first
    assert "omits them: 3 cases" in other.warnings[0]


def test_a_table_with_notes_is_set_aside_and_a_locked_one_loses_nothing(study, monkeypatch):
    output = study / "out"
    noted = (output / "results.csv").read_bytes() + b"my notes"
    (output / "results.csv").write_bytes(noted)
    batch.save_review(output, "child1")
    write_whole = publishing.write_whole

    def as_on_windows(path, *arguments):
        if path.name == "results.csv":
            raise PermissionError
        write_whole(path, *arguments)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="open in Excel"):
        patch.setattr(publishing, "write_whole", as_on_windows)
        batch.save_review(output, "child2")
    batch.save_review(output, "child3")
    assert [row["reviewed"] for row in table(output).values()] == ["yes", "yes", "yes", "no"]
    assert [path.read_bytes() for path in output.glob("* (your copy *")] == [noted]


@pytest.mark.parametrize(
    ("application", "options", "message"),
    [
        ("atlas", {}, "no model of its own"),
        ("lv", {"model": SHIPPED}, "this model is for 'kidney'"),
        ("kidney", {"view": "lateral"}, "give posterior or anterior"),
        ("kidney", {"fusion": "patch"}, "setting 'fusion': there is none"),
        ("kidney", {"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "either started or joined"),
        ("septum", {}, "holds no scans for septum"),
    ],
)
def test_what_would_fail_every_case_is_refused_before_any_folder_is_made(unbroken, application, options, message):
    with pytest.raises(InputError, match=message):
        batch.run(application, unbroken / "scans" / "child*", unbroken / "new", **options)
    assert not (unbroken / "new").exists()


def test_a_damaged_model_stops_the_run(unbroken, tmp_path):
    next(shutil.copytree(SHIPPED, tmp_path / "model").glob("part-*")).write_bytes(b"")
    with pytest.raises(InputError, match="the model is damaged"):
        batch.run("kidney", unbroken / "scans", tmp_path / "out", model=tmp_path / "model")
