import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs.exports import PATIENT_ID, SECRETS, new_uid, noise, write_enhanced, write_series
from pydicom import uid
from pydicom.data import get_testdata_file

from anatomykit import InputError
from anatomykit.image import Grid, Image, read_image, write_image
from anatomykit.image.dicom import list_series
from anatomykit.registration.affine import rotation

IMAGE = noise()
SCOUT = noise((1, 9, 9))


def same(read, image):
    read = read.oriented_like(image.grid)
    return read.grid.matches(image.grid) and np.array_equal(read.array, image.array)


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_image(path)
    assert not [secret for secret in SECRETS if secret in str(caught.value)]
    return str(caught.value)


@settings(max_examples=15)
@given(st.integers(0, 2), st.floats(-180, 180), st.sampled_from([0, 0.35]), st.sampled_from([1, -1]), st.booleans())
def test_any_stack_is_sorted_by_position_even_from_a_tilted_gantry(axis, angle, tilt, direction, enhanced):
    affine = IMAGE.grid.affine.copy()
    affine[1, 0] = tilt * affine[2, 0]
    affine[:3, 0] *= direction
    image = Image(IMAGE.array, Grid(IMAGE.grid.shape, affine).moved(rotation(axis, angle)))
    with tempfile.TemporaryDirectory(prefix="Müller 肝 ") as name:
        folder = Path(name)
        file = write_enhanced(image, folder / "IM1") if enhanced else write_series(image, folder)[3]
        for litter in ("._IM1", ".DS_Store", "notes.txt"):
            (folder / litter).write_bytes(b"\0" * 200)
        assert same(read_image(folder), image) and same(read_image(file), image)


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ],
)
def test_compression_changes_nothing(tmp_path, syntax):
    image = noise((4, 40, 36))
    write_series(image, tmp_path / "classic", syntax)
    assert same(read_image(tmp_path / "classic"), image)
    assert same(read_image(write_enhanced(image, tmp_path / "enhanced.DCM", syntax)), image)


@pytest.mark.parametrize("name", ["CT_small.dcm", "MR_small_bigendian.dcm", "MR_small_RLE.dcm", "MR_small_padded.dcm"])
def test_scanners_slices_are_read_as_simpleitk_reads_them(tmp_path, name):
    path = shutil.copy(get_testdata_file(name, download=False), tmp_path / name)
    ours, theirs = read_image(path), sitk.ReadImage(path)
    assert np.array_equal(ours.array, sitk.GetArrayFromImage(theirs))
    assert np.allclose(ours.grid.to_world([0, 5, 9]), theirs.TransformIndexToPhysicalPoint((9, 5, 0)))


def test_files_without_a_preamble_are_read(tmp_path):
    for path in write_series(IMAGE, tmp_path, uid.ImplicitVRLittleEndian):
        dataset = pydicom.dcmread(path)
        dataset.preamble, dataset.file_meta = None, pydicom.FileMetaDataset()
        dataset.save_as(path, implicit_vr=True)
    assert same(read_image(tmp_path), IMAGE)


