"""Draw the manual's picture: `python Testing/benchmarks/kidney_picture.py docs/images/kidneylesion.png`."""

import sys
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).parents[1]))

import host

PANEL_WIDTH, VIEW = 520, 640


def main(path):
    host.start()
    import slicer

    from host import pictures, user

    panel = user.open_module("KidneyLesion")
    panel.useVolumes(panel.logic.loadSample())
    user.click_and_wait(panel, panel.ui.applyButton)
    view = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")
    view.SetLayoutName("Axial")
    panel.showOverlays()
    sheet = Image.new("RGB", (PANEL_WIDTH + VIEW, VIEW))
    sheet.paste(pictures.panel_picture(panel, PANEL_WIDTH, VIEW))
    whole = pictures.slice_picture(panel.parameters.volume, "Axial", 2 * VIEW)
    sheet.paste(whole.crop((VIEW // 2, VIEW // 2, 3 * VIEW // 2, 3 * VIEW // 2)), (PANEL_WIDTH, 0))
    sheet.save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
