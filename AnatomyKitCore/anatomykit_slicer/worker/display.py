"""A segmentation made ready for Slicer's views, so that Slicer's own thread has little left to do."""

import importlib.util
from dataclasses import dataclass

import numpy as np

from anatomykit.image import Grid, Segmentation, Structure
from anatomykit.image.grid import Box
from anatomykit_slicer.worker.edits import enclosing

# These give the surface that Slicer makes by default, so it does not jump at the first edit.
SMOOTHING_ITERATIONS = 40
SMOOTHING_PASS_BAND = 0.01


@dataclass(frozen=True)
class Surface:
    """Points and their outward normals in LPS millimetres, and triangles as indices of points."""

    points: np.ndarray
    normals: np.ndarray
    triangles: np.ndarray


@dataclass(frozen=True)
class Display:
    """`layers` hold only `box` of `grid`. Each of the mappings is by label and omits empty structures."""

    grid: Grid
    box: Box
    layers: tuple[np.ndarray, ...]
    structures: tuple[Structure, ...]
    layer_numbers: dict[int, int]
    surfaces: dict[int, Surface] | None


def display(segmentation: Segmentation, with_surfaces: bool) -> Display:
    places = segmentation.places
    box = enclosing([box for _, box in places.values()]) or (slice(0, 1),) * 3
    surfaces = None
    if with_surfaces and importlib.util.find_spec("vtkmodules"):  # otherwise Slicer makes them
        surfaces = {label: _surface(segmentation, label) for label in places}
    return Display(
        segmentation.grid,
        box,
        tuple(layer[box] for layer in segmentation.layers),
        segmentation.structures,
        {label: layer for label, (layer, _) in places.items()},
        surfaces,
    )


def _surface(segmentation: Segmentation, label: int) -> Surface:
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
    return Surface(points, vtk_to_numpy(normals.GetOutput().GetPointData().GetNormals()), triangles.astype(np.int32))
