"""Multi-atlas segmentation on MRML nodes. Each `@work` method waits for its value; its `.start` gives a Job."""

import functools
import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TypeAlias

import numpy as np
import slicer
from slicer.i18n import tr as _

from anatomykit import InputError, atlas
from anatomykit.image.files import PathLike
from anatomykit.learning.model_files import MANIFEST
from anatomykit.results.folder import file_hash
from anatomykit_slicer import nodes, segments, surfaces
from anatomykit_slicer.following import TableFollower
from anatomykit_slicer.jobs import Steps, watching
from anatomykit_slicer.logic import work
from anatomykit_slicer.paths import absolute
from anatomykit_slicer.process import worker
from anatomykit_slicer.results import Result
from anatomykit_slicer.segmentations import drawingFromNode, labelsFromNode
from anatomykit_slicer.volumes import addVolume, checkVolume, imageFromVolume
from MultiAtlasSegLib import tables, tasks
from MultiAtlasSegLib.pericardium_logic import PericardiumLogic

APPLICATION = "atlas"
EVALUATION = "atlas evaluation"
DEFAULTS = atlas.Settings()
DOUBT_ROLE = "AnatomyKit.Doubt"
LAST_MODEL_SETTING = "AnatomyKit/LastAtlasModel"

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
Segmentation: TypeAlias = slicer.vtkMRMLSegmentationNode
Labels: TypeAlias = Segmentation | slicer.vtkMRMLLabelMapVolumeNode


@functools.cache
def tableFollower() -> TableFollower:
    return TableFollower(APPLICATION, tables.measureVolumes)


