"""A cohort's run and its review, on MRML nodes. Each `@work` method waits for its value; its `.start` gives a Job."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.image import Grid, Image
from anatomykit.image.files import PathLike
from anatomykit.image.grid import FLIP_RAS_LPS
from anatomykit_slicer import segments
from anatomykit_slicer.jobs import Steps, watching
from anatomykit_slicer.logic import AnatomyKitLogic, work
from anatomykit_slicer.paths import absolute, optional
from anatomykit_slicer.process import worker
from anatomykit_slicer.segmentations import drawingFromNode
from anatomykit_slicer.volumes import addVolume, showFullRange
from anatomykit_slicer.worker import cohorts as tasks
from anatomykit_slicer.worker.messages import finish

if TYPE_CHECKING:
    from anatomykit.batch.publishing import Row

CASE = "AnatomyKit.CohortCase"


class CohortLogic(AnatomyKitLogic):
    def __init__(self, needsTorch: bool = True) -> None:
        """Only the kidney needs no PyTorch."""
        super().__init__()
        self.needsTorch = needsTorch

    @work
    def run(
        self, application: str, cases: PathLike | Sequence[PathLike], output: PathLike, **options: Any
    ) -> Steps[list[Row]]:
        """As `anatomykit.batch.run`. Gives the rows of the CSV file; after Cancel, the same call resumes."""
        sources = [cases] if isinstance(cases, str | os.PathLike) else cases
        options["model"] = optional(options.get("model"))
        paths = [absolute(source, _("Cases")) for source in sources]
        rows, warnings = yield from worker.call(tasks.run, application, paths, _folder(output), options)
        for warning in warnings:
            logging.warning(warning)
        return rows

    @work
    def reviewList(self, output: PathLike) -> Steps[list[Row]]:
        """The finished cases: the most doubtful first, and the reviewed ones last."""
        return (yield from worker.call(tasks.review_list, _folder(output)))

    @work
    def open(self, output: PathLike, name: str) -> Steps[slicer.vtkMRMLSegmentationNode]:
        """A case's labels, over a new volume of its scan. A cine has a slice for each frame."""
        image, display, version = yield from watching(worker.call(tasks.open_case, _folder(output), name))
        node = segments.newSegmentation((yield from segments.prepareSegments(display, FLIP_RAS_LPS)))
        volume = addVolume(image, name)
        if 1 in image.grid.shape:
            showFullRange(volume)
        segments.addBeside(node, volume, _("{name} segmentation").format(name=name))
        node.GetDisplayNode().SetOpacity2DFill(0.15)
        grid = image.grid.shape, image.grid.affine.tolist()
        node.SetAttribute(CASE, json.dumps({"output": _folder(output), "name": name, "grid": grid, "version": version}))
        return node

    @work
    def save(
        self, segmentation: slicer.vtkMRMLSegmentationNode, instead: slicer.vtkMRMLSegmentationNode | None = None
    ) -> Steps[Row]:
        """Mark an opened case as reviewed, with its segments as they are. Gives its new row of the CSV file.

        `instead` is another segmentation of the case's volume, such as a module's result, to save in their place.
        """
        if not (segmentation and segmentation.GetAttribute(CASE)):
            raise InputError(_("Segmentation"), _("it is not a case of a cohort"), _("open a case first"))
        case = json.loads(segmentation.GetAttribute(CASE))
        grid = Grid(tuple(case["grid"][0]), np.array(case["grid"][1]))
        drawn = finish(drawingFromNode(instead or segmentation, inWorld=False))
        layers = tuple(Image(each.array.copy(), each.grid.moved(FLIP_RAS_LPS)) for each in drawn.layers)
        arguments = case["output"], case["name"], replace(drawn, layers=layers), grid, case["version"]
        row = yield from worker.call(tasks.save_review, *arguments)
        segmentation.SetAttribute(CASE, json.dumps(case | {"version": row.version}))
        return row


def _folder(output: PathLike) -> str:
    return absolute(output, _("Cohort's results"))
