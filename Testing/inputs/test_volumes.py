"""What users bring to the applications that take a CT or MR scan, from the file to the numbers."""

import errno
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
from click.testing import CliRunner
from inputs.exports import PATIENT_ID, SECRETS, write_series
from strategies import reoriented

from anatomykit import InputError, atlas, compare, register
from anatomykit.atlas.phantom import make_phantom
from anatomykit.cli import main
from anatomykit.image import Grid, Image, Segmentation, Structure, read_image, read_segmentation, write_image
from anatomykit.image.combining import choose
from anatomykit.image.label_names import label_names
from anatomykit.results import folder
from anatomykit.results.dicom_seg import write_seg

IMAGE, TRUTH = make_phantom(0, spacing=7)


def command(*words):
    result = CliRunner().invoke(main, list(map(str, words)))
    return result.exit_code, result.output


def dice(labels, reference=TRUTH):
    return np.mean([row["dice"] for row in compare(labels, reference)])


def tilted(image):
    """The same anatomy with each slice a quarter of a row further back, as from a tilted gantry."""
    count, rows, columns = image.grid.shape
    affine = image.grid.affine @ np.array([[1, 0, 0, 0], [0.25, 1, 0, -count / 4], [0, 0, 1, 0], [0, 0, 0, 1]])
    moved = replace(image, array=image.array + 1024).nearest_on(Grid((count, rows + count // 4, columns), affine))
    return replace(moved, array=moved.array - 1024)


def test_a_hospitals_export_goes_from_atlases_to_a_dicom_segmentation_and_names_no_patient(tmp_path):
    for seed in (1, 2):
        image, labels = make_phantom(seed, spacing=7)
        case = tmp_path / "atlases" / f"Sjöberg Ingrid {seed}"
        write_series(image, case / "CT")
        write_seg(labels, read_image(case).dicom, case / "SEG")
    atlas.build(tmp_path / "atlases", model := tmp_path / "model", steps=0)
    scan, out = write_series(tilted(IMAGE), tmp_path / PATIENT_ID)[5], tmp_path / "out"
    status, printed = command("atlas", "segment", scan, "--model", model, "-o", out, "--dicom")
    assert status == 0, printed
    assert dice(out / "segmentation.dcm") > 0.8 and dice(out / "segmentation.dcm", out / "labels.nii.gz") == 1
    assert read_image(out / "labels.nii.gz").grid.matches(tilted(IMAGE).grid)
    assert [each.name for each in atlas.add(model, scan, out / "segmentation.dcm").atlases][:2] == [
        "atlas 1",
        "atlas 2",
    ]
    texts = [path.read_text("utf-8") for path in (out / "result.json", out / "report.html", model / "manifest.json")]
    assert not [secret for secret in (SECRETS[0], *SECRETS[2:]) for text in (printed, *texts) if secret in text]


def test_a_tilted_series_is_registered_and_its_labels_are_carried_onto_its_grid(tmp_path):
    write_series(tilted(IMAGE), tmp_path / "fixed")
    moving, labels = make_phantom(1, spacing=7)
    register(reoriented(moving, (2, 0, 1), (-1, 1, 1)), tmp_path / "fixed", tmp_path / "out", labels=labels)
    carried = read_segmentation(tmp_path / "out" / "labels.nii.gz")
    assert carried.grid.matches(tilted(IMAGE).grid) and dice(carried) > 0.75


def test_padding_and_nan_in_a_file_of_four_axes_change_nothing(atlas_model, tmp_path):

    padded = IMAGE.array.astype(np.float32)
    padded[:, :, :2], padded[:, :1], padded[:, -1:] = -3024, -2048, np.nan
    write_image(replace(IMAGE, array=padded), tmp_path / "a.nii")
    file = nibabel.load(tmp_path / "a.nii")
    nibabel.Nifti1Image(file.get_fdata()[..., None], file.affine).to_filename(tmp_path / "b.nii")
    found, expected = (atlas.segment(each, atlas_model).segmentation for each in (tmp_path / "b.nii", IMAGE))
    assert dice(found, expected) > 0.98


def test_compare_sees_through_the_order_of_axes_and_other_values():
    turned = reoriented(TRUTH.flattened(), (1, 2, 0), (-1, -1, 1))
    names = {500 * each.label: f" {each.name.upper()} " for each in TRUTH.structures}
    assert dice(Segmentation.from_labels(replace(turned, array=turned.array * 500.0), names)) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "value,name\n1,liver\n2035,Milz ä\n"),
        ("Labels.CSV", "\ufeffOur labels;\r\n\r\nStructure;ID;\r\nliver ;1,0;\r\n;;\r\nMilz ä;2035,0;\r\n"),
        ("labels.csv", 'LabelValue,Name,Color_R\n1,"liver",200\n2035,"Milz ä",3\n'),
        ("labels.tsv", "index\tlabel\n1\tliver\n2035\tMilz ä"),
        ("labels.json", '{"Labels": {"liver": "1", "Milz ä": 2035.0}}'),
    ],
)
def test_label_names_are_read_as_users_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert label_names(tmp_path) == {1: "liver", 2035: "Milz ä"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels.csv", b"1,liver\n2,spleen", "no rows under the titles value and name"),
        ("labels.csv", b"value;name\n2.035;liver", "'2.035', beside 'liver', is not a label's value"),
        ("labels.csv", b"value,name\n1,kidney, left", "row 2 has more cells"),
        ("labels.csv", b"value,name\n1,Milz \xe4", "save it as CSV UTF-8"),
        ("labels.json", b'{"1": "liver", "1": "spleen"}', "the value 1 has two names"),
    ],
)
def test_unclear_label_names_are_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        label_names(tmp_path)