class MultiAtlasSegLogic(PericardiumLogic):
    @work
    def segment(
        self, volume: Volume, model: PathLike, settings: atlas.Settings = DEFAULTS, show3D: bool = True
    ) -> Steps[Segmentation]:
        """A new segmentation of `volume`, with a table of volumes. Its 3D surfaces follow a moment later."""
        checkVolume(volume)
        model = _existing(model)

        def prepare() -> Steps[tuple[tasks.Answer, Segmentation, nodes.Columns]]:
            frame = segments.frameBeside(volume)
            image = yield from imageFromVolume(volume)
            answer = yield from worker.call(tasks.segment, image, model, settings)
            node = segments.newSegmentation((yield from segments.prepareSegments(answer.display, frame)))
            scale = abs(np.linalg.det(frame))  # the node is not under its volume's transform yet
            return answer, node, (yield from tables.measureVolumes(node, answer.summary, 1 / scale))

        answer, node, columns = yield from watching(prepare(), volume)
        segments.addBeside(node, volume, _("{name} segmentation").format(name=volume.GetName()))
        table = nodes.addTable(_("{name} volumes").format(name=volume.GetName()), columns)
        record = {"summary": answer.summary, "model": model, "modelHash": _hash(model), "settings": asdict(settings)}
        Result.create(APPLICATION, node, volume, table).remember(record, answer.history)
        if show3D:
            surfaces.show3D(node, centre=True)
        return node

    @work
    def refine(self, segmentation: Segmentation, model: PathLike | None = None) -> Steps[Segmentation]:
        """Hold what the user painted or erased, and solve again around it. `model` is used if its own has moved."""
        result = _result(segmentation)
        record, (volume, model) = result.record, _origin(result, model)

        def prepare() -> Steps[tuple[tasks.Answer, segments.Segments]]:
            frame = segments.frameOf(segmentation)
            image = yield from imageFromVolume(volume)
            drawing = yield from drawingFromNode(segmentation)
            settings = atlas.Settings(**record["settings"])
            answer = yield from worker.call(tasks.refine, image, model, settings, drawing, result.history)
            return answer, (yield from segments.prepareSegments(answer.display, frame))

        answer, refined = yield from watching(prepare(), volume, segmentation)
        segments.replaceSegments(segmentation, refined)
        result.remember(
            {**record, "summary": answer.summary, "model": model, "modelHash": _hash(model)}, answer.history
        )
        return segmentation

    @work
    def doubtMap(self, segmentation: Segmentation, model: PathLike | None = None) -> Steps[Volume]:
        """A volume of the doubt in a result, in percent, as it was before any edits."""
        result = _result(segmentation)
        volume, model = _origin(result, model)
        if _hash(model) != result.record["modelHash"]:
            raise InputError(model, _("it has changed since this result was made"), _("press Apply or Refine first"))
        image, settings = (yield from imageFromVolume(volume)), atlas.Settings(**result.record["settings"])
        doubt = yield from watching(worker.call(tasks.doubt, image, model, settings), volume, segmentation)
        if earlier := segmentation.GetNodeReference(DOUBT_ROLE):
            slicer.mrmlScene.RemoveNode(earlier)
        node = addVolume(doubt, _("{name} doubt").format(name=volume.GetName()))
        segmentation.SetNodeReferenceID(DOUBT_ROLE, node.GetID())
        return node

    def volumesTable(self, segmentation: Segmentation) -> slicer.vtkMRMLTableNode:
        """The result's table, with every edit counted."""
        tableFollower().catchUp()
        if not (table := _result(segmentation).table):
            raise InputError(segmentation.GetName(), _("its table was deleted"), _("use the Segment Statistics module"))
        return table

    def warnings(self, node: Segmentation | slicer.vtkMRMLTableNode) -> list[str]:
        """Those of a segmentation or an evaluation."""
        return (Result.of(node, EVALUATION) or _result(node)).warnings

    @work
    def build(
        self, atlases: PathLike | Sequence[tuple[Volume, Labels]], model: PathLike, steps: int = atlas.DEFAULT_STEPS
    ) -> Steps[list[str]]:
        """Build a model from a folder, or from pairs of a volume and its labels, and train it. Gives the warnings."""
        model = absolute(model, _("New model"))
        if isinstance(atlases, str | os.PathLike):
            return (yield from worker.call(tasks.build, absolute(atlases, _("Folder of atlases")), model, steps))
        scans: list[tasks.Scan] = []
        for volume, labels in atlases:
            image = yield from imageFromVolume(volume)
            name = volume.GetName()
            if any(name == taken for taken, *rest in scans):
                name = f"{name} ({len(scans) + 1})"
            scans.append((name, image, (yield from labelsFromNode(labels))))
            yield None
        return (yield from worker.call(tasks.build, scans, model, steps))

    @work
    def train(self, model: PathLike, steps: int = atlas.DEFAULT_STEPS) -> Steps[list[str]]:
        """Train a model anew, on the atlases that it has now. Gives the warnings."""
        return (yield from worker.call(tasks.train, _existing(model), steps))

    def verdict(self, model: PathLike) -> str:
        """What the model's training found out; empty if it is not trained."""
        return atlas.verdict(atlas.describe(absolute(model, _("Model")))) or ""

    @work
    def addAtlas(
        self, model: PathLike, volume: Volume, labels: Labels, name: str = "", create: bool = False
    ) -> Steps[list[str]]:
        """Put a labelled scan into a model, or `create` a model of it alone. Gives the change's warnings.

        The atlas has the volume's name, unless `name` is given.
        """
        model = absolute(model, _("Model")) if create else _existing(model)
        image = yield from imageFromVolume(volume)
        scan = (name or volume.GetName(), image, (yield from labelsFromNode(labels)))
        return (
            yield from worker.call(tasks.build, [scan], model, 0) if create else worker.call(tasks.add, scan, model)
        )

    @work
    def removeAtlas(self, model: PathLike, name: str) -> Steps[list[str]]:
        return (yield from worker.call(tasks.remove, _existing(model), name))

    def atlasNames(self, model: PathLike) -> list[str]:
        return [entry["name"] for entry in atlas.describe(absolute(model, _("Model")))["atlases"]]

    @work
    def evaluate(
        self, atlases: PathLike, settings: atlas.Settings = DEFAULTS, output: PathLike | None = None, steps: int = 0
    ) -> Steps[slicer.vtkMRMLTableNode]:
        """Cross-validate a model or a folder of atlases, and write a report into `output` if that is given.

        Gives the table of mean scores. A plot of them, and a table of every case's scores, lie beside it.
        """
        report = absolute(output, _("Report")) if output else None
        summary = yield from watching(
            worker.call(tasks.evaluate, absolute(atlases, _("Model")), report, settings, steps)
        )
        means = nodes.addTable(_("Evaluation"), tables.scoreColumns(summary["structures"], name="Structure"))
        byCase = tables.scoreColumns(summary["scores"], case="Atlas", name="Structure")
        cases = nodes.addTable(_("Evaluation by atlas"), byCase)
        chart = nodes.addPlot(_("Mean Dice"), means, "Structure", ["Dice"], bars=True)
        suspects = [f"{each['case']}, {each['name']}: {each['reason']}" for each in summary["suspects"]]
        result = Result.create(EVALUATION, means, None, cases, chart)
        result.remember({"summary": {"warnings": [*summary["warnings"], *suspects]}})
        return means

    @work
    def loadPhantom(self) -> Steps[tuple[Volume, str]]:
        """A generated scan, and the folder of a new model of others like it."""
        model = tempfile.mkdtemp(prefix="PhantomModel-", dir=slicer.app.temporaryPath)
        image = yield from watching(worker.call(tasks.phantom, model))
        return addVolume(image, _("Phantom")), model


def isModel(folder: PathLike) -> bool:
    return (Path(folder).expanduser() / MANIFEST).exists()


def _result(segmentation: Segmentation | None) -> Result:
    if not (result := Result.of(segmentation, APPLICATION)):
        name = segmentation.GetName() if segmentation else _("Segmentation")
        raise InputError(name, _("this is not a result of this module"), _("press Apply, and edit what it gives"))
    return result


def _origin(result: Result, fallback: PathLike | None) -> tuple[Volume, str]:
    """The volume and the model that a result came from."""
    record, name = result.record, result.node.GetName()
    if not result.source:
        raise InputError(name, _("its volume is no longer in the scene"), _("segment it again"))
    model = _existing(record["model"] if isModel(record["model"]) or not fallback else fallback)
    named = {(entry["label"], entry["name"]) for entry in atlas.describe(model)["structures"]}
    if any((entry["label"], entry["name"]) not in named for entry in record["summary"]["structures"]):
        cause = _("its structures are not those of the model that made {name}").format(name=name)
        raise InputError(model, cause, _("press Apply for a new result"))
    return result.source, model


def _hash(model: str) -> str:
    return file_hash(Path(model) / MANIFEST)


def _existing(model: PathLike) -> str:
    atlas.describe(folder := absolute(model, _("Model")))
    return folder
