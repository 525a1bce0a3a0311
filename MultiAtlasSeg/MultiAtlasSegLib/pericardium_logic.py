"""The pericardium and epicardial fat on MRML nodes."""

import tempfile
from dataclasses import asdict, replace
from typing import Any, TypeAlias

import slicer
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.atlas.pericardium import SAC, UPPER_HU
from anatomykit.atlas.pericardium.fat import check_level
from anatomykit.image.files import PathLike
from anatomykit_slicer import nodes, segments, surfaces
from anatomykit_slicer.jobs import Steps, watching
from anatomykit_slicer.logic import AnatomyKitLogic, work
from anatomykit_slicer.paths import absolute
from anatomykit_slicer.process import worker
from anatomykit_slicer.results import Result
from anatomykit_slicer.segmentations import drawingFromNode
from anatomykit_slicer.volumes import addVolume, checkVolume, imageFromVolume
from MultiAtlasSegLib import fat, pericardium_tasks
from MultiAtlasSegLib.fat import APPLICATION, SAC_ROLE, Recipe, fatFollower

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
Segmentation: TypeAlias = slicer.vtkMRMLSegmentationNode
Measured: TypeAlias = tuple[segments.Segments, dict[str, Any]]


class PericardiumLogic(AnatomyKitLogic):
    @work
    def findPericardium(
        self, volume: Volume, model: PathLike, upperHU: float = UPPER_HU, method: str = "network", show3D: bool = True
    ) -> Steps[Segmentation]:
        """A new segmentation of the sac. Its fat, which follows its edits, is a second one: see `fatOf`."""
        checkVolume(volume)
        check_level(upperHU)
        model = absolute(model, _("Model"))

        def prepare() -> Steps[tuple[Segmentation, Recipe, Measured]]:
            frame = segments.frameBeside(volume)
            image = yield from imageFromVolume(volume)
            found = yield from worker.call(pericardium_tasks.find, image, model, method)
            sac = segments.newSegmentation((yield from segments.prepareSegments(found.display, frame)))
            drawing = yield from drawingFromNode(sac, inWorld=False)
            placed = tuple(replace(layer, grid=found.display.grid.crop(found.display.box)) for layer in drawing.layers)
            recipe = Recipe(fat.sacSegmentIds(drawing), upperHU, found.cut, tuple(found.warnings))
            return sac, recipe, (yield from fat.measure(image, replace(drawing, layers=placed), recipe, frame))

        sac, recipe, measured = yield from watching(prepare(), volume)
        for earlier in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            if any(result.source is volume for result in fat.resultsOf(earlier)):
                earlier.SetDisplayVisibility(False)
        segments.addBeside(sac, volume, f"{volume.GetName()} {SAC.name}")
        sac.GetDisplayNode().SetOpacity2DFill(0.0)  # the line in the scan, and the fat, must show through
        _addFat(volume, sac, recipe, measured, sac)
        if show3D:
            surfaces.show3D(sac, centre=True)
        return sac

    @work
    def measureFat(self, volume: Volume, sac: Segmentation, upperHU: float = UPPER_HU) -> Steps[Segmentation]:
        """The fat in a sac that the user drew: its only segment, or the one named pericardium. It follows edits."""
        checkVolume(volume)
        check_level(upperHU)
        if not sac or Result.of(sac, APPLICATION):
            raise InputError(
                _("Pericardium"), _("no sac is selected"), _("draw it in the Segment Editor and select it")
            )

        def prepare() -> Steps[tuple[Recipe, Measured]]:
            image = yield from imageFromVolume(volume)
            yield from worker.call(pericardium_tasks.check, image)
            drawing = yield from drawingFromNode(sac)
            recipe = Recipe(fat.sacSegmentIds(drawing), upperHU)
            return recipe, (yield from fat.measure(image, drawing, recipe, segments.frameBeside(volume)))

        recipe, measured = yield from watching(prepare(), volume, sac)
        return _addFat(volume, sac, recipe, measured)

    def fatOf(self, sac: Segmentation) -> Segmentation:
        """The fat last measured in a sac, with every edit counted."""
        fatFollower().catchUp()
        return _latest(sac).node

    def fatSummary(self, sac: Segmentation) -> dict[str, Any]:
        """The numbers and warnings of that fat, named as in `result.json`."""
        return Result(self.fatOf(sac)).record["summary"]

    def setFatLevel(self, sac: Segmentation, upperHU: float) -> None:
        """Give that fat another upper level."""
        check_level(upperHU)
        result = _latest(sac)
        result.remember({**result.record, "recipe": {**result.record["recipe"], "upperHU": upperHU}})
        fatFollower().measureAgain(result)

    @work
    def loadHeartPhantom(self) -> Steps[tuple[Volume, str]]:
        """A generated cardiac CT, and the folder of a new model of others like it."""
        model = tempfile.mkdtemp(prefix="HeartModel-", dir=slicer.app.temporaryPath)
        image = yield from watching(worker.call(pericardium_tasks.phantom, model))
        return addVolume(image, _("Heart phantom")), model


def _addFat(
    volume: Volume, sac: Segmentation, recipe: Recipe, measured: Measured, *others: Segmentation
) -> Segmentation:
    voxels, summary = measured
    fatFollower()
    node = segments.newSegmentation(voxels)
    segments.addBeside(node, volume, _("{name} epicardial fat").format(name=volume.GetName()))
    node.SetNodeReferenceID(SAC_ROLE, sac.GetID())
    table = nodes.addTable(_("{name} fat measurements").format(name=volume.GetName()), fat.columns(summary))
    result = Result.create(APPLICATION, node, volume, table, None, *others)
    result.remember({"summary": summary, "recipe": asdict(recipe)})
    return node


def _latest(sac: Segmentation | None) -> Result:
    if not (results := fat.resultsOf(sac)):
        name = sac.GetName() if sac else _("Pericardium")
        raise InputError(name, _("no fat was measured in it"), _("press Measure fat"))
    return results[-1]
