"""Draw the manual's picture: `python Testing/benchmarks/spine_picture.py docs/images/vertebraid.png`."""

import sys
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).parents[1]))

import host

PANEL_WIDTH, VIEW = 520, 760


def main(path):
    host.start()
    from host import pictures, user

    panel = user.open_module("VertebraID")
    panel.parameters.volume = panel.logic.loadSample()
    user.click_and_wait(panel, panel.ui.applyButton)
    panel.ui.levelTable.selectRow(6)
    sheet = Image.new("RGB", (PANEL_WIDTH + VIEW * 2 // 3, VIEW))
    sheet.paste(pictures.panel_picture(panel, PANEL_WIDTH, VIEW))
    view = pictures.slice_picture(panel.parameters.volume, "Sagittal", VIEW)
    sheet.paste(view.crop((VIEW // 6, 0, VIEW * 5 // 6, VIEW)), (PANEL_WIDTH, 0))
    sheet.save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
