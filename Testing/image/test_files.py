import gzip
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from strategies import images

from anatomykit import InputError
from anatomykit.image import (
    Grid,
    Image,
    Segmentation,
    Structure,
    read_image,
    read_segmentation,
    write_image,
    write_segmentation,
)
from anatomykit.registration.affine import rotation

SUFFIXES = [".nii.gz", ".nii", ".nrrd", ".mha", ".mhd"]


@pytest.fixture
def image():
    array = np.random.default_rng(0).integers(-1000, 1000, (9, 10, 11), np.int16)
    return Image(array, Grid.upright(array.shape, (3, 1.5, 1), (5, -7, 900)).moved(rotation(0, 20)))


@given(
    images([np.uint8, np.int16, np.uint16, np.float32, np.float64]), st.sampled_from([*SUFFIXES, ".NII.GZ", ".NRRD"])
)
def test_an_image_survives_every_format(image, suffix):
    with tempfile.TemporaryDirectory(prefix="Müller 肝臓 ") as folder:
        write_image(image, path := Path(folder) / f"größe 1{suffix}")
        read = read_image(path)
    assert read.array.dtype == image.array.dtype
    assert np.array_equal(read.array, image.array)
    assert read.grid.matches(image.grid)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_simpleitk_agrees_on_where_voxels_lie(image, suffix, tmp_path):
    write_image(image, tmp_path / f"ours{suffix}")
    theirs = sitk.ReadImage(tmp_path / f"ours{suffix}")
    assert np.allclose(theirs.TransformIndexToPhysicalPoint((3, 2, 1)), image.grid.to_world([1, 2, 3]), atol=1e-3)
    assert theirs[3, 2, 1] == image.array[1, 2, 3]
    sitk.WriteImage(theirs, tmp_path / f"theirs{suffix}")
    assert read_image(tmp_path / f"theirs{suffix}").grid.matches(image.grid)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_fourth_axis_is_read_only_with_one_volume(image, suffix, tmp_path):
    volume = sitk.GetImageFromArray(image.array)
    sitk.WriteImage(sitk.JoinSeries([volume]), tmp_path / f"one{suffix}")
    sitk.WriteImage(sitk.JoinSeries([volume, volume]), tmp_path / f"two{suffix}")
    assert np.array_equal(read_image(tmp_path / f"one{suffix}").array, image.array)
    with pytest.raises(InputError, match="2 volumes"):
        read_image(tmp_path / f"two{suffix}")


def test_nifti_scaling_units_and_byte_order_are_applied(tmp_path):
    header = nibabel.Nifti1Header(endianness=">")
    file = nibabel.Nifti1Image(np.full((3, 4, 5), 600, np.int16), np.diag([0.001, 0.002, 0.003, 1]), header, dtype="i2")
    file.header.set_slope_inter(2, -1024)
    file.header.set_xyzt_units("meter")
    file.to_filename(tmp_path / "scaled.nii")
    read = read_image(tmp_path / "scaled.nii")
    assert (read.array == 176).all()
    assert np.allclose(read.grid.spacing, [3, 2, 1])


def test_a_volume_without_orientation_is_refused(tmp_path):
    nibabel.Nifti1Image(np.ones((3, 4, 5), np.int16), None).to_filename(tmp_path / "bare.nii")
    with pytest.raises(InputError, match="left and right are unknown"):
        read_image(tmp_path / "bare.nii")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize("kept", [0, 0.05, 0.7])
def test_a_truncated_file_is_refused_by_name(image, suffix, kept, tmp_path):
    write_image(image, path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"cut\{suffix}"):
        read_image(path)


def test_a_flipped_bit_in_a_compressed_file_is_noticed(image, tmp_path):
    write_image(image, tmp_path / "plain.nii")
    packed = bytearray(gzip.compress((tmp_path / "plain.nii").read_bytes() * 20, compresslevel=0))
    packed[1000] ^= 1
    (tmp_path / "bit.nii.gz").write_bytes(packed)
    with pytest.raises(InputError, match="damaged"):
        read_image(tmp_path / "bit.nii.gz")


@pytest.mark.parametrize(
    ("suffix", "honest", "absurd"),
    [
        (".nii", np.int16([3, 11, 10, 9]).tobytes(), np.int16([3, 10000, 10000, 10000]).tobytes()),
        (".nrrd", b"11 10 9", b"10000 10000 10000"),
        (".mha", b"11 10 9", b"10000 10000 10000"),
    ],
    ids=["nifti", "nrrd", "metaimage"],
)
def test_an_absurd_header_is_refused(image, suffix, honest, absurd, tmp_path):
    write_image(image, path := tmp_path / f"huge{suffix}")
    path.write_bytes(path.read_bytes().replace(honest, absurd, 1))
    with pytest.raises(InputError, match="past the limit"):
        read_image(path)


def test_labels_keep_sparse_values_stored_as_floats(image, tmp_path):
    values = np.float32([0, 8, 2035, 70000])[image.array % 4]
    write_image(Image(values, image.grid), tmp_path / "labels.nii.gz")
    labels = read_segmentation(tmp_path / "labels.nii.gz", {8: "eight"})
    assert [(s.label, s.name) for s in labels.structures] == [
        (8, "eight"),
        (2035, "Label 2035"),
        (70000, "Label 70000"),
    ]
    assert labels.volume_ml(70000) == pytest.approx((values == 70000).sum() * 4.5 / 1000, rel=1e-4)


@pytest.mark.parametrize(("value", "cause"), [(1.5, "fractional .* 1.5"), (-1, "out-of-range"), (np.nan, "nan")])
def test_impossible_labels_are_refused(image, value, cause):
    values = np.zeros(image.grid.shape)
    values[4, 5, 6] = value
    with pytest.raises(InputError, match=cause):
        Segmentation.from_labels(Image(values, image.grid))


def test_a_segmentation_keeps_names_colours_terminology_and_overlaps(image, tmp_path):
    structures = (
        Structure(3, "Leber \\n 肝臓 := <b>", (0.5, 0.25, 1.0), "List~SCT^1^A~SCT^10200004^Liver~^^~Regions~^^~^^"),
        Structure(300, "tumour", (1.0, 0.0, 0.0)),
        Structure(7, "empty", (0.0, 0.0, 0.0)),
    )
    masks = [image.array > 0, image.array > 500, image.array > 5000]
    write_segmentation(Segmentation.from_masks(image.grid, structures, masks), tmp_path / "both.seg.nrrd")
    read = read_segmentation(tmp_path / "both.seg.nrrd")
    assert read.structures == structures
    assert all(np.array_equal(read.mask(s.label), mask) for s, mask in zip(structures, masks))
    assert np.array_equal(read.flattened().array, np.select(masks[::-1], [7, 300, 3]))


def test_segments_that_share_a_value_in_different_layers_stay_apart(image, tmp_path):
    layers = np.stack([image.array > 0, image.array > 500], -1).astype(np.uint8)
    file = sitk.GetImageFromArray(layers, isVector=True)
    for n in range(2):
        for key, value in {"ID": f"s{n}", "Name": f"part {n}", "LabelValue": "1", "Layer": str(n)}.items():
            file.SetMetaData(f"Segment{n}_{key}", value)
    sitk.WriteImage(file, tmp_path / "layers.seg.nrrd")
    read = read_segmentation(tmp_path / "layers.seg.nrrd")
    assert [int(read.mask(s.label).sum()) for s in read.structures] == layers.sum((0, 1, 2)).tolist()
