"""Building a model, and adding and removing its atlases."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from anatomykit import progress
from anatomykit.atlas.assembly import drawn, reduced, with_correspondences
from anatomykit.atlas.audit import review
from anatomykit.atlas.catalogue import FILES
from anatomykit.atlas.frame import Frame
from anatomykit.atlas.member import Atlas
from anatomykit.atlas.model import AtlasModel, Stage, load_model
from anatomykit.atlas.scans import LabelledScan, ScanSource, as_scans, case_name
from anatomykit.atlas.settings import DEFAULT_STEPS
from anatomykit.atlas.training import LEARNED, trained
from anatomykit.device import choose_device
from anatomykit.errors import InputError
from anatomykit.image import ImageSource, SegmentationSource, Structure
from anatomykit.image.files import PathLike
from anatomykit.image.matching import match_structures
from anatomykit.registration.descriptors import halved
from anatomykit.registration.fields import no_displacement
from anatomykit.registration.keypoints import match
from anatomykit.registration.scales import Scales

CHECKPOINTS = ".training"


def build(
    atlases: ScanSource, output: PathLike | None = None, *, steps: int = DEFAULT_STEPS, device: str | None = None
) -> AtlasModel:
    """Co-register labelled scans, from a folder or a list, and train their refinement for `steps`; 0 trains none.

    The model holds their images, and is saved to `output`. The same call resumes an interrupted training.
    """
    if output is not None:
        FILES.check_destination(output)
    _check_steps(steps, 0)
    where, share = choose_device(device), 0.15 if steps else 0.9
    with progress.part("Reading the atlases", 0, 0.2 * share):
        structures, prepared = prepare(as_scans(atlases), where)
    with progress.part("Co-registering the atlases", 0.2 * share, share):
        model = co_register(structures, prepared, where)
    with progress.part(None, share, 0.99):
        model = trained(model, steps, where, None if output is None else Path(output, CHECKPOINTS))
    if output is not None:
        FILES.create(output, *model.stored())
        _forget_checkpoints(output)
    return model


def train(model: PathLike, *, steps: int = DEFAULT_STEPS, device: str | None = None) -> AtlasModel:
    """Train a saved model's refinement anew, on all its atlases. Meanwhile it can be used, and added to."""
    _check_steps(steps, 1)
    old = load_model(model)
    where = choose_device(device)
    new = trained(replace(old, frame=old.frame.to(where)), steps, where, Path(model, CHECKPOINTS))
    with FILES.changing(model):
        now = load_model(model)
        if not {atlas.fingerprint for atlas in old.atlases} <= {atlas.fingerprint for atlas in now.atlases}:
            _forget_checkpoints(model)
            raise InputError(model, "an atlas was removed while it was being trained", "train it again")
        changed = replace(now, stages={**now.stages, **_learned(new)}, warnings=new.warnings)
        FILES.replace(model, *changed.stored())
    _forget_checkpoints(model)
    return changed


def add(
    model: PathLike,
    image: ImageSource,
    labels: SegmentationSource,
    *,
    name: str | None = None,
    device: str | None = None,
) -> AtlasModel:
    """Put one more labelled scan into a saved model. It is named after the image's file, unless `name` is given."""
    with FILES.changing(model):
        old = load_model(model)
        taken = {atlas.name for atlas in old.atlases}
        if name is None and isinstance(image, str | os.PathLike):
            name = case_name(image)
        name = name or next(free for n in range(len(taken) + 1) if (free := f"atlas {len(taken) + 1 + n}") not in taken)
        if name in taken:
            raise InputError(model, f"it already has an atlas named '{name}'", "give another name, or remove that one")
        where = choose_device(device)
        with progress.part("Reading the atlas", 0, 0.3):
            structures, new = prepare([LabelledScan(name, image, labels)], where, old)
        with progress.part("Registering the atlas", 0.3, 0.9):
            frame = old.frame.to(where)
            [(atlas, field)] = frame.admit(new)
            atlases = (*old.atlases, atlas)
            frame = Frame.assemble(atlases, [*frame.fields, field], frame.scales)
            changed = review(AtlasModel(tuple(structures), atlases, frame, stages=old.stages), len(old.atlases))
            changed = with_correspondences(changed)
        FILES.replace(model, *changed.stored())
    return changed


