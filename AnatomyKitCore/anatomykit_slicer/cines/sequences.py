"""Cines as Slicer's sequences of one-slice volumes. They are read in their own coordinates, and never changed."""

from __future__ import annotations

import json
from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.image import Grid, Image
from anatomykit.image.cine import Cine, grey_frames
from anatomykit.image.cine_files import seconds
from anatomykit.image.grid import FLIP_RAS_LPS
from anatomykit.image.us_dicom import calibrated_from
from anatomykit_slicer.jobs import Steps
from anatomykit_slicer.nodes import addNode
from anatomykit_slicer.views import showInItsPlane
from anatomykit_slicer.volumes import ijkToRas

CALIBRATION = "AnatomyKit.Calibration"


def addCine(cine: Cine, name: str) -> slicer.vtkMRMLScalarVolumeNode:
    """A sequence and its browser. Gives the volume that shows the current frame."""
    sequence = addNode("vtkMRMLSequenceNode", name)
    sequence.SetIndexName("frame" if cine.times is None else "time")
    sequence.SetIndexUnit("" if cine.times is None else "s")
    if cine.notes or not np.allclose(cine.pixel, cine.grid.spacing[:0:-1]):
        sequence.SetAttribute(CALIBRATION, json.dumps([cine.pixel.tolist(), cine.calibrated, cine.notes]))
    for number, frame in enumerate(cine.frames):
        volume = slicer.vtkMRMLScalarVolumeNode()
        volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(FLIP_RAS_LPS @ cine.grid.ijk_to_lps))
        slicer.util.updateVolumeFromArray(volume, frame[None])
        sequence.SetDataNodeAtValue(volume, str(number) if cine.times is None else f"{cine.times[number]:.4f}")
    browser = browserOf(sequence)
    if cine.times is not None and len(cine.times) > 1:
        browser.SetPlaybackRateFps(1 / float(np.diff(cine.times).mean()))
    proxy = browser.GetProxyNode(sequence)
    proxy.CreateDefaultDisplayNodes()
    proxy.GetDisplayNode().SetAutoWindowLevel(False)
    proxy.GetDisplayNode().SetWindowLevelMinMax(0, 255)
    return proxy


def browserOf(sequence: slicer.vtkMRMLSequenceNode) -> slicer.vtkMRMLSequenceBrowserNode:
    """A new one, if the sequence has none."""
    logic = slicer.modules.sequences.logic()
    if not (browser := logic.GetFirstBrowserNodeForSequenceNode(sequence)):
        browser = addNode("vtkMRMLSequenceBrowserNode", sequence.GetName() + " browser")
        browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
        logic.UpdateProxyNodesFromSequences(browser)
    return browser


def sequenceOf(node: slicer.vtkMRMLNode | None) -> slicer.vtkMRMLSequenceNode | None:
    """The node itself, or the sequence of which it shows a frame."""
    if node is None or node.IsA("vtkMRMLSequenceNode"):
        return node
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(node)
    return browser and browser.GetSequenceNode(node)


def cineFromNode(node: slicer.vtkMRMLNode | None) -> Steps[Cine]:
    """Of a sequence, the volume that shows it, or a plain volume whose slices are frames."""
    if node is None:
        raise InputError(_("Cine"), _("none is selected"), _("load one and select it"))
    sequence = sequenceOf(node)
    items = range(sequence.GetNumberOfDataNodes() if sequence else 0)
    volumes = [sequence.GetNthDataNode(n) for n in items] if sequence else [node]
    if not volumes or not all(each.IsA("vtkMRMLVolumeNode") and each.GetImageData() for each in volumes):
        raise InputError(node.GetName(), _("it holds no images"), _("select an ultrasound cine"))
    arrays = [slicer.util.arrayFromVolume(each) for each in volumes]
    if len({each.shape for each in arrays}) > 1 or (len(arrays) > 1 and len(arrays[0]) > 1):
        raise InputError(node.GetName(), _("its items are not frames of one size"), _("select a two-dimensional cine"))
    frames = []
    for frame in grey_frames(f[..., :3].astype(np.uint8) if f.ndim == 3 else f for each in arrays for f in each):
        frames.append(frame)
        yield None
    array = np.stack(frames)
    image = Image(array, Grid.from_ijk(array.shape, FLIP_RAS_LPS @ ijkToRas(volumes[0])), node.GetName())
    cine = Cine.of_image(image)
    if sequence and len(items) == len(frames):
        times = seconds([sequence.GetNthIndexValue(n) for n in items], sequence.GetIndexUnit())
        cine = replace(cine, times=times)
        if stated := sequence.GetAttribute(CALIBRATION):
            pixel, calibrated, notes = json.loads(stated)
            return replace(cine, pixel=np.array(pixel), calibrated=calibrated, notes=tuple(notes))
    return calibrated_from(cine, _filesOf(browserOf(sequence).GetProxyNode(sequence) if sequence else node))


def _filesOf(volume: slicer.vtkMRMLVolumeNode) -> list[str]:
    """Slicer's own loaders miss most calibrations and trust stale ones, so the headers are read again."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = tree.GetItemByDataNode(volume)
    if item and (series := tree.GetItemUID(item, "DICOM")):
        return list(slicer.dicomDatabase.filesForSeries(series))
    storage = volume.GetStorageNode()
    return [storage.GetFileName() or ""] if storage else []


def showCine(volume: slicer.vtkMRMLVolumeNode) -> None:
    """In the slice views, with the playback controls."""
    showInItsPlane(volume)
    if slicer.app.layoutManager() and (sequence := sequenceOf(volume)):
        slicer.modules.sequences.showSequenceBrowser(browserOf(sequence))
