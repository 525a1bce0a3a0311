"""What users bring to the pericardium, from the file to the fat's volume."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from inputs.exports import SECRETS, write_series
from strategies import reoriented

from anatomykit import InputError, atlas, compare
from anatomykit.atlas import pericardium
from anatomykit.atlas.pericardium.phantom import make_phantom
from anatomykit.cli import main
from anatomykit.image import Image, read_image
from anatomykit.image.grid import scale_and_shift
from anatomykit.results.dicom_seg import write_seg

FAT = "fat_volume_ml"
SPACING_MM = 3.0


@pytest.fixture(scope="module")
def chest():
    image, sac = make_phantom(0, SPACING_MM)
    return replace(image, array=image.array.clip(-1024, 3071).round().astype(np.int16)), sac


@pytest.fixture(scope="module")
def model():
    return atlas.build([atlas.LabelledScan(f"p{seed}", *make_phantom(seed, SPACING_MM)) for seed in (1, 2)], steps=0)


def test_a_series_and_its_segmentation_give_the_same_fat_and_a_dicom_result(chest, tmp_path):
    image, sac = chest
    write_series(image, scan := tmp_path / "CT ä")
    write_seg(sac, read_image(scan).dicom, tmp_path / "sac")
    words = "pericardium", scan, "--sac", tmp_path / "sac", "-o", (out := tmp_path / "out"), "--dicom"
    printed = CliRunner().invoke(main, list(map(str, words))).output
    texts = [printed, *((out / name).read_text("utf-8") for name in ("result.json", "report.html"))]
    assert json.loads(texts[1])[FAT] == pytest.approx(pericardium.measure(image, sac=sac).summary[FAT], rel=1e-4)
    assert [row["dice"] for row in compare(out / "segmentation.dcm", out / "segmentation.seg.nrrd")] == [1, 1]
    assert not [secret for secret in (SECRETS[0], *SECRETS[2:]) for text in texts if secret in text]


def test_other_axes_a_distant_origin_and_padding_change_nothing(chest, model):
    image = chest[0]
    padded = np.where(image.array < -1000, -3024, image.array).astype(np.float32)
    padded[0, 0, 0] = np.nan
    awkward = reoriented(Image(padded, image.grid.moved(scale_and_shift(shift=1000))), (2, 0, 1), (-1, 1, 1))
    found, expected = (pericardium.measure(each, model) for each in (awkward, image))
    assert found.segmentation.grid.matches(awkward.grid)
    assert found.summary[FAT] == pytest.approx(expected.summary[FAT], rel=0.02)


@pytest.mark.parametrize(("scale", "message"), [(0, "blank"), (1, "not CT")])
def test_a_blank_image_or_an_mri_is_refused(chest, model, tmp_path, scale, message):
    with pytest.raises(InputError, match=message):
        pericardium.measure(replace(chest[0], array=scale * (chest[0].array.clip(-200) + 200)), model, tmp_path / "out")
    assert not (tmp_path / "out").exists()
