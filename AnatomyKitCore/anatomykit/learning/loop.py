"""The training loop that every network shares."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from anatomykit import progress
from anatomykit.errors import InputError, blaming

WARM_UP_SHARE = 0.04
STEADY_SHARE = 0.4
GRADIENT_LIMIT = 2.0

BatchLoss = Callable[[np.random.Generator], torch.Tensor]


@dataclass(frozen=True)
class Schedule:
    """The budget is a count of steps, so the result does not depend on the machine's speed."""

    steps: int
    learning_rate: float = 2e-3
    weight_decay: float = 0.02
    seed: int = 0

    def rate(self, step: int) -> float:
        """A short rise, a plateau, and a straight fall to zero."""
        rise = (step + 1) / math.ceil(WARM_UP_SHARE * self.steps)
        fall = (1 - step / self.steps) / (1 - STEADY_SHARE)
        return self.learning_rate * min(rise, 1, fall)


@dataclass(frozen=True)
class Checkpoint:
    """Where an interrupted run is kept. `data` identifies the examples, so that a different run is never resumed."""

    path: Path
    data: str = ""
    every: int = 100


def train(
    network: torch.nn.Module,
    batch_loss: BatchLoss,
    schedule: Schedule,
    checkpoint: Checkpoint | None = None,
    method: type[torch.optim.AdamW] = torch.optim.AdamW,
) -> list[float]:
    """Minimise `batch_loss`, leave the network in evaluation mode, and return each step's loss.

    `batch_loss` draws a batch with the generator it is given. Every step is seeded by its number, so a resumed run
    ends with the same weights as an unbroken one. The caller removes the checkpoint once the model is saved.
    """
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = method(parameters, betas=(0.9, 0.98), weight_decay=schedule.weight_decay)
    losses = _resume(checkpoint, schedule, network, optimiser) if checkpoint and checkpoint.path.exists() else []
    network.train()
    with torch.random.fork_rng():
        for step in range(len(losses), schedule.steps):
            progress.report("Training", step / schedule.steps)
            random = np.random.default_rng([schedule.seed, step])
            torch.manual_seed(int(random.integers(2**31)))
            optimiser.param_groups[0]["lr"] = schedule.rate(step)
            optimiser.zero_grad()
            loss = batch_loss(random)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, GRADIENT_LIMIT, error_if_nonfinite=True)
            optimiser.step()
            losses.append(loss.item())
            if checkpoint and len(losses) % checkpoint.every == 0:
                _save(checkpoint, schedule, network, optimiser, losses)
    progress.report("Training", 1)
    network.eval()
    return losses


def _save(
    checkpoint: Checkpoint,
    schedule: Schedule,
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    losses: list[float],
) -> None:
    state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "losses": losses}
    checkpoint.path.parent.mkdir(parents=True, exist_ok=True)
    incomplete = checkpoint.path.with_suffix(".incomplete")
    torch.save({**state, "run": [asdict(schedule), checkpoint.data]}, incomplete)
    incomplete.replace(checkpoint.path)


def _resume(
    checkpoint: Checkpoint, schedule: Schedule, network: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> list[float]:
    with blaming(checkpoint.path, "the checkpoint is damaged", "delete it to start again"):
        state = torch.load(checkpoint.path, map_location="cpu", weights_only=True)
        if state["run"] != [asdict(schedule), checkpoint.data]:
            cause = "this checkpoint is of a run with other data or settings"
            raise InputError(checkpoint.path, cause, "repeat that run's command, or delete it to start again")
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        return list(state["losses"])
