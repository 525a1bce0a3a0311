import itertools

import nibabel
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kidney.children import displayed
from kidney.dicom_files import ANTERIOR, POSTERIOR, coded, item, write_nm
from matplotlib import colormaps

from anatomykit import InputError
from anatomykit.image import Grid, Image, write_image
from anatomykit.image.planar import flat_grid
from anatomykit.kidney import analyze, read_scan

BEHIND = np.random.default_rng(0).poisson(3, (40, 48)).astype(np.uint16)
BEHIND[10:20, 5:12] += 300
FRONT = BEHIND[:, ::-1] // 2
OBLIQUE = {"ImageOrientationPatient": [-0.7071, 0.7071, 0, 0, 0, -1]}


@pytest.mark.parametrize(
    "detectors",
    [
        (ANTERIOR, POSTERIOR),
        (coded("399321004", "Vorn"), coded("399001007", "Hinten")),
        (coded("Anterior", "Anterior") | ANTERIOR, coded("Posterior", "Posterior") | ANTERIOR),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_both_detectors_are_read_from_one_file(detectors, order, tmp_path):
    scan = read_scan(write_nm(tmp_path / "IM1", *(FRONT, BEHIND)[::order], detectors=detectors[::order], pixel_mm=2.4))
    np.testing.assert_array_equal(scan.pixels, BEHIND)
    np.testing.assert_array_equal(scan.opposite, BEHIND // 2)
    assert scan.counts and scan.pixel_mm.tolist() == [2.4, 2.4]


def test_a_folder_gives_its_two_views_and_leaves_the_rest_out(tmp_path):
    write_nm(tmp_path / "a", FRONT, detectors=[{}], ImageID="DMSA_ANT")
    write_nm(tmp_path / "b", BEHIND, detectors=[{}], PatientOrientation=["R", "F"])
    write_nm(tmp_path / "c", FRONT, detectors=[POSTERIOR], SeriesDescription="LPO")
    write_nm(tmp_path / "d", FRONT, ImageType=["ORIGINAL", "PRIMARY", "TOMO", "EMISSION"])
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(scan.pixels, BEHIND)
    np.testing.assert_array_equal(scan.opposite, BEHIND // 2)
    assert "oblique" in scan.notes[0]


def test_the_scatter_window_is_passed_over(tmp_path):
    spans = [item(EnergyWindowLowerLimit=low, EnergyWindowUpperLimit=low + 21) for low in (108, 129)]
    windows = {"EnergyWindowInformationSequence": [item(EnergyWindowRangeSequence=[span]) for span in spans]}
    path = write_nm(
        tmp_path / "a",
        FRONT,
        BEHIND,
        detectors=[POSTERIOR],
        DetectorVector=[1, 1],
        EnergyWindowVector=[1, 2],
        **windows,
    )
    np.testing.assert_array_equal(read_scan(path).pixels, BEHIND)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"detectors": [OBLIQUE]}, "only oblique"),
        ({"detectors": [{"StartAngle": 45}]}, "only oblique"),
        ({"detectors": [coded("399136008", "Left posterior oblique")]}, "only oblique"),
        ({"detectors": [POSTERIOR | {"CollimatorType": "PINH"}]}, "only pinhole"),
        ({"detectors": [ANTERIOR]}, "says that the view is anterior"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "RECON TOMO", "EMISSION"]}, "SPECT"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "DYNAMIC", "EMISSION"]}, "dynamic"),
        ({"RadiopharmaceuticalInformationSequence": [item(Radiopharmaceutical="Tc99m-HDP")]}, "bone scan"),
        ({"Modality": "CT"}, "another kind"),
        ({"Rows": 60000, "Columns": 60000}, "past the limit"),
        ({"PixelData": b"\0" * 100}, "truncated"),
        ({"PixelData": bytes(BEHIND.nbytes)}, "blank"),
    ],
)
def test_what_cannot_be_measured_is_refused_even_with_a_view(fields, reason, tmp_path):
    with pytest.raises(InputError, match=reason):
        read_scan(write_nm(tmp_path / "a.dcm", BEHIND, **{"detectors": [POSTERIOR]} | fields), "posterior")


def test_views_are_never_guessed_or_mixed_between_patients(tmp_path):
    unstated = write_nm(tmp_path / "a", FRONT, BEHIND, detectors=[{}, {}], SeriesDescription="ANT/POST")
    with pytest.raises(InputError, match="view is not stated"):
        read_scan(unstated)
    np.testing.assert_array_equal(read_scan(unstated, "anterior").pixels, BEHIND)
    one = write_nm(tmp_path / "b", BEHIND, detectors=[POSTERIOR])
    with pytest.raises(InputError, match="several views"):
        read_scan([one, one])
    with pytest.raises(InputError, match="different patients"):
        read_scan([one, write_nm(tmp_path / "c", FRONT, detectors=[ANTERIOR], PatientID="other")])