def test_splicing_two_segmentations_keeps_the_upper_structure_on_top():
    masks = np.zeros((3, 1, 1, 6), bool)
    masks[0, ..., :3], masks[1, ..., 2:5], masks[2, ..., 4:] = True, True, True
    drawn = Segmentation.from_masks(Grid.upright((1, 1, 6)), map(Structure.numbered, (3, 2, 1)), masks)
    drawn = replace(drawn, structures=drawn.structures[::-1])
    spliced = choose(masks[0], drawn, drawn)
    assert spliced.structures == drawn.structures
    assert spliced.flattened().array.ravel().tolist() == drawn.flattened().array.ravel().tolist() == [3, 3, 2, 2, 1, 1]


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [(OSError(errno.ENOSPC, "No space left on device"), 2, "No space left"), (KeyboardInterrupt(), 1, "Aborted")],
)
def test_a_full_disk_or_ctrl_c_leaves_the_earlier_result(atlas_model, tmp_path, monkeypatch, failure, status, message):
    def fail(content, path):
        Path(path).write_bytes(b"half")
        raise failure

    folder.write_analysis(out := tmp_path / "out", "atlas", {}, TRUTH, "earlier")
    earlier = {path.name: path.read_bytes() for path in out.iterdir()}
    write_image(IMAGE, tmp_path / "scan.nii")
    monkeypatch.setattr(folder, "write_segmentation", fail)
    ended, printed = command("atlas", "segment", tmp_path / "scan.nii", "--model", atlas_model, "-o", out)
    assert ended == status and message in printed
    assert {path.name: path.read_bytes() for path in out.iterdir()} == earlier


@pytest.mark.parametrize(
    ("failure", "message"), [(PermissionError, "may not be read"), (MemoryError, "does not fit into the free memory")]
)
def test_a_locked_or_too_large_file_is_not_called_damaged(tmp_path, monkeypatch, failure, message):
    def fail(*_):
        raise failure

    write_image(IMAGE, tmp_path / "scan.nrrd")
    monkeypatch.setattr(Path, "open", fail)
    with pytest.raises(InputError, match=message):
        read_image(tmp_path / "scan.nrrd")


def test_a_header_that_claims_too_many_bytes_is_refused(tmp_path):
    write_image(Image(np.zeros((2, 3, 4)), Grid.upright((2, 3, 4))), path := tmp_path / "a.nrrd")
    path.write_bytes(path.read_bytes().replace(b"4 3 2", b"1000 1000 1000", 1))
    with pytest.raises(InputError, match="past the limit"):
        read_image(path)
