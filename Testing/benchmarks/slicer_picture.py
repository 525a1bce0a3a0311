"""Draw the manual's picture in the test host: `python Testing/benchmarks/slicer_picture.py docs/images/slicer.png`."""

import sys
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).parents[1]))

import host

PANEL_WIDTH, VIEW = 470, 340


def main(path):
    host.start()
    from host import pictures, user

    panel = user.open_module("MultiAtlasSeg")
    panel.onLoadPhantom()
    panel.job.wait()
    user.click_and_wait(panel, panel.ui.applyButton)
    volume, result = panel.parameters.volume, panel.parameters.segmentation
    panel.exit()
    panel.ui.modelPath.currentPath = "PhantomModel"  # in place of a temporary path
    sheet = Image.new("RGB", (PANEL_WIDTH + 2 * VIEW, 2 * VIEW))
    sheet.paste(pictures.panel_picture(panel, PANEL_WIDTH, 2 * VIEW))
    axial, coronal, sagittal = (
        pictures.slice_picture(
            volume,
            orientation,
            VIEW,
            through=result.GetSegmentCenterRAS(segment),
        )
        for orientation, segment in [("Axial", "Segment_4"), ("Coronal", "Segment_2"), ("Sagittal", "Segment_2")]
    )
    for number, view in enumerate([axial, pictures.picture_3d(VIEW), coronal, sagittal]):
        sheet.paste(view, (PANEL_WIDTH + number % 2 * VIEW, number // 2 * VIEW))
    sheet.save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
