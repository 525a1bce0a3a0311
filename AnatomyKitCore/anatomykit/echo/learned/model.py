"""The network's files, and running it."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from anatomykit.echo.learned.network import Network
from anatomykit.echo.window import MIDDLE, SIZE
from anatomykit.image.files import PathLike
from anatomykit.learning.model_files import ModelFiles

FILES = ModelFiles("lv", 1)
SHIPPED = Path(__file__).parents[1] / "shipped_model"
GLANCES = ((1.0, 0.0), (0.9, 0.07), (0.9, -0.07), (1.1, 0.07), (1.1, -0.07))  # zoom, and turn in radians


class Seen(NamedTuple):
    tissues: np.ndarray  # probabilities (n, 4, rows, columns)
    hinges: np.ndarray  # in window pixels (n, 2, 2)
    views: np.ndarray  # probabilities (n, 5)


def save_network(network: Network, card: Mapping[str, Any], folder: PathLike) -> None:
    """Filters are stored in half precision."""
    weights = {key: value.cpu().contiguous().numpy() for key, value in network.state_dict().items()}
    halved = {key: value.astype(np.float16) if value.ndim == 4 else value for key, value in weights.items()}
    FILES.create(folder, {"card": card}, {"weights": halved})


def load_network(folder: PathLike | None = None) -> Network:
    """The shipped network, unless a folder is given."""
    folder = folder or SHIPPED
    _, parts = FILES.load(folder)
    network = Network()
    with FILES.checking(folder):
        network.load_state_dict({key: torch.from_numpy(value) for key, value in parts["weights"].items()})
    return network.eval()


shipped_network = functools.cache(load_network)


@torch.inference_mode()
def look(network: Network, pictures: np.ndarray) -> Seen:
    """At window pictures (n, SIZE, SIZE)."""
    outputs = network(functional.avg_pool2d(_tensor(pictures, network), 2))
    hinges = outputs.hinges * SIZE / 2 + MIDDLE
    return Seen(*(each.cpu().numpy() for each in (outputs.tissues.softmax(1), hinges, outputs.views.softmax(1))))


@torch.inference_mode()
def look_closely(network: Network, pictures: np.ndarray) -> Seen:
    """The mean of several zoomed and turned looks: for stills, which have no neighbours to be smoothed with."""
    looks = []
    for zoom, turn in GLANCES:
        matrix = zoom * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        seen = look(network, _warped(torch.tensor(pictures[:, None]).float(), matrix)[:, 0].numpy())
        tissues = _warped(torch.from_numpy(seen.tissues), np.linalg.inv(matrix)).numpy()
        looks.append(Seen(tissues, (seen.hinges - MIDDLE) @ matrix.T + MIDDLE, seen.views))
    return Seen(*(np.mean(field, 0) for field in zip(*looks)))


def _tensor(pictures: np.ndarray, network: Network) -> torch.Tensor:
    return torch.tensor(pictures[:, None], device=network.views.weight.device).float() / 255


def _warped(maps: torch.Tensor, matrix: np.ndarray) -> torch.Tensor:
    affine = torch.tensor(np.c_[matrix, [0, 0]]).float().expand(len(maps), 2, 3)
    grid = functional.affine_grid(affine, list(maps.shape), align_corners=False)
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
