"""What the worker does for this module: all that needs a package which Slicer does not bundle."""

from anatomykit import kidney
from anatomykit.image.planar import Projection, read_projections
from anatomykit.kidney.marks import Marks


def read(paths: list[str]) -> list[Projection]:
    return [frame for path in paths for frame in read_projections(path)]


def save_case(scan: kidney.Scan, marks: Marks, folder: str) -> None:
    kidney.save_case(scan, marks, folder)


def train(folder: str, model: str) -> float:
    trained = kidney.train(folder, model)
    return trained.card["cross_validation"]["classifiers"][trained.best]["auc"]
