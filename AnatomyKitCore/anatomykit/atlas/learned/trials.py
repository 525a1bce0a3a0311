"""Self-configuration: scoring each stage on atlases that it has not seen, and keeping those that help."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anatomykit.atlas.classes import Classes
from anatomykit.atlas.confidence import Scores, calibrated, overlaps, signs_of_error
from anatomykit.atlas.finishing import finished
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.learned.cases import Case, Trial
from anatomykit.atlas.learned.refiner import Refiner

REGISTRATIONS = ("dense", "mixed")
# The Dice that a stage must gain to be kept. Mending spares work by hand.
WORTH = {"mixed": 0.002, "forest": 0.002, "mend": -0.0005, "cut": 0.001, "both": 0.0005}

# The network has half its training and a quarter of its atlases to come, so it goes only if it is clearly worse.
DOUBT_ERRORS = 2  # standard errors

Choice = tuple[str, dict[str, float]]  # the best, and each one's mean Dice


def best_registration(cases: Sequence[Case], classes: Classes) -> Choice:
    scores: dict[str, list[Scores]] = {}
    for case in cases:
        scores.setdefault(case.registration, []).append(_score(case.example.vote, case, classes))
    return _choose(scores)


def hold_trials(refiner: Refiner, trials: Sequence[Trial], solid: list[int], classes: Classes) -> dict[str, Any]:
    """The choices, the mean Dice behind them, and the calibration of the confidence."""
    examples = [trial.example for trial in trials]

    def scores(outcomes: Mapping[str, Sequence[Shares]]) -> dict[str, list[Scores]]:
        return {name: [_score(*pair, classes) for pair in zip(each, trials)] for name, each in outcomes.items()}

    refined = {
        "none": [one.vote for one in examples],
        "network": [refiner.by_network(one.scan, one.affine, one.vote, classes) for one in examples],
        "forest": [refiner.by_forest(t.example.scan, t.example.vote, t.shape, classes) for t in trials],
    }
    refinement, refined_dice = _choose(scores(refined))
    best = refined[refinement]
    finishes = {name: [finished(name, e.scan, s, solid) for e, s in zip(examples, best)] for name in ("none", "cut")}
    for name, start in (("mend", "none"), ("both", "cut")):
        finishes[name] = [finished("mend", e.scan, s, solid) for e, s in zip(examples, finishes[start])]
    finish, finished_dice = _choose(final := scores(finishes))
    signs = [
        signs_of_error(shares, trial.ballots, classes, trial.labels) for shares, trial in zip(finishes[finish], trials)
    ]
    return {
        "chosen": {"refinement": refinement, "finish": finish},
        "dice": {"refinement": refined_dice, "finish": finished_dice},
        "solid": [classes[number] for number in solid],
        "calibration": list(calibrated(signs, final[finish]).items()),
    }


def _score(shares: Shares, case: Case, classes: Classes) -> Scores:
    return overlaps(shares.classes[0].cpu(), case.example.truth.cpu(), classes, case.labels)


def _choose(scores: Mapping[str, Sequence[Scores]]) -> Choice:
    values = {name: np.array([dice for row in rows for dice in row.values()]) for name, rows in scores.items()}
    means, worth = {name: float(own.mean()) for name, own in values.items()}, dict(WORTH)
    if "network" in values:
        gains = values["network"] - values["none"]
        worth["network"] = -DOUBT_ERRORS * float(gains.std() / np.sqrt(len(gains)))
    return max(means, key=lambda name: means[name] - worth.get(name, 0)), means