def remove(model: PathLike, name: str) -> AtlasModel:
    """Take an atlas out of a saved model, with its image, its share of the frame and what was learned from it."""
    with FILES.changing(model):
        old = load_model(model)
        names = [atlas.name for atlas in old.atlases]
        if name not in names:
            raise InputError(model, f"it has no atlas named '{name}'", f"choose one of {', '.join(names)}")
        if len(names) == 1:
            raise InputError(model, f"'{name}' is its only atlas", "delete the model's folder instead")
        changed = reduced(old, [names.index(name)], torch.device("cpu"))
        if _learned(changed).keys() != _learned(old).keys():
            warning = f"What was learned from '{name}' went with it. Labels are only fused until you train again."
            changed = replace(changed, warnings=(warning,))
        FILES.replace(model, *changed.stored())
        _forget_checkpoints(model)
    return changed


def prepare(
    scans: Sequence[LabelledScan], device: torch.device, joining: AtlasModel | None = None
) -> tuple[list[Structure], list[Atlas]]:
    """Read the scans one at a time, and give each structure one label throughout."""
    structures = list(joining.structures) if joining else []
    atlases: list[Atlas] = []
    for scan in progress.track(scans, "Reading the atlases"):
        image, labels = scan.read()
        structures, numbering = match_structures(structures, labels)
        atlases.append(Atlas.prepare(scan.name, image, labels, numbering, device))
        first = joining.atlases[0] if joining else atlases[0]
        first.window.check_modality(atlases[-1].window, image.source, f"the atlas '{first.name}'")
    return structures, atlases


def co_register(structures: Sequence[Structure], atlases: Sequence[Atlas], device: torch.device) -> AtlasModel:
    """Grow a frame from the most typical atlas, doubling its members, then register all to the finished one."""
    region_mm3 = np.median([np.ptp(atlas.region(), axis=0).prod() for atlas in atlases])
    scales = Scales.choose(float(region_mm3), float(np.median([atlas.voxel_mm3 for atlas in atlases])))
    seed, *waiting = _most_typical_first(atlases)
    grid = scales.grid(seed.region(1.5))
    members = [seed.placed(seed.affine, scales.describe(seed.scan(device), grid))]
    frame = Frame.assemble(members, [no_displacement(halved(grid), device)], scales)
    while waiting:
        progress.report("Co-registering the atlases", 0.5 * len(members) / len(atlases))
        batch, waiting = waiting[: 2 * len(members)], waiting[2 * len(members) :]
        new, fields = zip(*frame.admit(batch))
        members += new
        frame = Frame.assemble(members, [*frame.fields, *fields], scales)
    if len(members) > 1:
        by_name = {atlas.name: atlas for atlas in members}
        with progress.part("Co-registering the atlases", 0.5, 0.95):
            new, fields = zip(*frame.admit([by_name[atlas.name] for atlas in atlases]))
        members, frame = list(new), Frame.assemble(new, fields, scales)
    return with_correspondences(review(AtlasModel(drawn(structures, members), tuple(members), frame)))


def _most_typical_first(atlases: Sequence[Atlas]) -> list[Atlas]:
    panel = [atlas.keypoints for atlas in atlases[:: max(1, len(atlases) // 4)][:4]]

    def typicality(atlas: Atlas) -> tuple[int, float]:
        return len(atlas.boxes), float(np.median([len(match(atlas.keypoints, other)[0]) for other in panel]))

    return sorted((replace(atlas, affine=np.eye(4), fit=None) for atlas in atlases), key=typicality, reverse=True)


def _check_steps(steps: int, fewest: int) -> None:
    if steps < fewest:
        raise InputError(f"{steps} steps", "that is no budget for training", f"choose {fewest} or more")


def _learned(model: AtlasModel) -> dict[str, Stage]:
    return {name: stage for name, stage in model.stages.items() if name in LEARNED}


def _forget_checkpoints(model: PathLike) -> None:
    shutil.rmtree(Path(model, CHECKPOINTS), ignore_errors=True)
