"""Building a model, and adding and removing its atlases."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from anatomykit import progress
from anatomykit.atlas.audit import review
from anatomykit.atlas.catalogue import FILES
from anatomykit.atlas.frame import Frame
from anatomykit.atlas.member import Atlas
from anatomykit.atlas.model import AtlasModel, load_model
from anatomykit.atlas.scans import LabelledScan, ScanSource, as_scans, case_name
from anatomykit.device import choose_device
from anatomykit.errors import InputError
from anatomykit.image import ImageSource, SegmentationSource, Structure
from anatomykit.image.files import PathLike
from anatomykit.image.matching import match_structures
from anatomykit.registration.descriptors import halved
from anatomykit.registration.fields import no_displacement
from anatomykit.registration.keypoints import match
from anatomykit.registration.scales import Scales


def build(
    atlases: ScanSource, output: PathLike | None = None, *, steps: int | None = None, device: str | None = None
) -> AtlasModel:
    """Co-register labelled scans, from a folder or a list. The model holds their images, and is saved to `output`."""
    if output is not None:
        FILES.check_destination(output)
    where = choose_device(device)
    with progress.part("Reading the atlases", 0, 0.2):
        structures, prepared = prepare(as_scans(atlases), where)
    with progress.part("Co-registering the atlases", 0.2, 0.95):
        model = co_register(structures, prepared, where)
    if output is not None:
        FILES.create(output, *model.stored())
    return model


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
            changed = review(AtlasModel(tuple(structures), atlases, frame), first_new=len(old.atlases))
        FILES.replace(model, *changed.stored())
    return changed


def remove(model: PathLike, name: str) -> AtlasModel:
    """Take an atlas out of a saved model, with its image and its share of the frame."""
    with FILES.changing(model):
        old = load_model(model)
        kept = [(atlas, field) for atlas, field in zip(old.atlases, old.frame.fields) if atlas.name != name]
        if len(kept) == len(old.atlases):
            choices = ", ".join(atlas.name for atlas in old.atlases)
            raise InputError(model, f"it has no atlas named '{name}'", f"choose one of {choices}")
        if not kept:
            raise InputError(model, f"'{name}' is its only atlas", "delete the model's folder instead")
        atlases, fields = zip(*kept)
        changed = AtlasModel(
            _drawn(old.structures, atlases), atlases, Frame.assemble(atlases, fields, old.frame.scales)
        )
        FILES.replace(model, *changed.stored())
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
    return review(AtlasModel(_drawn(structures, members), tuple(members), frame))


def _most_typical_first(atlases: Sequence[Atlas]) -> list[Atlas]:
    panel = [atlas.keypoints for atlas in atlases[:: max(1, len(atlases) // 4)][:4]]

    def typicality(atlas: Atlas) -> tuple[int, float]:
        return len(atlas.boxes), float(np.median([len(match(atlas.keypoints, other)[0]) for other in panel]))

    return sorted((replace(atlas, affine=np.eye(4), fit=None) for atlas in atlases), key=typicality, reverse=True)


def _drawn(structures: Sequence[Structure], atlases: Sequence[Atlas]) -> tuple[Structure, ...]:
    return tuple(s for s in structures if any(s.label in atlas.boxes for atlas in atlases))
