import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from anatomykit import compare, register
from anatomykit.atlas.phantom import make_phantom
from anatomykit.image import read_image, write_image
from anatomykit.image.grid import apply_affine, scale_and_shift
from anatomykit.registration.affine import rotation

FIXED, FIXED_LABELS = make_phantom(0, spacing=7)
MOVING, MOVING_LABELS = make_phantom(1, spacing=7)


@pytest.mark.parametrize(
    ("method", "dice"), [("dense", 0.85), ("features", 0.68), ("affine", 0.65), ("intensity", 0.75)]
)
def test_every_method_carries_labels_over(method, dice, tmp_path):
    summary = register(MOVING, FIXED, tmp_path, labels=MOVING_LABELS, method=method).summary
    assert np.mean([row["dice"] for row in compare(tmp_path / "segmentation.seg.nrrd", FIXED_LABELS)]) > dice
    assert summary["folded_voxels_percent"] < 0.1
    assert not summary["warnings"]


@pytest.mark.parametrize("turn", [rotation(0, 30), rotation(2, 180)], ids=["tilted", "prone"])
def test_a_known_motion_is_recovered(turn):
    motion = scale_and_shift(shift=1000) @ turn
    found = register(replace(FIXED, grid=FIXED.grid.moved(motion)), FIXED)
    points = FIXED.grid.to_world(np.argwhere(FIXED_LABELS.layers[0]))
    assert np.linalg.norm(found.transform_points(points) - apply_affine(motion, points), axis=1).mean() < 1.5


def test_simpleitk_applies_the_transform_as_we_do(tmp_path):
    found = register(MOVING, FIXED, tmp_path / "out")
    transform = sitk.ReadTransform(str(tmp_path / "out/transform.h5"))
    points = FIXED.grid.to_world([[0, 0, 0], [12, 20, 30], np.array(FIXED.grid.shape) - 1])
    assert np.allclose([transform.TransformPoint(p) for p in points], found.transform_points(points), atol=0.01)
    for name, image in {"moving": MOVING, "fixed": FIXED}.items():
        write_image(image, tmp_path / f"{name}.nrrd")
    moving, fixed = (sitk.ReadImage(tmp_path / f"{name}.nrrd") for name in ("moving", "fixed"))
    theirs = sitk.GetArrayFromImage(sitk.Resample(moving, fixed, transform, defaultPixelValue=-1024))
    assert np.abs(theirs - read_image(tmp_path / "out/registered.nii.gz").array).max() <= 1


def test_unrelated_images_are_reported(tmp_path):
    clouds = ndimage.gaussian_filter(np.random.default_rng(0).random(FIXED.grid.shape), 1.5)
    register(replace(FIXED, array=clouds), FIXED, tmp_path)
    assert "failed" in json.loads((tmp_path / "result.json").read_text())["warnings"][0]
