"""The table in which the user says which labels in the scene belong to which volume."""

import qt
import slicer
from slicer.i18n import tr as _

from anatomykit_slicer.results import APPLICATION
from anatomykit_slicer.segmentations import referenceVolume
from anatomykit_slicer.volumes import scans

ENDINGS = ("_image", "_0000", "_labels", "-label", "_segmentation", "-segmentation", " segmentation", ".seg", ".nii")


class SceneAtlases:
    """One row for each segmentation and label map. Each starts with its likely volume, or is left out."""

    def __init__(self, table: qt.QTableWidget) -> None:
        self._table = table
        self._rows: list[tuple[slicer.vtkMRMLNode, qt.QComboBox]] = []
        self._volumes: list[slicer.vtkMRMLScalarVolumeNode | None] = [None]
        self._choices: dict[slicer.vtkMRMLNode, slicer.vtkMRMLScalarVolumeNode | None] = {}

    def pairs(self) -> list[tuple[slicer.vtkMRMLScalarVolumeNode, slicer.vtkMRMLNode]]:
        return [(volume, labels) for labels, box in self._rows if (volume := self._volumes[box.currentIndex])]

    def refresh(self) -> None:
        """Follow the scene, and keep what the user chose."""
        labelled = [
            node
            for kind in ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")
            for node in slicer.util.getNodesByClass(kind)
            if not node.GetHideFromEditors()
        ]
        self._volumes = [None, *scans()]
        self._choices = {
            labels: volume for labels, volume in self._choices.items() if labels in labelled and volume in self._volumes
        }
        self._rows = [(labels, self._volumeBox(labels)) for labels in labelled]
        self._table.setRowCount(0)
        self._table.setRowCount(len(labelled))
        for row, (labels, box) in enumerate(self._rows):
            self._table.setItem(row, 0, qt.QTableWidgetItem(labels.GetName()))
            self._table.setCellWidget(row, 1, box)
        self._table.resizeColumnToContents(0)

    def _volumeBox(self, labels: slicer.vtkMRMLNode) -> qt.QComboBox:
        box = qt.QComboBox()
        for volume in self._volumes:
            box.addItem(volume.GetName() if volume else _("(leave out)"))
        chosen = self._choices[labels] if labels in self._choices else self._likelyVolume(labels)
        box.currentIndex = self._volumes.index(chosen) if chosen in self._volumes else 0
        box.connect("currentIndexChanged(int)", lambda index: self._choices.update({labels: self._volumes[index]}))
        return box

    def _likelyVolume(self, labels: slicer.vtkMRMLNode) -> slicer.vtkMRMLScalarVolumeNode | None:
        if labels.GetAttribute(APPLICATION):
            return None  # a result becomes an atlas only when the user says so
        namesakes = [volume for volume in self._volumes if volume and _case(volume) == _case(labels)]
        return namesakes[0] if len(namesakes) == 1 else referenceVolume(labels)


def _case(node: slicer.vtkMRMLNode) -> str:
    name = node.GetName().casefold()
    while ending := next((ending for ending in ENDINGS if name.endswith(ending)), None):
        name = name.removesuffix(ending)
    return name
