"""What the network is trained to minimise."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from anatomykit.echo.learned.augmentation import Example, example
from anatomykit.echo.learned.network import BACKGROUND, NOT_APICAL, Network, Outputs, centres
from anatomykit.echo.learned.tracings import Tracing
from anatomykit.learning.loop import Checkpoint, Schedule, train

BATCH = 8
DICE_WEIGHTS = (0, 1.0, 0.5, 0.15)
HINGE_WEIGHT = 1.5
VIEW_WEIGHT = 0.1


def fit(
    network: Network, tracings: Sequence[Tracing], schedule: Schedule, checkpoint: Checkpoint | None
) -> list[float]:
    device = network.views.weight.device

    def batch_loss(random: np.random.Generator) -> torch.Tensor:
        examples = [example(tracings[index], random) for index in random.integers(len(tracings), size=BATCH)]
        batch = [torch.from_numpy(np.stack(field)).to(device) for field in zip(*examples)]
        return _loss(network(batch[0]), **dict(zip(Example._fields[1:], batch[1:])))

    return train(network, batch_loss, schedule, checkpoint)


def _loss(
    outputs: Outputs, shares: torch.Tensor, traced: torch.Tensor, hinges: torch.Tensor, view: torch.Tensor
) -> torch.Tensor:
    """Cross-entropy and Dice, in which a tissue that was not traced counts as background, plus hinges and view."""
    found = outputs.tissues.softmax(1)
    untraced = (found * ~traced[..., None, None]).sum(1)
    found = torch.cat([(found[:, BACKGROUND] + untraced)[:, None], found[:, 1:]], 1)
    entropy = -(shares * (found + 1e-7).log()).sum(1).mean((1, 2))
    dice = 2 * (found * shares).sum((2, 3)) / ((found + shares).sum((2, 3)) + 1)
    overlap = ((1 - dice) * traced) @ dice.new_tensor(DICE_WEIGHTS)
    distance = ((centres(outputs.hinges) - hinges).square().sum(2) + 1e-5).sqrt().mean(1)
    outline = ((entropy + overlap + HINGE_WEIGHT * distance) * (view != NOT_APICAL)).mean()
    return outline + VIEW_WEIGHT * functional.cross_entropy(outputs.views, view.long(), reduction="sum") / len(view)
