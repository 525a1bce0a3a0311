import json
import re
import shutil
import subprocess
import warnings
from dataclasses import replace
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from click.testing import CliRunner
from inputs.exports import NAME, PATIENT_ID, SECRETS, noise, rectangle, write_enhanced, write_rtstruct, write_series
from pydicom.data import get_testdata_file
from pydicom.sr.codedict import codes

from anatomykit import InputError, compare
from anatomykit.atlas.scans import case_name, find_scans
from anatomykit.cli import main
from anatomykit.image import Image, Segmentation, Structure, read_image, read_segmentation, write_segmentation
from anatomykit.kidney.marks import STRUCTURES as KIDNEYS
from anatomykit.registration.affine import rotation
from anatomykit.results.folder import write_analysis

UPRIGHT = noise((8, 11, 13))  # its frames do not end on a byte
IMAGE = Image(UPRIGHT.array, UPRIGHT.grid.moved(rotation(0, 17)))
STRUCTURES = (
    Structure(2035, "Leber ä 肝", (0.8, 0.4, 0.2)),
    KIDNEYS["left"],
    Structure.numbered(8),
    Structure.numbered(9),
)


def drawn(grid=IMAGE.grid):
    """Two that overlap, one in two pieces far apart, and one that is empty."""
    masks = np.zeros((4, *grid.shape), bool)
    masks[0, 1:4, 2:9, 3:11] = masks[1, 2:5, 4:6, 1:5] = masks[2, 1, 0, :2] = masks[2, 6, 10, 12] = True
    return Segmentation.from_masks(grid, STRUCTURES, masks)


def export(image, folder, labels=None):
    write_analysis(folder, "test", {}, labels or drawn(), "", dicom=image)
    return folder / "segmentation.dcm"


@pytest.fixture(params=["classic", "enhanced"])
def scan(request, tmp_path):
    folder = tmp_path / "scan"
    write_series(IMAGE, folder) if request.param == "classic" else write_enhanced(IMAGE, folder / "IM1")
    return read_image(folder)


def test_a_segmentation_comes_back_with_its_values_names_codes_and_overlaps(scan, tmp_path):
    read = read_segmentation(export(scan.upright(), tmp_path / "out")).on(IMAGE.grid)
    assert [replace(each, color=()) for each in read.structures] == [replace(each, color=()) for each in STRUCTURES[:3]]
    assert np.allclose([each.color for each in read.structures], [each.color for each in STRUCTURES[:3]], atol=0.01)
    assert all(np.array_equal(read.mask(each.label), drawn().mask(each.label)) for each in STRUCTURES)


def test_each_frame_refers_to_the_slice_that_it_lies_on(scan, tmp_path):
    seg = highdicom.seg.segread(export(scan, tmp_path / "out"))
    sources = {(each := pydicom.dcmread(path)).SOPInstanceUID: each for path in (tmp_path / "scan").iterdir()}
    assert (seg.PatientName, seg.PatientID, seg.NumberOfFrames) == (NAME, PATIENT_ID, 8)
    for groups, frame in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array):
        named = groups.DerivationImageSequence[0].SourceImageSequence[0]
        source = sources[named.ReferencedSOPInstanceUID]
        assert source.FrameOfReferenceUID == seg.FrameOfReferenceUID
        if "ReferencedFrameNumber" in named:
            source = source.PerFrameFunctionalGroupsSequence[named.ReferencedFrameNumber - 1].PlanePositionSequence[0]
        assert source.ImagePositionPatient == groups.PlanePositionSequence[0].ImagePositionPatient
        k = round(IMAGE.grid.to_index(np.array(source.ImagePositionPatient))[0])
        label = STRUCTURES[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1].label
        assert np.array_equal(frame, drawn().mask(label)[k])


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
def test_dciodvfy_finds_no_error(scan, tmp_path):
    report = subprocess.run(["dciodvfy", export(scan, tmp_path / "out")], capture_output=True).stderr.decode("latin-1")
    assert "Segmentation" in report and [line for line in report.splitlines() if line.startswith("Error")] == []


