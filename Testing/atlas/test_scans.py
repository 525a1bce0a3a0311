import json

import pytest

from anatomykit import InputError
from anatomykit.atlas.phantom import make_phantom
from anatomykit.atlas.scans import LabelledScan, find_scans
from anatomykit.image.grid import scale_and_shift


def folder_with(root, *names):
    for name in names:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("image", "labels"),
    [
        ("Case 1_image.nii.gz", "Case 1_labels.nrrd"),
        ("Case 1_Image.NII", "case 1_LABELS.NII"),
        ("imagesTr/Case 1_0000.nii.gz", "labelsTr/Case 1.nii.gz"),
        ("Case 1.nrrd", "Case 1.seg.nrrd"),
        ("Case 1_image.mha", "Case 1_labels.seg.nrrd"),
        ("Case 1.nrrd", "Case 1 Segmentation.seg.nrrd"),
    ],
)
def test_every_layout_is_found(tmp_path, image, labels):
    [scan] = find_scans(folder_with(tmp_path, image, labels, "notes.txt", "._x_image.nii"))
    assert (scan.name, scan.image, scan.labels) == ("Case 1", tmp_path / image, tmp_path / labels)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "holds no atlases"),
        (["a_image.nii"], "a_image.nii: this atlas has no labels"),
        (["a.nii", "a_labels.nii", "b_labels.nii"], "b_labels.nii: these labels have no image"),
        (["a.nii", "a_labels.nii", "a.seg.nrrd"], "same case"),
        (["imagesTr/a_0000.nii", "imagesTr/a_0001.nii", "labelsTr/a.nii"], "one channel"),
    ],
)
def test_an_unclear_folder_is_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        find_scans(folder_with(tmp_path, *names))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.json", {"7": "Milz ä"}),
        ("Labels.JSON", {"Milz ä": 7}),
        ("dataset.json", {"name": "x", "labels": {"Milz ä": 7, "a region": [7, 8]}}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_are_read_in_either_direction(tmp_path, name, content, encoding):
    (tmp_path / name).write_text(json.dumps(content, ensure_ascii=False), encoding)
    assert find_scans(folder_with(tmp_path, "a.nii", "a_labels.nii"))[0].names == {7: "Milz ä"}


@pytest.mark.parametrize("shift", [0.00004, 5000])
def test_labels_may_be_a_rounding_error_off_but_not_elsewhere(shift):
    image, labels = make_phantom(0, spacing=12)
    shifted = labels.flattened()
    scan = LabelledScan("a", image, type(shifted)(shifted.array, shifted.grid.moved(scale_and_shift(shift=shift))))
    if shift < 1:
        assert (scan.read()[1].layers[0] == labels.layers[0]).all()
    else:
        with pytest.raises(InputError, match="outside their image"):
            scan.read()
