"""The surfaces of segments."""

import importlib.util
from dataclasses import dataclass, replace

import numpy as np

from anatomykit.image import Segmentation
from anatomykit_slicer.worker.drawing import Drawing

# These give the surface that Slicer makes by default, so it does not jump at the first edit.
SMOOTHING_ITERATIONS = 40
SMOOTHING_PASS_BAND = 0.01


@dataclass(frozen=True)
class Mesh:
    """Points and their outward normals, and triangles as indices of points."""

    points: np.ndarray
    normals: np.ndarray
    triangles: np.ndarray


def meshes(drawing: Drawing) -> dict[str, Mesh | None]:
    """By segment ID, with None for an empty segment. A Python without VTK gives nothing."""
    if not importlib.util.find_spec("vtkmodules"):
        return {}
    made: dict[str, Mesh | None] = {segment.id: None for segment in drawing.segments}
    for number, layer in enumerate(drawing.layers):
        segments = [segment for segment in drawing.segments if segment.layer == number]
        structures = tuple(replace(segment.structure, label=segment.value) for segment in segments)
        labels = Segmentation((layer.array,), layer.grid, structures)
        made |= {segment.id: _mesh(labels, segment.value) for segment in segments if segment.value in labels.places}
    return made


def _mesh(segmentation: Segmentation, label: int) -> Mesh:
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkTriangleMeshPointNormals, vtkWindowedSincPolyDataFilter
    from vtkmodules.vtkFiltersGeneral import vtkDiscreteFlyingEdges3D

    _, box = segmentation.places[label]
    mask = np.pad(segmentation.mask(label, box), 1).view(np.uint8)
    image = vtkImageData()
    image.SetDimensions(mask.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(mask.ravel()))
    contour = vtkDiscreteFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, 1)
    contour.ComputeGradientsOff()
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    smoother = vtkWindowedSincPolyDataFilter()
    smoother.SetInputConnection(contour.GetOutputPort())
    smoother.SetNumberOfIterations(SMOOTHING_ITERATIONS)
    smoother.SetPassBand(SMOOTHING_PASS_BAND)
    smoother.BoundarySmoothingOff()
    smoother.NonManifoldSmoothingOn()
    smoother.NormalizeCoordinatesOn()
    smoother.Update()
    mesh = smoother.GetOutput()
    points = vtk_to_numpy(mesh.GetPoints().GetData())
    points[:] = segmentation.grid.crop(box).to_world(points[:, ::-1] - 1)
    triangles = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    if np.linalg.det(segmentation.grid.ijk_to_lps) < 0:
        triangles[:] = triangles[:, ::-1].copy()
    normals = vtkTriangleMeshPointNormals()
    normals.SetInputData(mesh)
    normals.Update()
    return Mesh(points, vtk_to_numpy(normals.GetOutput().GetPointData().GetNormals()), triangles.astype(np.int32))
