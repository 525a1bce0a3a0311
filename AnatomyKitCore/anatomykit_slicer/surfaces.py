"""3D surfaces, made in the worker after the labels are shown. Slicer's own conversion would freeze its window."""

from __future__ import annotations

import logging

import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from anatomykit_slicer import views
from anatomykit_slicer.jobs import Job, Steps, Stopped, contentOf
from anatomykit_slicer.process import worker
from anatomykit_slicer.segmentations import SURFACE, drawingFromNode
from anatomykit_slicer.worker.meshes import Mesh, meshes


def show3D(node: slicer.vtkMRMLSegmentationNode, centre: bool = False) -> Job[None]:
    return Job(_addSurfaces(node, centre))


def _addSurfaces(node: slicer.vtkMRMLSegmentationNode, centre: bool) -> Steps[None]:
    segmentation, content = node.GetSegmentation(), None
    surfaces: dict[str, vtk.vtkPolyData] = {}
    while slicer.mrmlScene.IsNodePresent(node) and not segmentation.ContainsRepresentation(SURFACE):
        if content == contentOf(node):
            for id, surface in surfaces.items():
                segmentation.GetSegment(id).AddRepresentation(SURFACE, surface)
            node.CreateClosedSurfaceRepresentation()  # only if the worker gave none
            segmentation.InvokeEvent(slicer.vtkSegmentation.ContainedRepresentationNamesModified)
            segmentation.InvokeEvent(slicer.vtkSegmentation.RepresentationModified)
            if centre:
                views.centre3DViews()
            return
        content, surfaces = contentOf(node), {}
        try:
            made = yield from worker.call(meshes, (yield from drawingFromNode(node, inWorld=False)))
        except Stopped as error:
            logging.warning(error)
            continue
        for id, mesh in made.items():
            surfaces[id] = _polyData(mesh)
            yield None


def _polyData(mesh: Mesh | None) -> vtk.vtkPolyData:
    surface = vtk.vtkPolyData()
    if mesh:
        points, cells = vtk.vtkPoints(), vtk.vtkCellArray()
        points.SetData(numpy_to_vtk(mesh.points, deep=True))
        cells.SetData(3, numpy_to_vtk(mesh.triangles.ravel(), deep=True, array_type=vtk.VTK_ID_TYPE))
        surface.SetPoints(points)
        surface.SetPolys(cells)
        surface.GetPointData().SetNormals(numpy_to_vtk(mesh.normals, deep=True))
        surface.GetPointData().GetNormals().SetName("Normals")
    return surface
