"""Views drawn by Slicer's own slice logic and displayable managers, and panels drawn by Qt, without a display."""

import numpy as np
import slicer
import vtk
from PIL import Image, ImageQt
from PySide6.QtTest import QTest
from vtk.util.numpy_support import vtk_to_numpy

from host import dialect


def panel_picture(panel, width, height):
    native = dialect.unwrap(panel.parent)
    native.resize(width, height)
    QTest.qWait(50)  # nested layouts settle one after another
    return ImageQt.fromqpixmap(native.grab()).convert("RGB")


def slice_picture(volume, orientation, size=400, through=None):
    app_logic = slicer.app.applicationLogic()
    logic = slicer.vtkMRMLSliceLogic()
    logic.SetMRMLApplicationLogic(app_logic)
    logic.SetMRMLScene(slicer.mrmlScene)
    view = logic.AddSliceNode(orientation)
    app_logic.GetSliceLogics().AddItem(logic)
    view.SetOrientation(orientation)
    logic.ResizeSliceNode(size, size)
    logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume.GetID())
    logic.FitSliceToAll()
    if through:
        view.JumpSliceByOffsetting(*through)
    renderer, mapper, actor = vtk.vtkRenderer(), vtk.vtkImageMapper(), vtk.vtkActor2D()
    renderer.GetActiveCamera().ParallelProjectionOn()
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    mapper.SetInputConnection(logic.GetImageDataConnection())
    actor.SetMapper(mapper)
    renderer.AddViewProp(actor)
    managers = ["vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLMarkupsDisplayableManager"]
    picture = _render(view, renderer, slicer.vtkMRMLSliceViewDisplayableManagerFactory, managers, size)
    app_logic.GetSliceLogics().RemoveItem(logic)
    return picture


def picture_3d(size=400):
    """From the front."""
    view, renderer = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLViewNode"), vtk.vtkRenderer()
    renderer.SetBackground(0.45, 0.47, 0.66)
    renderer.GetActiveCamera().SetPosition(0, 1, 0.2)
    renderer.GetActiveCamera().SetViewUp(0, 0, 1)
    factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory
    return _render(view, renderer, factory, ["vtkMRMLSegmentationsDisplayableManager3D"], size)


def _render(view, renderer, factory_class, managers, size):
    window, interactor = vtk.vtkRenderWindow(), vtk.vtkGenericRenderWindowInteractor()
    window.SetOffScreenRendering(True)
    window.SetSize(size, size)
    window.SetMultiSamples(0)
    window.AddRenderer(renderer)
    interactor.SetRenderWindow(window)
    factory = factory_class.GetInstance()
    factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    for name in managers:
        if not factory.IsDisplayableManagerRegistered(name):
            factory.RegisterDisplayableManager(name)
    group = slicer.vtkMRMLDisplayableManagerGroup()
    group.Initialize(factory, renderer)
    group.SetMRMLDisplayableNode(view)
    if view.IsA("vtkMRMLViewNode"):
        renderer.ResetCamera()
        renderer.GetActiveCamera().Zoom(1.35)
    window.Render()
    grab = vtk.vtkWindowToImageFilter()
    grab.SetInput(window)
    grab.ReadFrontBufferOff()
    grab.Update()
    pixels = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(size, size, 3)
    group.SetMRMLDisplayableNode(None)
    return Image.fromarray(np.ascontiguousarray(pixels[::-1]))
