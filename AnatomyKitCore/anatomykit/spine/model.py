"""The spine model and its files."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from anatomykit.image.files import PathLike
from anatomykit.learning.model_files import ModelFiles
from anatomykit.shape import PointModel
from anatomykit.spine.levels import USUAL
from anatomykit.spine.networks import Finder, Reader
from anatomykit.spine.shape import SpineShape

FILES = ModelFiles("spine", 1)
SHIPPED = Path(__file__).with_name("shipped_model")


@dataclass(frozen=True, eq=False)
class SpineModel:
    finder: Finder
    reader: Reader
    shape: SpineShape
    card: dict[str, Any]

    def save(self, folder: PathLike) -> None:
        parts = {
            name: {key: value.cpu().contiguous().numpy() for key, value in network.state_dict().items()}
            for name, network in (("finder", self.finder), ("reader", self.reader))
        }
        shape = {"mean": self.shape.model.mean, "modes": self.shape.model.modes, "gaps": self.shape.gaps}
        FILES.create(folder, {"card": self.card}, {**parts, "shape": shape})


def load_model(folder: PathLike | None = None) -> SpineModel:
    """The shipped model, unless a folder is given."""
    return _shipped() if folder is None else read_model(folder)


def read_model(folder: PathLike) -> SpineModel:
    manifest, parts = FILES.load(folder)
    finder, reader = Finder(), Reader()
    with FILES.checking(folder):
        if not all(np.isfinite(array).all() for part in parts.values() for array in part.values()):
            raise ValueError("it holds values that are no numbers")
        for name, network in (("finder", finder), ("reader", reader)):
            network.load_state_dict({key: torch.from_numpy(value) for key, value in parts[name].items()})
        shape = parts["shape"]
        points = PointModel(shape["mean"].reshape(len(USUAL), 3), shape["modes"].reshape(-1, len(USUAL), 3))
        gaps = shape["gaps"].reshape(len(USUAL) - 1)
        return SpineModel(finder.eval(), reader.eval(), SpineShape(points, gaps), dict(manifest["card"]))


_shipped = functools.cache(lambda: read_model(SHIPPED))
