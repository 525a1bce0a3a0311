import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from click.testing import CliRunner
from inputs.exports import rectangle, write_rtstruct, write_series
from scipy import ndimage

from anatomykit import InputError
from anatomykit.atlas import pericardium
from anatomykit.cli import main
from anatomykit.image import Grid, Image, Segmentation, Structure, write_image, write_segmentation


def summary(image, sac, **settings):
    return pericardium.measure(image, sac=sac, **settings).summary


@pytest.mark.parametrize("upper", [-30, -50, 0])
def test_fat_is_the_scans_own_voxels_between_the_levels(heart, upper):
    image, sac = heart
    fat = sac.mask(1) & (image.array >= -190) & (image.array <= upper)
    result = pericardium.measure(image, sac=sac, upper_hu=upper)
    assert np.array_equal(result.segmentation.mask(2), fat)
    assert result.summary["fat_volume_ml"] == pytest.approx(fat.sum() * 0.027)
    assert result.summary["fat_mean_hu"] == pytest.approx(image.array[fat].mean(), abs=0.01)
    assert result.summary["fat_range_hu"] == [-190, upper] and result.summary["warnings"] == []


def test_an_outline_or_another_axis_order_gives_the_same_fat(heart):
    image, sac = heart
    outline = sac.mask(1) & ~ndimage.binary_erosion(sac.mask(1), np.ones((1, 3, 3)))
    turned = Image(
        image.array.transpose(2, 0, 1), Grid(image.array.transpose(2, 0, 1).shape, image.grid.affine[:, [2, 0, 1, 3]])
    )
    assert summary(image, Segmentation.from_masks(image.grid, sac.structures, [outline])) == summary(image, sac)
    assert summary(turned.crop((slice(None, None, -1),) * 3), sac) == summary(image, sac)


def test_the_sac_is_told_by_name_and_never_guessed(heart):
    image, sac = heart
    layers = (np.where(sac.mask(1), 7, 3).astype(np.uint8),)
    named = Segmentation(layers, image.grid, (Structure.numbered(3, "rest"), Structure.numbered(7, "Pericardium ")))
    unnamed = replace(named, structures=(Structure.numbered(3), Structure.numbered(7)))
    assert summary(image, named) == summary(image, unnamed, structures=["7"]) == summary(image, sac)
    with pytest.raises(InputError, match="not clear which"):
        summary(image, unnamed)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda hu: hu + 1024, "not CT in Hounsfield"),
        (lambda hu: hu.clip(-160, 240), "Hounsfield|cut off"),
        (np.zeros_like, "blank"),
    ],
)
def test_other_units_are_refused(heart, change, cause, tmp_path):
    image, sac = heart
    with pytest.raises(InputError, match=cause):
        pericardium.measure(replace(image, array=change(image.array)), output=tmp_path / "out", sac=sac)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("upper", [30, -190, float("nan")])
def test_a_level_that_is_not_fat_is_refused(heart, upper):
    with pytest.raises(InputError, match="upper level"):
        summary(*heart, upper_hu=upper)


def test_a_sac_cut_by_the_scans_end_or_its_padding_is_reported(heart):
    image, sac = heart
    padded = image.array.copy()
    padded[..., 42:] = -2048
    for part in (image.crop((slice(25, None), slice(None), slice(None))), replace(image, array=padded)):
        found = summary(part, sac)
        assert found["truncated"] and "partly out of view" in found["warnings"][0]


def test_skipped_slices_and_a_sac_without_lungs_are_reported(heart):
    image, sac = heart
    sparse = sac.layers[0].copy()
    sparse[::2] = 0
    assert "missing on some slices" in summary(image, replace(sac, layers=(sparse,)))["warnings"][0]
    solid = np.where(image.array < -200, 40, image.array)
    solid[:, :4] = image.array[:, :4].clip(max=-990)
    assert "little lung" in summary(replace(image, array=solid), sac)["warnings"][0]


def test_radiotherapy_contours_are_filled_on_the_scans_own_voxels(heart, tmp_path):
    image, box = heart[0], np.s_[15:40, 14:44, 16:52]
    header = pydicom.dcmread(write_series(image, scan := tmp_path / "scan")[0])
    contours = [rectangle(image.grid, k, (14, 44), (16, 52)) for k in range(15, 40)]
    result = pericardium.measure(scan, sac=write_rtstruct(tmp_path / "RS", {"Heart": contours}, header))
    assert result.segmentation.mask(1).sum() == image.array[box].size
    assert result.segmentation.mask(2).sum() == ((image.array[box] >= -190) & (image.array[box] <= -30)).sum()


def test_the_command_measures_its_own_result_again(heart, tmp_path):
    write_image(heart[0], scan := tmp_path / "scan.nrrd")
    write_segmentation(heart[1], sac := tmp_path / "sac.nii.gz")
    for name in ("first", "second"):
        done = CliRunner().invoke(main, ["pericardium", str(scan), "--sac", str(sac), "-o", str(tmp_path / name)])
        assert done.exit_code == 0 and "from -190 to -30 HU" in done.output
        result = json.loads((tmp_path / name / "result.json").read_text())
        assert result["fat_volume_ml"] == pytest.approx(summary(*heart)["fat_volume_ml"], abs=0.002)
        assert f"{result['fat_volume_ml']:.1f}" in (tmp_path / name / "report.html").read_text()
        sac = tmp_path / name / "segmentation.seg.nrrd"