def test_each_slice_has_its_own_rescale_and_unused_bits_are_ignored(tmp_path):
    stored = np.full(IMAGE.grid.shape[1:], 0x8FFE, "<u2").tobytes()  # -2 in 12 bits, under an overlay's bit
    write_series(
        IMAGE, tmp_path, each=lambda k: {"RescaleSlope": 1 + k // 3 / 4}, PixelData=stored, PixelRepresentation=1
    )
    assert read_image(tmp_path).array[:, 0, 0].tolist() == [-1026] * 3 + [-1026.5] * 3


@pytest.mark.parametrize(("intercept", "kind"), [(0, np.float32), (-32768, np.int16)])
def test_large_unsigned_values_do_not_wrap(tmp_path, intercept, kind):
    stored = np.full(IMAGE.grid.shape[1:], 60000, "<u2").tobytes()
    write_series(IMAGE, tmp_path, PixelData=stored, BitsStored=16, RescaleIntercept=intercept, Modality="MR")
    array = read_image(tmp_path).array
    assert array.dtype == kind and (array == 60000 + intercept).all()


def test_positions_rounded_to_a_tenth_of_a_millimetre_are_an_even_stack(tmp_path):
    image = noise((41, 4, 4), (0.625, 1, 1))
    write_series(image, tmp_path, each=lambda k: {"ImagePositionPatient": [-30, 12, round(800 + 0.625 * k, 1)]})
    assert same(read_image(tmp_path), image)


def test_scouts_reports_copies_and_other_modalities_are_passed_over(tmp_path):
    paths = write_series(IMAGE, tmp_path / "a" / "b", SeriesInstanceUID="1.2")
    shutil.copy(paths[0], paths[0].with_name("copy"))
    write_series(SCOUT, paths[0].parent, SeriesNumber=1, SeriesInstanceUID="1.2", ImageType=["ORIGINAL", "LOCALIZER"])
    write_series(noise((5, 4, 4)), tmp_path, SeriesNumber=3, SeriesDescription="3-Plane Loc", Modality="MR")
    write_series(SCOUT, tmp_path, SeriesNumber=999, ImagePositionPatient=None, SeriesDescription="Dose report")
    write_series(IMAGE, tmp_path, SeriesNumber=4, Modality="PT")
    assert same(read_image(tmp_path), IMAGE)
    assert [same(read_image(series.path), IMAGE) for series in list_series(tmp_path)] == [True]


def test_several_series_are_named_without_the_patient_and_a_file_chooses(tmp_path):
    write_series(IMAGE, tmp_path, SeriesDescription="Arterial")
    other = noise(seed=1)
    files = write_series(other, tmp_path / f"SJÖBERG_{PATIENT_ID}", SeriesNumber=3, SeriesDescription="Venous Ingrid")
    message = refusal(tmp_path)
    assert "CT series 2 'Arterial' of 6 slices (S2I0000)" in message and "series 3 'Venous ***'" in message
    assert "SJÖBERG" not in message and same(read_image(files[2]), other)


def test_the_echoes_of_one_series_are_volumes_of_their_own(tmp_path):
    for number, seed in enumerate((0, 1)):
        for path in write_series(noise(seed=seed), tmp_path, SeriesInstanceUID="1.2", EchoTime=2 + seed, Modality="MR"):
            path.rename(path.with_name(f"{number}{path.name}"))
    assert "it holds 2 series" in refusal(tmp_path)
    assert [same(read_image(each.path), noise(seed=n)) for n, each in enumerate(list_series(tmp_path))] == [True, True]


def test_a_nested_export_is_listed_by_volume(tmp_path):
    write_series(IMAGE, tmp_path / "p1" / "study" / "ct")
    shutil.copytree(tmp_path / "p1", tmp_path / "p2")
    write_enhanced(IMAGE, tmp_path / "p3" / "one")
    (spread := tmp_path / "p4" / "second").mkdir(parents=True)
    for path in write_series(IMAGE, tmp_path / "p4" / "first")[3:]:
        path.rename(spread / path.name)
    found = list_series(tmp_path)
    assert [series.path.relative_to(tmp_path).parts[0] for series in found] == ["p1", "p2", "p3", "p4"]
    assert all(same(read_image(series.path), IMAGE) for series in found)


@pytest.mark.parametrize(("lost", "message"), [([2], "slice 3 of its 6 is missing"), ([1, 2], "2 of its 6 slices")])
def test_missing_slices_are_named(tmp_path, lost, message):
    paths = write_series(IMAGE, tmp_path)
    for k in lost:
        paths[k].unlink()
    assert message in refusal(tmp_path)


@pytest.mark.parametrize(
    ("elements", "message"),
    [
        ({"each": lambda k: {"ImagePositionPatient": [0, 0, [0, 3, 6, 9, 13.4, 17.8][k]]}}, r"(3 to 4.4 mm apart)"),
        ({"each": lambda k: {"ImagePositionPatient": [0, 0, k // 2], "SOPInstanceUID": new_uid()}}, "2 volumes"),
        ({"Rows": 60000, "Columns": 60000}, "past the limit"),
        ({"Rows": 8000, "Columns": 8000}, "truncated"),
        ({"PixelSpacing": [0, 0]}, "no size"),
        ({"Modality": "PT"}, "another kind (PT)"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "MOSAIC"]}, "mosaics"),
        ({"ImageOrientationPatient": None}, "no place in the patient"),
    ],
)
def test_what_is_no_single_volume_is_refused(tmp_path, elements, message):
    write_series(IMAGE, tmp_path, **elements)
    assert message in refusal(tmp_path)


def test_an_enhanced_file_of_two_volumes_is_refused(tmp_path):
    assert "2 volumes" in refusal(write_enhanced(IMAGE, tmp_path / "a", slices=[*range(6)] * 2))


@pytest.mark.parametrize("kept", [0, 100, 140, 300, 500, 700, -20])
def test_a_truncated_last_slice_is_never_dropped(tmp_path, kept):
    paths = write_series(IMAGE, tmp_path)
    paths[-1].write_bytes(paths[-1].read_bytes()[:kept])
    assert f"{paths[-1].name}: the file is truncated" in refusal(paths[0])
    assert len(list_series(tmp_path)) == 1


@pytest.mark.filterwarnings("ignore:End of file")
def test_a_truncated_compressed_slice_spoils_its_own_series_only(tmp_path):
    whole, cut = (write_series(IMAGE, tmp_path, uid.RLELossless, SeriesNumber=number) for number in (2, 3))
    cut[0].write_bytes(cut[0].read_bytes()[:-30])
    assert same(read_image(whole[0]), IMAGE) and f"{cut[0].name}: the file is truncated" in refusal(cut[1])


def test_an_empty_folder_and_an_unknown_file_are_refused(tmp_path):
    assert "no DICOM file" in refusal(tmp_path)
    (tmp_path / "scan.txt").write_text("words " * 50)
    assert "not a known image format" in refusal(tmp_path / "scan.txt")


def test_reading_other_formats_imports_no_dicom_code(tmp_path):
    write_image(IMAGE, tmp_path / "a.nrrd")
    code = (
        "import sys, anatomykit.image as i, anatomykit.atlas.scans, anatomykit.results.folder; i.read_image('a.nrrd')"
    )
    code += "; print({'pydicom', 'highdicom'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "set()"
