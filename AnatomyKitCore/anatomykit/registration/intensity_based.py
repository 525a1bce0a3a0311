"""The classical baseline, from SimpleITK: an affine by mutual information, then demons."""

import numpy as np
import SimpleITK as sitk
import torch

from anatomykit.image.grid import Grid
from anatomykit.image.intensity import on_grid
from anatomykit.image.itk import to_itk
from anatomykit.image.volume import Volume
from anatomykit.registration.affine import is_plausible
from anatomykit.registration.fields import unfold

SHRINK_FACTORS = (4, 2, 1)
DEMONS_ITERATIONS = (60, 40, 20)


def register_intensities(fixed: Volume, moving: Volume, grid: Grid) -> Volume:
    """The field on an upright `grid` between two normalised scans that roughly overlap."""
    ours, theirs = (to_itk(on_grid(scan, grid).data[0].cpu().numpy(), grid) for scan in (fixed, moving))
    affine = _affine(ours, theirs, grid)
    theirs = sitk.HistogramMatching(sitk.Resample(theirs, affine, useNearestNeighborExtrapolator=True), ours)
    demons = sitk.DiffeomorphicDemonsRegistrationFilter()
    demons.SetStandardDeviations(1.5)
    field = sitk.Image(ours.GetSize(), sitk.sitkVectorFloat64)
    field.CopyInformation(ours)
    for factor, iterations in zip(SHRINK_FACTORS, DEMONS_ITERATIONS):
        small = [sitk.BinShrink(image, [factor] * 3) for image in (ours, theirs)]
        demons.SetNumberOfIterations(iterations)
        field = demons.Execute(*small, sitk.Resample(field, small[0], useNearestNeighborExtrapolator=True))
    both = sitk.CompositeTransform([affine, sitk.DisplacementFieldTransform(field)])
    geometry = ours.GetSize(), ours.GetOrigin(), ours.GetSpacing(), ours.GetDirection()
    shifts = sitk.GetArrayFromImage(sitk.TransformToDisplacementField(both, sitk.sitkVectorFloat32, *geometry))
    return unfold(Volume(torch.from_numpy(shifts).permute(3, 0, 1, 2).contiguous().to(fixed.data.device), grid))


def _affine(fixed: sitk.Image, moving: sitk.Image, grid: Grid) -> sitk.AffineTransform:
    affine = sitk.AffineTransform(3)
    affine.SetCenter(grid.centre.tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.3, seed=1)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 1e-3, 100)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(SHRINK_FACTORS[:2])
    method.SetSmoothingSigmasPerLevel([2, 1])
    method.SmoothingSigmasAreSpecifiedInPhysicalUnitsOff()
    method.SetInitialTransform(affine)
    method.SetNumberOfWorkUnits(1)  # several would sum in a different order on each run
    try:
        method.Execute(fixed, moving)
    except RuntimeError:  # the images slid apart; the fit is judged later, like any other
        return sitk.AffineTransform(3)
    return affine if is_plausible(np.reshape(affine.GetMatrix(), (3, 3))) else sitk.AffineTransform(3)
