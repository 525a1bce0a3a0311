"""SeptumShape on a heart whose assist device pulls the septum to the left."""

from pathlib import Path

from anatomykit.echo.demos import write_with_cine
from anatomykit.echo.phantom import Heart, simulate
from anatomykit.echo.septum import measure_septum
from anatomykit.echo.summary import septum_lines

HEART = Heart.assisted(bulge=-3.5)


def run(output: Path) -> list[str]:
    heart = simulate(HEART)
    result = measure_septum(heart.cine)
    write_with_cine(result, heart.cine, output)
    truth = f"measure {heart.measures[0]:+.2f} at end-diastole, bulge {HEART.bulge:+.1f} mm"
    return [f"Simulated: {truth}.", *septum_lines(result.summary)]
