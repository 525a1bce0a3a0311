"""Draw a manual's picture: `python Testing/benchmarks/echo_picture.py LVSnake docs/images/lvsnake.png`."""

import sys
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).parents[1]))

import host

PANEL_WIDTH, VIEW = 500, 460

if __name__ == "__main__":
    module, path = sys.argv[1:]
    host.start()
    from host import pictures, user

    panel = user.open_module(module)
    panel.useCine(panel.logic.loadSample())
    user.click_and_wait(panel, panel.ui.applyButton)
    sheet = Image.new("RGB", (PANEL_WIDTH + VIEW, VIEW))
    sheet.paste(pictures.panel_picture(panel, PANEL_WIDTH, VIEW))
    sheet.paste(pictures.slice_picture(panel.parameters.cine, "Axial", VIEW), (PANEL_WIDTH, 0))
    sheet.save(path, optimize=True)
