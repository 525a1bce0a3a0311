"""Leading the user through a result's doubtful places, the least certain structure first."""

from collections.abc import Callable

import slicer
from slicer.i18n import tr as _

from anatomykit.image.grid import FLIP_RAS_LPS, apply_affine
from anatomykit_slicer.results import Result


class DoubtTour:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self.tell = tell
        self.shown: tuple[list[dict], int] = ([], -1)

    def next(self, result: Result) -> None:
        """Centre the slice views on the next place. Another result, or a refined one, starts from its worst."""
        rows = [row for row in result.record["summary"]["structures"] if row["most_doubtful_lps_mm"]]
        rows.sort(key=lambda row: row["confidence"] or 0)
        if not rows:
            return self.tell(_("There is no border to go to. See the table and the warnings."))
        number = (self.shown[1] + 1) % len(rows) if rows == self.shown[0] else 0
        self.shown, row = (rows, number), rows[number]
        for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            view.JumpSliceByCentering(*apply_affine(FLIP_RAS_LPS, row["most_doubtful_lps_mm"]))
        message = _("{number} of {count}: {name}, with a predicted Dice of {dice:.2f}.")
        self.tell(message.format(number=number + 1, count=len(rows), name=row["name"], dice=row["confidence"] or 0))


def overlay(doubt: slicer.vtkMRMLScalarVolumeNode) -> None:
    """In warm colours over the scan, and clear where there is no doubt."""
    display = doubt.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeWarm1")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 100)
    display.SetThreshold(1, 100)
    display.SetApplyThreshold(True)
    slicer.util.setSliceViewerLayers(foreground=doubt, foregroundOpacity=0.5)
