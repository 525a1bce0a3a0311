"""Volume nodes as the frames of a scintigram."""

import json
from dataclasses import replace
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from anatomykit.image.planar import Projection
from anatomykit_slicer.volumes import addVolume, imageFromVolume, showFullRange
from anatomykit_slicer.worker.messages import finish

FACTS = "AnatomyKit.Projection"


def addFrame(frame: Projection) -> slicer.vtkMRMLScalarVolumeNode:
    """A volume that remembers what its file said. Its name is its view, since a file's may be a patient's."""
    volume = addVolume(frame.image, _("DMSA {view}").format(view=frame.view or _("scan")))
    showFullRange(volume)
    facts = {"view": frame.view, "counts": frame.counts, "calibrated": frame.calibrated, "study": frame.study}
    volume.SetAttribute(FACTS, json.dumps(facts))
    return volume


def frameOf(volume: slicer.vtkMRMLScalarVolumeNode) -> Projection:
    image = finish(imageFromVolume(volume))
    if facts := volume.GetAttribute(FACTS):
        frame = Projection(image, **json.loads(facts))
        return frame if frame.calibrated else replace(frame, calibrated=Projection.of_export(image).calibrated)
    return Projection.of_export(image)


def dicomFiles(volume: slicer.vtkMRMLScalarVolumeNode) -> list[str]:
    """Those that Slicer loaded a volume from. It stacks their frames and drops their views, so they are read again."""
    if volume.GetAttribute(FACTS):
        return []
    if instances := volume.GetAttribute("DICOM.instanceUIDs"):
        paths = [slicer.dicomDatabase.fileForInstance(uid) for uid in dict.fromkeys(instances.split())]
    else:
        paths = [volume.GetStorageNode() and volume.GetStorageNode().GetFileName()]
    from pydicom.misc import is_dicom

    return [path for path in paths if path and Path(path).is_file() and is_dicom(path)]
