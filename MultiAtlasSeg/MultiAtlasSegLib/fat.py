"""Fat that follows its sac. It is a segmentation of its own, so that the editor never mixes the two."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.atlas.pericardium import FAT
from anatomykit.atlas.pericardium.fat import fat_in
from anatomykit.atlas.pericardium.sac import drawn_labels, placed_on
from anatomykit.image import Image
from anatomykit_slicer import segments
from anatomykit_slicer.following import TableFollower
from anatomykit_slicer.jobs import Steps
from anatomykit_slicer.nodes import Columns
from anatomykit_slicer.results import Result
from anatomykit_slicer.segmentations import drawingFromNode
from anatomykit_slicer.volumes import imageFromVolume
from anatomykit_slicer.worker.display import Display
from anatomykit_slicer.worker.drawing import Drawing

APPLICATION = "pericardium"
SAC_ROLE = "AnatomyKit.Sac"


@dataclass(frozen=True)
class Recipe:
    """What a result's record keeps, so that it can be measured again. The last two are the model's findings."""

    segmentIds: list[str]
    upperHU: float
    cut: bool = False
    warnings: tuple[str, ...] = ()


class FatFollower(TableFollower):
    def _onEdit(self, node: slicer.vtkMRMLSegmentationNode, event: str) -> None:
        for result in resultsOf(node):
            super()._onEdit(result.node, event)

    def measureAgain(self, result: Result) -> None:
        super()._onEdit(result.node, "")


@functools.cache
def fatFollower() -> FatFollower:
    return FatFollower(APPLICATION, _follow)


def resultsOf(sac: slicer.vtkMRMLSegmentationNode | None) -> list[Result]:
    """The fat that was measured in a segmentation, oldest first."""
    found = (Result.of(node, APPLICATION) for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"))
    return [result for result in found if sac and result and result.node.GetNodeReference(SAC_ROLE) is sac]


def sacSegmentIds(drawing: Drawing) -> list[str]:
    labels = drawn_labels([segment.structure for segment in drawing.segments], drawing.source)
    return [segment.id for segment in drawing.segments if segment.structure.label in labels]


def measure(
    image: Image, drawing: Drawing, recipe: Recipe, frame: np.ndarray
) -> Steps[tuple[segments.Segments, dict[str, Any]]]:
    """The fat's voxels, and its summary."""
    parts = []
    for segment in drawing.segments:
        if segment.id in recipe.segmentIds and segment.layer is not None:
            layer = drawing.layers[segment.layer]
            if (mask := layer.array == segment.value).any():
                parts.append(placed_on(Image(mask, layer.grid, drawing.source), image))
        yield None
    sac = _joined(parts, image)
    fat = fat_in(sac, image, recipe.upperHU, recipe.cut)
    yield None
    voxels = np.ascontiguousarray(fat.mask.array * np.uint8(FAT.label))
    shown = Display(image.grid, image.grid.box_around(sac.grid.corners), (voxels,), (FAT,), {FAT.label: 0})
    summary = {**fat.numbers, "warnings": [*fat.warnings, *recipe.warnings]}
    return (yield from segments.prepareSegments(shown, frame)), summary


def columns(summary: dict[str, Any]) -> Columns:
    lower, upper = summary["fat_range_hu"]
    rows = {
        _("Fat volume (ml)"): summary["fat_volume_ml"],
        _("Mean attenuation (HU)"): summary["fat_mean_hu"],
        _("Pericardium volume (ml)"): summary["sac_volume_ml"],
        _("Lower level (HU)"): lower,
        _("Upper level (HU)"): upper,
    }
    return {"Measure": list(rows), "Value": [None if value is None else round(value, 1) for value in rows.values()]}


def _joined(parts: list[Image], image: Image) -> Image:
    if not parts:
        return Image(np.zeros((1, 1, 1), bool), image.grid.crop((slice(0, 1),) * 3))
    grid = image.grid.crop(image.grid.box_around(np.vstack([part.grid.corners for part in parts])))
    whole = np.zeros(grid.shape, bool)
    for part in parts:
        whole[grid.box_around(part.grid.corners)] |= part.array
    return Image(whole, grid)


def _follow(node: slicer.vtkMRMLSegmentationNode, summary: dict[str, Any]) -> Steps[Columns]:
    result = Result(node)
    try:
        image = yield from imageFromVolume(result.source)
        if not (sac := node.GetNodeReference(SAC_ROLE)):
            raise InputError(node.GetName(), _("its pericardium was deleted"), _("find or draw it again"))
        drawing = yield from drawingFromNode(sac)
        voxels, summary = yield from measure(image, drawing, Recipe(**result.record["recipe"]), segments.frameOf(node))
    except InputError as error:
        summary = {**summary, "warnings": [_("The fat is out of date. {reason}").format(reason=error)]}
    else:
        segments.replaceSegments(node, voxels)
    result.remember({**result.record, "summary": summary})
    return columns(summary)