def test_an_empty_result_is_exported_and_an_unusual_name_is_not_printed(tmp_path):
    write_series(IMAGE, tmp_path / "scan", PatientName="Ingrid Sjöberg")
    nothing = Segmentation((np.zeros(IMAGE.grid.shape, np.uint8),), IMAGE.grid, ())
    with warnings.catch_warnings(action="error"):
        path = export(read_image(tmp_path / "scan"), tmp_path / "out", nothing)
    assert pydicom.dcmread(path).PatientName == "Ingrid Sjöberg" and not read_segmentation(path).places


def test_export_is_refused_for_an_image_that_is_not_dicom(tmp_path):
    with pytest.raises(InputError, match="not read from DICOM"):
        export(IMAGE, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_highdicoms_own_segmentations_are_read(tmp_path, kind):
    blank = {"PatientSex": "", "AccessionNumber": ""}
    sources = [pydicom.dcmread(path) for path in write_series(IMAGE, tmp_path / "scan", **blank)]
    labels = np.zeros(IMAGE.grid.shape, np.uint8)
    labels[1, 2:5, 3:9], labels[4, 1:3, 5:], labels[7, 0] = 1, 1, 2
    liver = codes.SCT.AnatomicalStructure, codes.SCT.Liver, "MANUAL"
    segments = [highdicom.seg.SegmentDescription(n, f"part {n}", *liver) for n in (1, 2)]
    pixels = np.stack([labels == 1, labels == 2], -1) * 0.3 + 0.3 if kind == "FRACTIONAL" else labels
    highdicom.seg.Segmentation(sources, pixels, kind, segments, "1.2", 1, "1.3", 1, *"abcd").save_as(tmp_path / "seg")
    read = read_segmentation(tmp_path / "seg")
    assert np.array_equal(read.on(IMAGE.grid).flattened().array, labels)
    assert [each.name for each in read.structures] == ["part 1", "part 2"]
    assert "SCT^10200004^Liver" in read.structures[0].terminology


def test_frames_that_are_far_and_unevenly_apart_keep_their_slices(scan, tmp_path):
    labels = np.zeros(IMAGE.grid.shape, np.uint8)
    labels[[0, 3, 7], 2:5] = 1
    path = export(scan, tmp_path / "out", Segmentation.from_labels(Image(labels, IMAGE.grid)))
    assert np.array_equal(read_segmentation(path).on(IMAGE.grid).layers[0], labels)


def structure_set(folder, grid=IMAGE.grid, path=None):
    """A block with a hole, an island that overlaps it, and a point."""
    block = [rectangle(grid, k, *sides) for k in (2, 3, 4) for sides in (((1, 9), (2, 12)), ((3, 5), (4, 7)))]
    rois = {"Block": block, "Isocentre": [grid.to_world([[3, 3, 3]])], "Island": [rectangle(grid, 4, (0, 2), (0, 4))]}
    masks = np.zeros((2, *grid.shape), bool)
    masks[0, 2:5, 1:9, 2:12], masks[0, :, 3:5, 4:7], masks[1, 4, :2, :4] = True, False, True
    truth = Segmentation.from_masks(grid, [Structure.numbered(5, "block"), Structure.numbered(6, "island")], masks)
    return write_rtstruct(path or folder.parent / "RS", rois, pydicom.dcmread(next(folder.iterdir()))), truth


def test_contours_are_filled_on_the_scans_voxels_in_any_order_of_its_axes(scan, tmp_path):
    path, truth = structure_set(tmp_path / "scan")
    turned = Image(scan.array.transpose(2, 0, 1), type(scan.grid)((13, 8, 11), scan.grid.affine[:, [2, 0, 1, 3]]))
    for image in (scan, turned):
        read = read_segmentation(path, scan=image).on(IMAGE.grid)
        assert [(each.name, each.color) for each in read.structures] == [
            ("Block", (1, 0, 0.2)),
            ("Island", (1, 0, 0.2)),
        ]
        assert np.array_equal(read.mask(1), truth.mask(5)) and np.array_equal(read.mask(3), truth.mask(6))


def test_compare_takes_either_kind_on_either_side(scan, tmp_path):
    contours, truth = structure_set(tmp_path / "scan")
    write_segmentation(truth, plain := tmp_path / "truth.seg.nrrd")
    seg = export(scan, tmp_path / "out", truth)
    for pair in ((contours, plain), (plain, contours), (seg, contours), (contours, seg.parent), (seg, plain)):
        rows = json.loads(CliRunner().invoke(main, ["compare", *map(str, pair), "--json"]).output)
        assert [row["dice"] for row in rows] == [1, 1]
        assert rows[0]["volume_ml"] == pytest.approx(3 * 74 * 1.4 / 1000)


def test_contours_between_the_slices_or_with_no_scan_keep_their_volume(scan, tmp_path):
    contours, truth = structure_set(tmp_path / "scan")
    finer = truth.on(truth.grid.resized(np.multiply(truth.grid.shape, 3)))
    for other in (contours, finer):
        block = compare(other, contours)[0]
        assert block["dice"] > 0.9 and block["reference_volume_ml"] == pytest.approx(truth.volume_ml(5), rel=0.08)


def test_a_planning_systems_file_without_a_preamble_is_read():
    read = read_segmentation(get_testdata_file("rtstruct.dcm", download=False))
    assert read.structures[0].name == "patient" and read.volume_ml(1) == pytest.approx(40 * 30 * 3, rel=0.01)


def test_labels_of_another_scan_a_scan_as_labels_and_truncated_labels_are_refused(scan, tmp_path):
    write_series(IMAGE, tmp_path / "other")
    with pytest.raises(InputError, match="holds no labels"):
        read_segmentation(tmp_path / "other")
    for path in (structure_set(tmp_path / "scan")[0], export(scan, tmp_path / "out")):
        with pytest.raises(InputError, match="another frame of reference"):
            read_segmentation(path, scan=read_image(tmp_path / "other"))
        whole = path.read_bytes()
        for share in (0.05, 0.3, 0.6, 0.8):
            path.write_bytes(whole[: int(share * len(whole))])
            with pytest.raises(InputError, match=path.name):
                read_segmentation(path, scan=scan)


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_series(IMAGE, tmp_path / "export")
    structure_set(tmp_path / "export", path=tmp_path / "structures.dcm")
    page, names = (Path(__file__).parents[2] / "docs" / "dicom.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert capsys.readouterr().out.startswith("CT series 2 of 8 slices") and len(names["labels"].places) == 2


def test_an_atlas_folder_pairs_dicom_by_name_or_by_reference(tmp_path):
    atlases = tmp_path / "atlases"
    write_series(IMAGE, atlases / "A_image")
    truth = structure_set(atlases / "A_image", path=atlases / "A_labels.dcm")[1]
    write_series(IMAGE, atlases / "b")
    write_segmentation(truth, atlases / "b.seg.nrrd")
    write_series(IMAGE, atlases / "c" / "study" / "ct")
    write_series(noise(), atlases / "c" / "study" / "unlabelled")
    structure_set(atlases / "c" / "study" / "ct")
    write_enhanced(IMAGE, atlases / PATIENT_ID / "IM1")
    shutil.copy(export(read_image(atlases / PATIENT_ID), tmp_path / "out", truth), atlases / "SEG")
    scans = find_scans(atlases)
    assert [scan.name for scan in scans] == ["A", "b", "atlas 3", "c"]
    for image, labels in (scan.read() for scan in scans):
        assert np.array_equal(image.array, IMAGE.array)
        assert [row["dice"] for row in compare(labels, truth)] == [1, 1]
    assert [case_name(path) for path in (scans[0].image, scans[3].image, atlases / PATIENT_ID)] == ["A", "ct", ""]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda case: shutil.copy(case / "RS", case / "RS2"), "labels the same series"),
        (lambda case: shutil.rmtree(case / "ct"), "is not in the folder"),
        (lambda case: (case / "ct" / "S2I0003").unlink(), r"atlas 1 \(.*ct\): slice . of its 8 is missing"),
        (lambda case: (case / "RS").unlink(), "no series of this patient has labels"),
    ],
)
def test_an_unclear_export_is_refused_without_naming_the_patient(tmp_path, change, message):
    write_series(IMAGE, (case := tmp_path / "Sjöberg Ingrid") / "ct")
    structure_set(case / "ct")
    change(case)
    with pytest.raises(InputError, match=message) as caught:
        find_scans(tmp_path)[0].read()
    assert not [secret for secret in SECRETS if secret in str(caught.value)]
