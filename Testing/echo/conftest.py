import pytest

from anatomykit import echo
from anatomykit.echo.phantom import Heart, simulate


@pytest.fixture(scope="session")
def heart():
    """Two beats and the start of a third."""
    return simulate(frames=34, frames_per_beat=16, pixel=0.7)


@pytest.fixture(scope="session")
def evidence(heart):
    return echo.analyse(heart.cine)


@pytest.fixture(scope="session")
def assisted():
    """By the septum's bulge in millimetres: the truth, and the evidence."""
    hearts = {bulge: simulate(Heart.assisted(bulge), frames=4, pixel=0.7) for bulge in (-6, 6)}
    return {bulge: (each, echo.analyse(each.cine)) for bulge, each in hearts.items()}
