"""LVSnake on an ordinary heart."""

from pathlib import Path

from anatomykit.echo.demos import write_with_cine
from anatomykit.echo.lv import segment_lv
from anatomykit.echo.phantom import simulate
from anatomykit.echo.summary import lv_lines


def run(output: Path) -> list[str]:
    heart = simulate()
    result = segment_lv(heart.cine)
    write_with_cine(result, heart.cine, output)
    truth = f"ejection fraction {heart.ejection_fraction:.1f} %, end-diastolic volume {heart.volumes_ml.max():.0f} ml"
    return [f"Simulated: {truth}.", *lv_lines(result.summary)]
