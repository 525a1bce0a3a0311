"""Self-configuration: scoring each stage on atlases that it has not seen, and keeping those that help."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from anatomykit.atlas.confidence import calibrated, overlaps, signs_of_error
from anatomykit.atlas.finishing import finished
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.learned.patches import Example
from anatomykit.atlas.learned.refiner import Refiner
from anatomykit.atlas.model import AtlasModel

# The Dice that a stage must gain to be kept. The network has more training to come, and mending spares work by hand.
WORTH = {"none": 0.0, "network": -0.002, "forest": 0.002, "mend": -0.0005, "cut": 0.001, "both": 0.0005}


@dataclass(frozen=True, eq=False)
class Trial:
    """A held-out atlas, with its fused shape, the other atlases' votes and the labels that it has."""

    example: Example
    shape: Shares
    votes: Tensor
    labels: list[int]


def hold_trials(refiner: Refiner, trials: Sequence[Trial], solid: list[int], model: AtlasModel) -> dict[str, Any]:
    """The choices, the mean Dice behind them, and the calibration of the confidence."""
    classes, examples = model.classes, [trial.example for trial in trials]

    def scores(outcomes: Sequence[Shares]) -> list[dict[int, float]]:
        return [
            overlaps(shares.classes[0].cpu(), trial.example.truth.cpu(), classes, trial.labels)
            for shares, trial in zip(outcomes, trials)
        ]

    def choose(outcomes: dict[str, list[Shares]]) -> tuple[str, dict[str, float]]:
        dice = {
            name: float(np.mean([d for row in scores(all_) for d in row.values()])) for name, all_ in outcomes.items()
        }
        return max(dice, key=lambda name: dice[name] - WORTH[name]), dice

    refined = {
        "none": [one.vote for one in examples],
        "network": [refiner.by_network(one.scan, one.affine, one.vote, classes) for one in examples],
        "forest": [refiner.by_forest(t.example.scan, t.example.vote, t.shape, classes) for t in trials],
    }
    refinement, refined_dice = choose(refined)
    best = refined[refinement]
    finishes = {name: [finished(name, e.scan, s, solid) for e, s in zip(examples, best)] for name in ("none", "cut")}
    for name, start in (("mend", "none"), ("both", "cut")):
        finishes[name] = [finished("mend", e.scan, s, solid) for e, s in zip(examples, finishes[start])]
    finish, finished_dice = choose(finishes)
    signs = [
        signs_of_error(shares, trial.example.vote, trial.votes, classes, trial.labels)
        for shares, trial in zip(finishes[finish], trials)
    ]
    return {
        "chosen": {"refinement": refinement, "finish": finish},
        "dice": {"refinement": refined_dice, "finish": finished_dice},
        "solid": [classes[number] for number in solid],
        "calibration": list(calibrated(signs, scores(finishes[finish])).items()),
    }
