"""What the worker does for the pericardium. Slicer imports this file too, so torch must stay out of its imports."""

from dataclasses import dataclass

from anatomykit import progress
from anatomykit.atlas import pericardium
from anatomykit.image import Image, Segmentation
from anatomykit_slicer.worker.display import Display, display
from MultiAtlasSegLib.tasks import load


@dataclass(frozen=True)
class Found:
    """The sac, whether it leaves the view, and the warnings that no edit of it changes."""

    display: Display
    cut: bool
    warnings: list[str]


def find(image: Image, model: str, method: str) -> Found:
    progress.report("Loading the model", 0.02)
    with progress.part(None, 0.05, 0.95):
        evidence = pericardium.analyse(image, load(model)[1], method=method)
    sac = Segmentation(pericardium.solve(evidence).segmentation.layers[:1], image.grid, (pericardium.SAC,))
    return Found(display(sac), evidence.cut, list(evidence.warnings))


def check(image: Image) -> None:
    from anatomykit.atlas.pericardium.hounsfield import check_hounsfield

    check_hounsfield(image)


def phantom(model: str) -> Image:
    """Build a model of generated hearts, and give one more scan of their kind."""
    from anatomykit.atlas.pericardium.demo import sample

    return sample(model)[0]
