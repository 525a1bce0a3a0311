"""Bringing a model's tables up to date after its atlases have changed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import torch

from anatomykit.atlas.frame import Frame
from anatomykit.atlas.landmarks import place_landmarks
from anatomykit.atlas.member import Atlas
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.organ_features import rank_keypoints
from anatomykit.image import Structure


def with_correspondences(model: AtlasModel) -> AtlasModel:
    """With landmarks and keypoint matches for exactly its atlases."""
    tables = {"landmarks": place_landmarks(model).stage(), "matches": rank_keypoints(model)}
    return replace(model, stages={**model.stages, **tables})


def reduced(model: AtlasModel, dropped: Collection[int], device: torch.device) -> AtlasModel:
    """Without the atlases at these indices, their share of the frame, and whatever was learned from them."""
    kept, frame = [n for n in range(len(model.atlases)) if n not in dropped], model.frame.to(device)
    atlases = tuple(model.atlases[n] for n in kept)
    frame = Frame.assemble(atlases, [frame.fields[n] for n in kept], frame.scales)
    model = with_correspondences(AtlasModel(drawn(model.structures, atlases), atlases, frame, stages=model.stages))
    names = {atlas.name for atlas in atlases}
    return replace(model, stages={key: stage for key, stage in model.stages.items() if names >= set(stage.sources)})


def drawn(structures: Sequence[Structure], atlases: Sequence[Atlas]) -> tuple[Structure, ...]:
    return tuple(s for s in structures if any(s.label in atlas.boxes for atlas in atlases))
