"""From the registered atlases' ballots to final shares: fusion, the learned refinement and the finish."""

import math
from dataclasses import dataclass, replace
from typing import Any

from anatomykit import progress
from anatomykit.atlas import fusion
from anatomykit.atlas.ballots import Ballots
from anatomykit.atlas.confidence import Calibration, Scores, predicted_dice, signs_of_error
from anatomykit.atlas.finishing import finished, solid_classes
from anatomykit.atlas.fusion.shape import shape_fusion
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.learned.refiner import NAME, Refiner
from anatomykit.atlas.learned.resemblance import with_resemblance
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.propagation import Alignment
from anatomykit.atlas.settings import CHOICES, Settings
from anatomykit.errors import InputError, blaming
from anatomykit.image.volume import Volume

UNTRAINED: dict[str, Any] = {"registration": "dense", "refinement": "none", "finish": "none"}


@dataclass(frozen=True, eq=False)
class Plan:
    """What a model makes of the user's settings: none of these `settings` is "auto"."""

    settings: Settings
    refiner: Refiner | None
    solid: list[int]
    calibration: Calibration


def plan_for(model: AtlasModel, settings: Settings) -> Plan:
    refiner, chosen, calibration = None, UNTRAINED, {}
    if stage := model.stages.get(NAME):
        with blaming("the model", "what it has learned is damaged", "train it again with `anatomykit atlas train`"):
            refiner, chosen = Refiner.of(model), stage.details["chosen"]
            if any(chosen[kind] not in CHOICES[kind] for kind in UNTRAINED):
                raise ValueError("it names an unknown method")
            solid = [model.classes.index(tuple(members)) for members in stage.details["solid"]]
            calibration = {int(label): float(offset) for label, offset in stage.details["calibration"]}
            if not all(map(math.isfinite, calibration.values())):
                raise ValueError("its calibration is not a number")
    settings = replace(settings, **{kind: chosen[kind] for kind in UNTRAINED if getattr(settings, kind) == "auto"})
    if settings.refinement != "none" and not refiner:
        remedy = "train it with `anatomykit atlas train`, or choose no refinement"
        raise InputError("the model", f"it has no trained {settings.refinement}", remedy)
    if settings.refinement != chosen["refinement"]:
        calibration = {}
    if not stage:
        solid = solid_classes(model.atlases, model.classes) if settings.finish in ("mend", "both") else []
    return Plan(settings, refiner, solid, calibration)


def decide(ballots: Ballots, alignment: Alignment, model: AtlasModel, plan: Plan) -> tuple[Shares, Scores]:
    """The final shares, on the CPU, and each structure's predicted Dice."""
    settings, scan, classes = plan.settings, Volume(ballots.target[None], ballots.grid), model.classes
    with progress.part("Fusing the labels", 0.0, 0.6):
        if settings.fusion == "shape":
            shares = vote = shape_fusion(ballots, model, alignment, classes)
        else:
            shares = vote = fusion.METHODS[settings.fusion](ballots)
    progress.report("Refining the labels", 0.6)
    if plan.refiner and settings.refinement == "network":
        shares = plan.refiner.by_network(with_resemblance(scan, vote), alignment.affine, vote, classes)
    elif plan.refiner and settings.refinement == "forest":
        shape = vote if settings.fusion == "shape" else shape_fusion(ballots, model, alignment, classes)
        shares = plan.refiner.by_forest(scan, vote, shape, classes)
    shares = finished(settings.finish, scan, shares, plan.solid)
    if plan.refiner:
        shares = plan.refiner.where_taught(shares, vote.cpu(), classes)
    labels = [structure.label for structure in model.structures]
    return shares, predicted_dice(signs_of_error(shares, ballots, classes, labels), plan.calibration)
