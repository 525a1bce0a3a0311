"""Volume nodes and library images. Slicer's RAS becomes the library's LPS here, in world coordinates."""

from dataclasses import replace

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from anatomykit import InputError
from anatomykit.image import Grid, Image
from anatomykit.image.grid import FLIP_RAS_LPS, scale_and_shift
from anatomykit_slicer.jobs import Steps

VOXELS_PER_WARP = 20_000  # a warp that Slicer has to invert is slow


def scans() -> list[slicer.vtkMRMLScalarVolumeNode]:
    """The scene's grey-value volumes. Label maps and vector volumes are subclasses of theirs."""
    kind = "vtkMRMLScalarVolumeNode"
    return [n for n in slicer.util.getNodesByClass(kind) if n.GetClassName() == kind and not n.GetHideFromEditors()]


def checkVolume(volume: slicer.vtkMRMLVolumeNode | None) -> None:
    if volume is None:
        raise InputError(_("Volume"), _("none is selected"), _("load a scan and select it"))
    if not volume.IsA("vtkMRMLVolumeNode") or volume.IsA("vtkMRMLLabelMapVolumeNode"):
        raise InputError(volume.GetName(), _("this is not a scan"), _("select a grey-value volume"))
    if not (data := volume.GetImageData()) or not data.GetNumberOfPoints():
        raise InputError(volume.GetName(), _("it has no voxels"), _("load a scan and select it"))
    if data.GetNumberOfScalarComponents() > 1 or not data.GetPointData().GetScalars():
        remedy = _("make a grey-value volume with the Vector to Scalar Volume module")
        raise InputError(volume.GetName(), _("it has several values per voxel"), remedy)


def imageFromVolume(volume: slicer.vtkMRMLScalarVolumeNode) -> Steps[Image]:
    """The volume as it is seen, transforms included. The voxels are not copied, and cannot be written."""
    checkVolume(volume)
    return (yield from imageInWorld(volume, volume.GetImageData(), ijkToRas(volume), labels=False))


def addVolume(image: Image, name: str) -> slicer.vtkMRMLScalarVolumeNode:
    name = slicer.mrmlScene.GenerateUniqueName(name)
    return slicer.util.addVolumeFromArray(image.array, FLIP_RAS_LPS @ image.grid.ijk_to_lps, name)


def showFullRange(volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    """For a scintigram: the automatic window would saturate the kidneys, as they cover few pixels."""
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevelMinMax(*volume.GetImageData().GetScalarRange())


def ijkToRas(volume: slicer.vtkMRMLVolumeNode) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def nodeToLps(node: slicer.vtkMRMLTransformableNode) -> np.ndarray | None:
    """From the node's own RAS coordinates to the world's LPS, or None if a transform above it warps."""
    matrix, transform = vtk.vtkMatrix4x4(), node.GetParentTransformNode()
    if transform:
        if not transform.IsTransformToWorldLinear():
            return None
        transform.GetMatrixTransformToWorld(matrix)
    return FLIP_RAS_LPS @ slicer.util.arrayFromVTKMatrix(matrix)


def imageInWorld(
    node: slicer.vtkMRMLTransformableNode, data: vtk.vtkImageData, ijkToNode: np.ndarray, labels: bool
) -> Steps[Image]:
    """Voxels of a node. A linear transform only moves their grid; under a warp they are resampled."""
    own = imageInNode(node, data, ijkToNode)
    if (toLps := nodeToLps(node)) is not None:
        return replace(own, grid=own.grid.moved(toLps))
    return (yield from _warped(node, data, own.grid, labels))


def imageInNode(node: slicer.vtkMRMLNode, data: vtk.vtkImageData, ijkToNode: np.ndarray) -> Image:
    """Voxels of a node, in its own RAS coordinates."""
    array = _voxels(data)
    array.flags.writeable = False
    grid = Grid.from_ijk(array.shape, ijkToNode @ scale_and_shift(shift=data.GetExtent()[::2]))
    return Image(array, grid, node.GetName())


def _voxels(data: vtk.vtkImageData) -> np.ndarray:
    return vtk_to_numpy(data.GetPointData().GetScalars()).reshape(data.GetDimensions()[::-1])


def _warped(node: slicer.vtkMRMLTransformableNode, data: vtk.vtkImageData, own: Grid, labels: bool) -> Steps[Image]:
    """Resample onto `own`'s lattice, in RAS, stretched to wherever the warp takes the voxels."""
    toWorld, worldToIjk = vtk.vtkGeneralTransform(), vtk.vtkGeneralTransform()
    node.GetParentTransformNode().GetTransformToWorld(toWorld)
    samples = np.stack(np.meshgrid(*[np.linspace(0, n - 1, 9) for n in own.shape]), -1).reshape(-1, 3)
    reached = own.to_index([toWorld.TransformPoint(point) for point in own.to_world(samples)])
    low, high = np.round(reached.min(0)), np.round(reached.max(0))
    grid = Grid(tuple((high - low + 1).astype(int).tolist()), own.affine @ scale_and_shift(shift=low))

    node.GetParentTransformNode().GetTransformFromWorld(worldToIjk)
    worldToIjk.PostMultiply()
    worldToIjk.Concatenate((scale_and_shift(shift=data.GetExtent()[::2]) @ np.linalg.inv(own.ijk_to_lps)).ravel())
    source = vtk.vtkImageData()
    source.SetExtent(data.GetExtent())
    source.GetPointData().SetScalars(data.GetPointData().GetScalars())
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(source)
    reslice.SetResliceAxes(slicer.util.vtkMatrixFromArray(grid.ijk_to_lps))
    reslice.SetResliceTransform(worldToIjk)
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    if not labels:
        reslice.SetInterpolationModeToLinear()
        reslice.SetBackgroundLevel(source.GetScalarRange()[0])
    array = np.empty(grid.shape, _voxels(data).dtype)
    slices, rows, columns = grid.shape
    step = max(1, VOXELS_PER_WARP // columns)
    for k in range(slices):
        for j in range(0, rows, step):
            reslice.SetOutputExtent(0, columns - 1, j, min(j + step, rows) - 1, k, k)
            reslice.Update()
            array[k, j : j + step] = _voxels(reslice.GetOutput())[0]
            yield None
    return Image(array, grid.moved(FLIP_RAS_LPS), node.GetName())
