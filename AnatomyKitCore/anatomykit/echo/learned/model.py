"""The network's files, and running it."""

import functools
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from anatomykit.echo.learned.network import (
    CAVITY,
    FOUR_CHAMBER,
    MIRRORED_FOUR_CHAMBER,
    MIRRORED_TWO_CHAMBER,
    NOT_APICAL,
    TWO_CHAMBER,
    Network,
    centres,
)
from anatomykit.echo.outlines import largest_piece
from anatomykit.echo.window import MIDDLE, SIZE
from anatomykit.image.files import PathLike
from anatomykit.learning.model_files import ModelFiles

FILES = ModelFiles("lv", 1)
SHIPPED = Path(__file__).parents[1] / "shipped_model"
IN_A_MIRROR = [MIRRORED_FOUR_CHAMBER, MIRRORED_TWO_CHAMBER, FOUR_CHAMBER, TWO_CHAMBER, NOT_APICAL]
GLANCES = ((1.0, 0.0), (0.9, 0.07), (0.9, -0.07), (1.1, 0.07), (1.1, -0.07))  # zoom, and turn in radians


class Seen(NamedTuple):
    tissues: np.ndarray  # probabilities (n, 4, rows, columns)
    hinges: np.ndarray  # in window pixels (n, 2, 2)
    views: np.ndarray  # probabilities (n, 5)
    certainties: np.ndarray  # the Dice that the network expects of its own outline of each tissue (n, 4)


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
    """At window pictures (n, SIZE, SIZE). There is one cavity: pieces apart from the largest are dropped."""
    outputs = network(functional.avg_pool2d(_tensor(pictures, network), 2))
    tissues = outputs.tissues.softmax(1).cpu().numpy()
    for cavity in tissues[:, CAVITY]:
        cavity *= ndimage.maximum_filter(largest_piece(cavity >= min(0.5, cavity.max())), 7)
    heat = _one_peak(outputs.hinges.cpu(), torch.from_numpy(tissues[:, CAVITY, None]))
    inside = tissues > 0.5
    certainties = 2 * (tissues * inside).sum((2, 3)) / ((tissues + inside).sum((2, 3)) + 50)
    return Seen(tissues, centres(heat).numpy() * SIZE / 2 + MIDDLE, outputs.views.softmax(1).cpu().numpy(), certainties)


@torch.inference_mode()
def look_closely(network: Network, pictures: np.ndarray) -> Seen:
    """The mean of zoomed, turned and mirrored looks: for stills, which have no neighbours to be smoothed with."""
    looks = []
    for (zoom, turn), side in itertools.product(GLANCES, (1, -1)):
        matrix = zoom * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * [side, 1]
        seen = look(network, _warped(torch.tensor(pictures[:, None]).float(), matrix)[:, 0].numpy())
        tissues = _warped(torch.from_numpy(seen.tissues), np.linalg.inv(matrix)).numpy()
        hinges = (seen.hinges[:, ::side] - MIDDLE) @ matrix.T + MIDDLE
        looks.append(Seen(tissues, hinges, seen.views if side > 0 else seen.views[:, IN_A_MIRROR], seen.certainties))
    return Seen(*(np.mean(field, 0) for field in zip(*looks)))


def _one_peak(heat: torch.Tensor, cavity: torch.Tensor) -> torch.Tensor:
    """Only the surroundings of the best place beside the cavity, as the mean of two peaks lies at neither."""
    beside = heat + (functional.max_pool2d(cavity, 12, 4, 4) + 1e-9).log()
    shares = functional.avg_pool2d(beside.flatten(2).softmax(2).reshape(heat.shape), 3, 1, 1)
    peak = (shares == shares.amax((2, 3), keepdim=True)).float()
    return heat.masked_fill(functional.max_pool2d(peak, 7, 1, 3) == 0, -torch.inf)


def _tensor(pictures: np.ndarray, network: Network) -> torch.Tensor:
    return torch.tensor(pictures[:, None], device=network.views.weight.device).float() / 255


def _warped(maps: torch.Tensor, matrix: np.ndarray) -> torch.Tensor:
    affine = torch.tensor(np.c_[matrix, [0, 0]]).float().expand(len(maps), 2, 3)
    grid = functional.affine_grid(affine, list(maps.shape), align_corners=False)
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