@given(
    st.sampled_from(list(itertools.permutations(range(3)))), st.tuples(*[st.sampled_from([1, -1])] * 3), st.booleans()
)
def test_any_axis_order_gives_the_same_scan_and_comes_back_on_its_grid(order, flips, coronal):
    matrix = np.array([[-2.0, 0, 0, 9], [0, 0, 1, 7], [0, -2, 0, 5], [0, 0, 0, 1]])
    grid = Grid.from_ijk((1, *BEHIND.shape), matrix) if coronal else flat_grid(BEHIND.shape, 2, 2)
    array = BEHIND[None].transpose(order)
    stored = Image(array, Grid(array.shape, grid.affine[:, [*order, 3]])).crop(
        tuple(slice(None, None, f) for f in flips)
    )
    scan = read_scan(stored, "posterior")
    np.testing.assert_array_equal(scan.pixels, BEHIND)
    np.testing.assert_array_equal(scan.to_input(scan.pixels).array, stored.array)


def test_a_nifti_has_millimetres_only_if_its_spacing_is_no_placeholder(tmp_path):
    write_image(Image(BEHIND[None], flat_grid(BEHIND.shape)), tmp_path / "a.nii.gz")
    nibabel.save(nibabel.Nifti1Image(BEHIND.T, np.diag([2.0, 2, 1, 1])), tmp_path / "b.nii")
    assert read_scan(tmp_path / "a.nii.gz", "posterior").pixel_mm is None
    assert read_scan(tmp_path / "a.nii.gz", "posterior", 1.0).pixel_mm.tolist() == [1, 1]
    scan = read_scan(tmp_path / "b.nii", "posterior")
    assert scan.counts and scan.pixel_mm.tolist() == [2, 2]
    np.testing.assert_array_equal(scan.pixels, BEHIND)


EXPORTS = {
    "plain.png": lambda grey: PIL.Image.fromarray(grey),
    "Bild 腎.JPG": lambda grey: PIL.Image.fromarray(grey).convert("RGB"),
    "inverted.png": lambda grey: PIL.Image.fromarray(255 - grey).convert("RGBA"),
    "sixteen.png": lambda grey: PIL.Image.fromarray(grey.astype(np.uint16) * 257),
    "margin.png": lambda grey: PIL.Image.fromarray(np.pad(grey, 70, constant_values=255)),
    "screenshot.png": lambda grey: PIL.Image.fromarray(grey).resize((900, 900), PIL.Image.Resampling.BICUBIC),
    "coarse.png": lambda grey: PIL.Image.fromarray(grey).reduce(2),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_result_of_its_counts_marked_as_approximate(name, patient, result, tmp_path):
    EXPORTS[name](displayed(patient.posterior)).save(tmp_path / name, quality=90)
    summary, counted = analyze(tmp_path / name, view="posterior").summary, analyze(patient.scan(False)).summary
    assert summary["split_function_percent"] == pytest.approx(counted["split_function_percent"], abs=0.7)
    assert summary["split_function_approximate"] and not counted["split_function_approximate"]
    assert summary["abnormal_reasons"][-1] in counted["abnormal_reasons"]
    assert [each["length_mm"] for each in summary["kidneys"]] == [None, None]


def test_a_colour_map_and_several_views_in_one_picture_are_refused(patient, tmp_path):
    grey = displayed(patient.posterior)
    PIL.Image.fromarray(colormaps["hot"](grey, bytes=True)).save(tmp_path / "hot.png")
    PIL.Image.fromarray(np.hstack([grey, displayed(patient.anterior)])).save(tmp_path / "two.png")
    for name, reason in {"hot.png": "colour map", "two.png": "several views"}.items():
        with pytest.raises(InputError, match=reason):
            analyze(tmp_path / name, view="posterior")


def test_real_files_of_other_studies_are_refused(real_data, tmp_path):
    import pydicom

    for path in (real_data / "nm_dicom").iterdir():
        with pytest.raises(InputError, match="whole-body"):
            analyze(path, view="posterior")
    bones = pydicom.dcmread(real_data / "nm_dicom" / "ge_wholebody_bone_jpeg_lossless.dcm").pixel_array
    for rows in (slice(None), slice(60, 316), slice(250, 506), slice(500, 756)):
        PIL.Image.fromarray(displayed(bones[rows])).save(tmp_path / "bones.png")
        with pytest.raises(InputError, match="bone scan"):
            analyze(tmp_path / "bones.png", view="posterior")
