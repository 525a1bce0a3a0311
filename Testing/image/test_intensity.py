from dataclasses import replace

import numpy as np
import pytest
import torch

from anatomykit import InputError
from anatomykit.atlas.phantom import make_phantom
from anatomykit.image.intensity import Window

CT = make_phantom(0, spacing=6)[0]
MRI = np.abs(CT.array.clip(-200, 400) + 200.0) * (CT.array > -500)


def normalised(array):
    image = replace(CT, array=array)
    return Window.of(image).working_copy(image, 9, torch.device("cpu")).data.numpy()


@pytest.mark.parametrize("padding", [-3024, -2048, -32768, np.nan])
def test_padding_of_a_ct_changes_nothing(padding):
    air = np.where(CT.array < -950, -1000.0, CT.array)
    padded = air.copy()
    padded[:, :, :9][air[:, :, :9] == -1000] = padding
    assert np.allclose(normalised(padded), normalised(air), atol=1e-5)


@pytest.mark.parametrize("scale", [1e-3, 1000])
def test_the_scale_of_an_mri_changes_nothing(scale):
    assert np.allclose(normalised(scale * MRI), normalised(MRI), atol=1e-4)


@pytest.mark.parametrize(
    ("array", "hounsfield"),
    [
        (CT.array, True),
        (CT.array.clip(-200), True),
        (MRI, False),
        ((MRI - MRI.mean()) / MRI.std(), False),
        (np.where(MRI == 0, -2048, MRI), False),
    ],
    ids=["CT", "CT without air", "MRI", "z-scored MRI", "padded MRI"],
)
def test_ct_is_told_from_mri(array, hounsfield):
    assert Window.of(replace(CT, array=array)).hounsfield is hounsfield


@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_a_blank_image_is_refused(value):
    with pytest.raises(InputError, match="blank"):
        Window.of(replace(CT, array=np.full(CT.grid.shape, value)))
