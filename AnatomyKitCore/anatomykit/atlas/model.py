"""A built model, in memory and on disk."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from anatomykit.atlas.catalogue import FILES
from anatomykit.atlas.classes import Classes
from anatomykit.atlas.clusters import Clusters
from anatomykit.atlas.frame import Frame
from anatomykit.atlas.member import Atlas
from anatomykit.image import Grid, Structure
from anatomykit.image.files import PathLike
from anatomykit.image.intensity import Window
from anatomykit.image.volume import Volume
from anatomykit.learning.model_files import Arrays
from anatomykit.registration.descriptors import halved
from anatomykit.registration.keypoints import Keypoints
from anatomykit.registration.scales import Scales

ATLAS_ARRAYS = ("intensities", "voxel_classes", "keypoint_points", "keypoint_codes", "affine")


@dataclass(frozen=True, eq=False)
class Stage:
    """What was learned from the atlases named in `sources`. It goes when one of them is removed."""

    sources: tuple[str, ...]
    arrays: Arrays
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class AtlasModel:
    """`warnings` are those of the build or change that made it; they are not stored."""

    structures: tuple[Structure, ...]
    atlases: tuple[Atlas, ...]
    frame: Frame
    warnings: tuple[str, ...] = ()
    stages: Mapping[str, Stage] = field(default_factory=dict)

    @cached_property
    def classes(self) -> Classes:
        return tuple(sorted({members for atlas in self.atlases for members in atlas.classes}))

    def stored(self) -> tuple[dict[str, Any], dict[str, Arrays]]:
        """The manifest's content and the parts."""
        frame = self.frame
        content = {
            "structures": [asdict(structure) for structure in self.structures],
            "atlases": [_atlas_entry(atlas) for atlas in self.atlases],
            "scales": asdict(frame.scales),
            "keypoint_spacing": frame.keypoint_spacing,
            "stages": {name: {"sources": one.sources, **one.details} for name, one in self.stages.items()},
        }
        parts = {f"atlas:{atlas.name}": _atlas_arrays(atlas) for atlas in self.atlases}
        parts |= {f"stage:{name}": stage.arrays for name, stage in self.stages.items()}
        parts["frame"] = {
            "template": frame.template[0].data.cpu().numpy(),
            "template_grid": frame.template[0].grid.affine,
            "focus": frame.focus.data.cpu().numpy(),
            "fields": torch.stack([one.data for one in frame.fields]).cpu().numpy(),
            "cluster_points": frame.clusters.centres.points,
            "cluster_descriptors": frame.clusters.centres.descriptors,
            "cluster_members": frame.clusters.members,
        }
        return content, parts


def load_model(folder: PathLike) -> AtlasModel:
    manifest, parts = FILES.load(folder)
    with FILES.checking(folder):
        structures = tuple(
            Structure(int(entry["label"]), str(entry["name"]), tuple(entry["color"]), entry["terminology"])
            for entry in manifest["structures"]
        )
        atlases = tuple(_read_atlas(entry, parts[f"atlas:{entry['name']}"]) for entry in manifest["atlases"])
        scales, arrays = Scales(**manifest["scales"]), parts["frame"]
        grid = Grid(arrays["template"].shape[1:], arrays["template_grid"])
        frame = Frame(
            scales,
            float(manifest["keypoint_spacing"]),
            scales.pyramid(Volume(torch.from_numpy(arrays["template"]), grid)),
            Volume(torch.from_numpy(arrays["focus"]), halved(grid)),
            Clusters(Keypoints(arrays["cluster_points"], arrays["cluster_descriptors"]), arrays["cluster_members"]),
            tuple(Volume(one, halved(grid)) for one in torch.from_numpy(arrays["fields"])),
        )
        stages = {
            name: Stage(tuple(entry.pop("sources")), parts[f"stage:{name}"], entry)
            for name, entry in manifest["stages"].items()
        }
        model = AtlasModel(structures, atlases, frame, stages=stages)
        _check(model)
    return model


def _atlas_entry(atlas: Atlas) -> dict[str, Any]:
    return {
        "name": atlas.name,
        "labels": list(atlas.boxes),
        "classes": atlas.classes,
        "window": asdict(atlas.window),
        "voxel_mm3": atlas.voxel_mm3,
        "keypoint_spacing": atlas.keypoint_spacing,
        "fit": atlas.fit,
    }


def _atlas_arrays(atlas: Atlas) -> Arrays:
    arrays = {key: getattr(atlas, key) for key in ATLAS_ARRAYS}
    arrays |= {f"descriptors_{level}": codes for level, (codes, _) in enumerate(atlas.described)}
    grids = np.array([grid.affine for _, grid in atlas.described])
    return {**arrays, "grid": atlas.grid.affine, "descriptor_grids": grids, "boxes": np.array([*atlas.boxes.values()])}


def _read_atlas(entry: dict[str, Any], arrays: Arrays) -> Atlas:
    levels = [(arrays[f"descriptors_{level}"], affine) for level, affine in enumerate(arrays["descriptor_grids"])]
    return Atlas(
        name=entry["name"],
        grid=Grid(arrays["intensities"].shape, arrays["grid"]),
        window=Window(**entry["window"]),
        classes=tuple(map(tuple, entry["classes"])),
        boxes=dict(zip(entry["labels"], arrays["boxes"], strict=True)),
        voxel_mm3=float(entry["voxel_mm3"]),
        keypoint_spacing=float(entry["keypoint_spacing"]),
        described=tuple((codes, Grid(codes.shape[1:], affine)) for codes, affine in levels),
        fit=entry["fit"],
        **{key: arrays[key] for key in ATLAS_ARRAYS},
    )


def _check(model: AtlasModel) -> None:
    """The parts are verified by their hashes; this holds the manifest to them."""
    frame, landmarks, matches = model.frame, model.stages["landmarks"], model.stages["matches"]
    labels = {structure.label for structure in model.structures}
    agreements = [
        len(model.atlases) == len(frame.fields),
        labels == {label for atlas in model.atlases for label in atlas.boxes},
        labels >= {label for members in model.classes for label in members},
        np.isclose(frame.scales.spacing, frame.template[0].grid.spacing[0]),
        frame.scales.spacing / 2.01 <= frame.scales.detail <= frame.scales.spacing * 1.01,
        frame.keypoint_spacing == np.median([atlas.keypoint_spacing for atlas in model.atlases]) > 0,
        all(len(atlas.described) == frame.scales.levels for atlas in model.atlases),
        landmarks.sources == matches.sources == tuple(atlas.name for atlas in model.atlases),
        all(name in landmarks.sources for _, name in landmarks.details["references"]),
        set(map(str, range(len(matches.details["pairs"])))) == set(matches.arrays),
        all(atlas.voxel_classes.max() < len(atlas.classes) for atlas in model.atlases),
    ]
    if not all(agreements):
        raise ValueError("its manifest does not fit its parts")
