"""Draw the manuals' pictures: `python Testing/benchmarks/echo_picture.py docs/images`."""

import sys
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).parents[1]))

import host

PANEL_WIDTH, VIEW = 500, 520

if __name__ == "__main__":
    host.start()
    from host import pictures, user

    for name in ("LVSnake", "SeptumShape"):
        panel = user.open_module(name)
        panel.useCine(panel.logic.loadSample())
        user.click_and_wait(panel, panel.ui.applyButton)
        sheet = Image.new("RGB", (PANEL_WIDTH + VIEW, VIEW))
        sheet.paste(pictures.panel_picture(panel, PANEL_WIDTH, VIEW))
        sheet.paste(pictures.slice_picture(panel.parameters.cine, "Axial", VIEW), (PANEL_WIDTH, 0))
        panel.showResult(None)
        sheet.save(Path(sys.argv[1]) / f"{name.lower()}.png", optimize=True)
