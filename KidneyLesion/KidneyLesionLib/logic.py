"""DMSA analysis on MRML nodes. Each `@work` method waits for its value; its `.start` gives a Job."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import slicer
from slicer.i18n import tr as _

from anatomykit import InputError, kidney
from anatomykit.image.files import PathLike
from anatomykit.image.planar import VIEWS, Projection
from anatomykit_slicer import nodes, segments
from anatomykit_slicer.jobs import Steps, watching
from anatomykit_slicer.logic import AnatomyKitLogic, work
from anatomykit_slicer.paths import absolute, optional
from anatomykit_slicer.process import worker
from anatomykit_slicer.results import Result
from anatomykit_slicer.volumes import checkVolume
from KidneyLesionLib import overlays, review, tasks
from KidneyLesionLib.frames import addFrame, dicomFiles, frameOf

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
Segmentation: TypeAlias = slicer.vtkMRMLSegmentationNode


class KidneyLesionLogic(AnatomyKitLogic):
    needsTorch = False

    @work
    def load(self, paths: Sequence[PathLike]) -> Steps[list[Volume]]:
        """One volume for each view to measure from in these files or DICOM folders, the posterior first."""
        frames = yield from watching(worker.call(tasks.read, [absolute(path, _("File")) for path in paths]))
        usable = [frame for frame in frames if frame.view in (*VIEWS, None)]
        if not usable:
            kidney.read_scan(frames)  # refuses, with the reason
        return [addFrame(frame) for frame in sorted(usable, key=lambda frame: frame.view != "posterior")]

    def loadSample(self) -> list[Volume]:
        """Both views of a simulated child."""
        from anatomykit.kidney.demo import demo_patient

        return [addFrame(frame) for frame in demo_patient().frames()]

    @work
    def analyze(
        self,
        volume: Volume,
        otherView: Volume | None = None,
        view: str | None = None,
        pixelSize: float | None = None,
        model: PathLike | None = None,
        threshold: float | None = None,
        classifier: str | None = None,
    ) -> Steps[Segmentation]:
        """A new segmentation, with its z-score map and table. `view` is that of `volume`, if its file states none."""
        checkVolume(volume)
        if otherView and otherView is volume:
            raise InputError(
                otherView.GetName(), _("it is selected as both views"), _("select the other view, or none")
            )
        sources: list[tuple[Projection, Volume | None]] = []
        for each in filter(None, (volume, otherView)):
            if files := dicomFiles(each):
                sources += [(frame, None) for frame in (yield from watching(worker.call(tasks.read, files), each))]
            else:
                sources.append((frameOf(each), each))
        scan = kidney.read_scan([frame for frame, node in sources], view, pixelSize)
        usable = sorted((s for s in sources if s[0].view in (*VIEWS, None)), key=lambda s: s[0] is not scan.frame)
        settings = {"view": scan.view, "pixelSize": pixelSize, "model": optional(model)}
        evidence = review.evidenceOf([frame for frame, node in usable], settings)
        solved = kidney.solve(evidence, None, threshold, classifier)

        main, *others = [node or addFrame(frame) for frame, node in usable]
        node = segments.newSegmentation(review.segmentsOf(solved.marks, scan, segments.frameBeside(main)))
        segments.addBeside(node, main, _("Kidneys"))
        node.GetDisplayNode().SetOpacity2DFill(0)
        table = nodes.addTable(_("Uptake defects"), {})
        zMap, numbers = overlays.addZMap(solved.z_image, _("Z-score")), overlays.addNumbers(_("Regions"))
        roles = {review.Z_MAP_ROLE: zMap, review.NUMBERS_ROLE: numbers}
        for role, other in (roles | dict(zip([review.OTHER_VIEW_ROLE], others))).items():
            node.SetNodeReferenceID(role, other.GetID())
        result = Result.create(review.APPLICATION, node, main, table, None, zMap, numbers)
        settings |= {"threshold": threshold, "classifier": classifier}
        result.remember({"settings": settings, "views": len(usable), "confirmed": []})
        nodes.fillTable(table, review.show(result, solved))
        return node

    def summary(self, segmentation: Segmentation) -> dict[str, Any]:
        """As `result.json`, with every edit counted."""
        return review.current(_result(segmentation)).summary

    def accept(self, segmentation: Segmentation, number: int) -> None:
        """Confirm as a defect the region in that row of the result's table, counted from 1."""
        review.decide(_result(segmentation), number, accept=True)

    def reject(self, segmentation: Segmentation, number: int) -> None:
        review.decide(_result(segmentation), number, accept=False)

    @work
    def export(self, segmentation: Segmentation, folder: PathLike) -> Steps[Path]:
        """Write the report, `result.json` and the labels, as edited. Gives the report's path."""
        return (yield from self.writeResult(review.current(_result(segmentation)), folder))

    @work
    def saveCase(self, segmentation: Segmentation, folder: PathLike) -> Steps[None]:
        """Add the scan, with its segments as they are, to a folder for `train`."""
        solved = review.current(_result(segmentation))
        if any(lesion["status"] == "equivocal" for lesion in solved.summary["lesions"]):
            raise InputError(segmentation.GetName(), _("it has equivocal regions"), _("accept or reject each first"))
        yield from worker.call(
            tasks.save_case, solved.evidence.scan, solved.marks, absolute(folder, _("Training folder"))
        )

    @work
    def train(self, folder: PathLike, model: PathLike) -> Steps[float]:
        """Build a model from saved cases. Gives its cross-validated AUC."""
        return (
            yield from worker.call(tasks.train, absolute(folder, _("Training folder")), absolute(model, _("New model")))
        )


def _result(segmentation: Segmentation | None) -> Result:
    return Result.required(segmentation, review.APPLICATION)
