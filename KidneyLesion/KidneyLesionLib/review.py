"""A result in the scene, measured again from its segments after every edit.

That takes a fraction of a second and only what Slicer bundles, so it runs in Slicer's own process.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from anatomykit import InputError, kidney
from anatomykit.image.planar import Projection
from anatomykit.kidney.lesions import Lesion
from anatomykit.kidney.marks import Marks
from anatomykit.learning.model_files import MANIFEST
from anatomykit_slicer import segments
from anatomykit_slicer.following import TableFollower
from anatomykit_slicer.jobs import Steps
from anatomykit_slicer.nodes import Columns
from anatomykit_slicer.results import Result
from anatomykit_slicer.segmentations import drawingFromNode, resultSegmentIds
from anatomykit_slicer.worker.cache import Latest, fingerprint
from anatomykit_slicer.worker.display import display
from anatomykit_slicer.worker.messages import finish
from KidneyLesionLib import overlays
from KidneyLesionLib.frames import frameOf

APPLICATION = "kidney"
OTHER_VIEW_ROLE = "AnatomyKit.OtherView"
Z_MAP_ROLE = "AnatomyKit.ZMap"
NUMBERS_ROLE = "AnatomyKit.Numbers"
LISTED_FROM = 0.02  # probability

_evidence: "Latest[kidney.Evidence]" = Latest()


@functools.cache
def tableFollower() -> TableFollower:
    return TableFollower(APPLICATION, _measure)


def evidenceOf(frames: Sequence[Projection], settings: dict[str, Any]) -> kidney.Evidence:
    scan = kidney.read_scan(frames, settings["view"], settings["pixelSize"])
    model = kidney.load_model(settings["model"])
    manifest = settings["model"] and (Path(settings["model"]) / MANIFEST).read_bytes()
    contents = [(fingerprint(frame.image), frame.view, frame.counts, frame.calibrated) for frame in frames]
    key = (*contents, settings["view"], settings["pixelSize"], manifest)
    return _evidence.get(key, lambda: kidney.analyse(scan, model))


def current(result: Result) -> kidney.KidneyResult:
    """The library's result for the segments as they are now."""
    record = result.record
    volumes = [result.source, result.node.GetNodeReference(OTHER_VIEW_ROLE)][: record["views"]]
    if not all(volumes):
        raise InputError(result.node.GetName(), _("its scan is no longer in the scene"), _("press Apply again"))
    settings = record["settings"]
    evidence = evidenceOf([frameOf(volume) for volume in volumes], settings)
    drawn = finish(drawingFromNode(result.node)).on(evidence.scan.frame.image.grid)
    return kidney.solve(
        evidence, kidney.Review(drawn, record["confirmed"]), settings["threshold"], settings["classifier"]
    )


def listed(solved: kidney.KidneyResult) -> list[Lesion]:
    """The regions worth a look, in an order that a decision on one does not change."""
    regions = [
        each
        for each in solved.regions
        if each.status != "unlikely" or each.probability >= LISTED_FROM or each.region.lowest_z < overlays.SHOWN_Z[1]
    ]
    return sorted(regions, key=lambda each: -each.probability)


def show(result: Result, solved: kidney.KidneyResult) -> Columns:
    """Bring the record and the overlays in line with `solved`, and give the table's columns."""
    scan, regions = solved.evidence.scan, listed(solved)
    rows = [region.summary(scan.pixel_mm) for region in regions]
    if zMap := result.node.GetNodeReference(Z_MAP_ROLE):
        slicer.util.updateVolumeFromArray(zMap, solved.z_image.array)
    if numbers := result.node.GetNodeReference(NUMBERS_ROLE):
        overlays.setNumbers(numbers, [scan.grid.to_world([0, *region.pixel]) for region in regions])
    result.remember({**result.record, "summary": solved.summary, "regions": rows, "problem": None})
    return _columns(rows)


def decide(result: Result, number: int, accept: bool) -> None:
    """Paint or erase the region of that number in the list."""
    solved = current(result)
    regions, marks, name = listed(solved), solved.marks, result.node.GetName()
    if not 1 <= number <= len(regions):
        raise InputError(name, _("it has no region {number}").format(number=number), _("choose one from the list"))
    if 3 not in resultSegmentIds(result.node.GetSegmentation()):
        raise InputError(name, _("its Uptake defect segment was deleted"), _("undo that, or press Apply again"))
    region = regions[number - 1]
    mask = region.region.mask
    confirmed = [pixel for pixel in result.record["confirmed"] if not mask[tuple(pixel)]] + [region.pixel] * accept
    result.remember({**result.record, "confirmed": confirmed})
    marks = replace(marks, defects=marks.defects | mask if accept else marks.defects & ~mask)
    segments.replaceSegments(result.node, segmentsOf(marks, solved.evidence.scan, segments.frameOf(result.node)))
    tableFollower().catchUp()
    if not accept and current(result).marks.defects[mask].any():
        raise InputError(name, _("that region lies in a segment of your own"), _("erase it in the Segment Editor"))


def segmentsOf(marks: Marks, scan: kidney.Scan, frame: Any) -> segments.Segments:
    return finish(segments.prepareSegments(display(marks.segmentation(scan)), frame))


def _measure(node: slicer.vtkMRMLSegmentationNode, summary: dict[str, Any]) -> Steps[Columns]:
    yield None
    result = Result(node)
    try:
        return show(result, current(result))
    except InputError as error:  # earlier numbers must not stand beside segments that they no longer describe
        result.remember({**result.record, "summary": {"warnings": []}, "regions": [], "problem": str(error)})
        return _columns([])


def _columns(rows: list[dict[str, Any]]) -> Columns:
    titles = {
        "side": _("Kidney"),
        "pole": _("Place"),
        "area_percent": _("Area (%)"),
        "uptake_loss_percent": _("Loss (%)"),
        "probability": _("Probability"),
        "status": _("Status"),
    }
    return {title: [row[key] for row in rows] for key, title in titles.items()}
