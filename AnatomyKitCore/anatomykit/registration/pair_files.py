"""What `register` writes: the transform, the moved scan and labels, and a report."""

from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk
import torch

from anatomykit.image import Grid, Image, Segmentation, write_image, write_segmentation
from anatomykit.image.files import PathLike
from anatomykit.image.grid import scale_and_shift
from anatomykit.image.intensity import Window, on_grid
from anatomykit.image.itk import to_itk
from anatomykit.image.volume import Volume
from anatomykit.results.folder import LABELS, REPORT, SEGMENTATION, staged
from anatomykit.results.overlay import overlaid_planes
from anatomykit.results.report import picture_uri, render

TRANSFORM = "transform.h5"
MOVED = "registered.nii.gz"


def write_registration(
    folder: PathLike, field: Volume, summary: dict[str, Any], moving: Image, fixed: Image, labels: Segmentation | None
) -> None:
    shifts = field.data.permute(1, 2, 3, 0).double().numpy()
    transform = sitk.DisplacementFieldTransform(to_itk(shifts, field.grid))
    moved = _resample(moving, fixed.grid, transform, sitk.sitkLinear, float(np.nanmin(moving.array)))
    with staged(folder, "registration", summary) as stage:
        sitk.WriteTransform(transform, str(stage / TRANSFORM))
        write_image(moved, stage / MOVED)
        if labels:
            layers = (Image(layer, labels.grid) for layer in labels.layers)
            carried = tuple(_resample(layer, fixed.grid, transform, sitk.sitkNearestNeighbor).array for layer in layers)
            for name in (LABELS, SEGMENTATION):
                write_segmentation(replace(labels, layers=carried, grid=fixed.grid), stage / name)
        centred = replace(moving, grid=moving.grid.moved(scale_and_shift(shift=fixed.grid.centre - moving.grid.centre)))
        windows = Window.of(fixed), Window.of(moving)
        pictures = {
            "Before, with the centres aligned": _pictures((fixed, centred), windows, field.grid),
            "After": _pictures((fixed, moved), windows, field.grid),
        }
        page = render(__package__, "registration.html", pictures=pictures, **summary)
        (stage / REPORT).write_text(page, encoding="utf-8")


def _resample(image: Image, grid: Grid, transform: sitk.Transform, interpolator: int, outside: float = 0) -> Image:
    reference = to_itk(np.zeros((1, 1, 1), np.uint8), grid)
    geometry = reference.GetOrigin(), reference.GetSpacing(), reference.GetDirection()
    moved = sitk.Resample(
        to_itk(image.array, image.grid), grid.shape[::-1], transform, interpolator, *geometry, outside
    )
    return Image(sitk.GetArrayFromImage(moved), grid)


def _pictures(images: tuple[Image, Image], windows: tuple[Window, Window], region: Grid) -> dict[str, str]:
    grid = region.resized(1.5 * np.array(region.shape))
    scans = (w.working_copy(i.upright(), grid.spacing[0], torch.device("cpu")) for i, w in zip(images, windows))
    first, second = (Image(on_grid(scan, grid).data[0].numpy(), grid) for scan in scans)
    return {plane: picture_uri(picture) for plane, picture in overlaid_planes(first, second).items()}
