"""The kidney model: the outline, the normal map and the classifiers, and its files."""

from __future__ import annotations

import functools
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anatomykit.errors import InputError
from anatomykit.image.files import PathLike
from anatomykit.kidney import candidates
from anatomykit.kidney.blobs import Blob
from anatomykit.kidney.closeup import Closeup
from anatomykit.kidney.normal_map import Frame, NormalMap
from anatomykit.kidney.outline import OutlineModel
from anatomykit.learning.discriminant import Discriminant
from anatomykit.learning.model_files import ModelFiles
from anatomykit.learning.perceptron import Perceptron
from anatomykit.shape import PointModel

FILES = ModelFiles("kidney", 1)
SHIPPED = Path(__file__).with_name("shipped_model")
MAP_ARRAYS = ("mean", "slopes", "modes", "plain_sd", "sd")


@dataclass(frozen=True)
class OperatingPoint:
    """`slope` and `offset` calibrate a classifier's log odds.

    A region is marked from the probability `threshold`, and makes the scan abnormal from `certain`.
    """

    slope: float
    offset: float
    threshold: float
    certain: float

    def probability(self, log_odds: np.ndarray) -> np.ndarray:
        return (1 + np.tanh((self.slope * log_odds + self.offset) / 2)) / 2


@dataclass(frozen=True)
class Classifier:
    log_odds: Discriminant | Perceptron
    point: OperatingPoint

    def probability(self, features: np.ndarray) -> float:
        return float(self.point.probability(self.log_odds(features[None]))[0])


@dataclass(frozen=True)
class KidneyModel:
    """`card` tells what it was trained on, and how its classifiers did in cross-validation."""

    outline: OutlineModel
    normal_map: NormalMap
    classifiers: dict[str, Classifier]
    best: str
    card: dict[str, Any]

    def classifier(self, name: str | None) -> Classifier:
        if (name or self.best) not in self.classifiers:
            raise InputError(
                "the model", f"it has no classifier '{name}'", f"choose from {', '.join(self.classifiers)}"
            )
        return self.classifiers[name or self.best]

    def save(self, folder: PathLike) -> None:
        parts = {
            "shapes": asdict(self.outline.shapes),
            "margins": {"margins": self.outline.margins},
            "normal_map": {name: getattr(self.normal_map, name) for name in MAP_ARRAYS},
            **{f"outline{n}": network.arrays() for n, network in enumerate(self.outline.networks)},
            **{name: classifier.log_odds.arrays() for name, classifier in self.classifiers.items()},
        }
        points = {name: asdict(classifier.point) for name, classifier in self.classifiers.items()}
        FILES.create(folder, {"card": self.card, "best": self.best, "classifiers": points}, parts)


def load_model(folder: KidneyModel | PathLike | None = None) -> KidneyModel:
    """The model in a folder; by default the shipped one, which was trained on simulations."""
    if isinstance(folder, KidneyModel):
        return folder
    return _shipped() if folder is None else _read(folder)


@functools.cache
def _shipped() -> KidneyModel:
    return _read(SHIPPED)


def _read(folder: PathLike) -> KidneyModel:
    manifest, parts = FILES.load(folder)
    with FILES.checking(folder):
        shapes = PointModel(**parts["shapes"])
        networks = tuple(Perceptron.from_arrays(parts[name]) for name in sorted(parts) if name.startswith("outline"))
        classifiers = {
            name: Classifier(
                (Perceptron if name == "network" else Discriminant).from_arrays(parts[name]), OperatingPoint(**point)
            )
            for name, point in manifest["classifiers"].items()
        }
        normal_map = NormalMap(Frame.around(shapes.mean), **parts["normal_map"])
        outline = OutlineModel(shapes, networks, **parts["margins"])
        model = KidneyModel(outline, normal_map, classifiers, manifest["best"], manifest["card"])
        _try_out(model)
    return model


def _try_out(model: KidneyModel) -> None:
    """Run every part on the mean kidney, which fails if they do not fit together."""
    frame = model.normal_map.frame
    pixels = np.pad(frame.inside, (0, 12)).astype(np.float32)
    blob = Blob.of_points(frame.points.astype(int), pixels)
    closeup = Closeup.around(pixels, blob)
    ring = model.outline.fit(closeup, blob, "left")
    context = candidates.context("left", {"left": ring}, {"left": 1.0})
    features = candidates.features(frame, model.normal_map.compare(closeup, ring, "left"), frame.depth > 0.1, context)
    if not np.isfinite(
        [model.classifiers[name].probability(features) for name in (model.best, *model.classifiers)]
    ).all():
        raise ValueError("it holds values that are not numbers")
