"""Segmenting a scan with a model: `analyse` is slow, `solve` is quick, and `segment` does both."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from anatomykit import progress
from anatomykit.atlas import doubt
from anatomykit.atlas.ballots import collect
from anatomykit.atlas.building import build
from anatomykit.atlas.confidence import REVIEW_BELOW, after_edits
from anatomykit.atlas.edits import Edits, follow_edits
from anatomykit.atlas.evidence import Evidence, to_segmentation
from anatomykit.atlas.model import AtlasModel, load_model
from anatomykit.atlas.propagation import align
from anatomykit.atlas.refining import decide, plan_for
from anatomykit.atlas.report import segmentation_report
from anatomykit.atlas.scans import ScanSource
from anatomykit.atlas.settings import DEFAULTS, Settings
from anatomykit.atlas.trust import judge, shares_in_view
from anatomykit.device import choose_device
from anatomykit.image import Image, ImageSource, Segmentation, Structure, as_image
from anatomykit.image.files import PathLike
from anatomykit.image.pieces import counts_on_faces
from anatomykit.image.volume import Volume
from anatomykit.results.folder import check_destination, write_analysis

FEWEST_TO_AGREE = 3  # fewer atlases cannot vouch for each other, so confidence is held to their fit
CUT_SHARE = 0.05  # of the mean cross-section


@dataclass(frozen=True)
class AtlasResult:
    """`segmentation` lies on the input's grid; `summary` is the content of `result.json`.

    `doubt` is in percent, and covers only the surroundings of the structures, on voxels that may be coarser.
    """

    segmentation: Segmentation
    summary: dict[str, Any]
    doubt: Image

    def extras(self) -> dict[str, Image]:
        """The files that this application writes beside the usual ones."""
        return {doubt.FILE: self.doubt.nearest_on(self.segmentation.grid)}


def segment(
    image: ImageSource,
    model: AtlasModel | PathLike | None = None,
    output: PathLike | None = None,
    settings: Settings = DEFAULTS,
    *,
    atlases: ScanSource | None = None,
    dicom: bool = False,
    device: str | None = None,
) -> AtlasResult:
    """Segment a scan with a `model`, or with an untrained one built from `atlases`.

    `output` gets the result files, and with `dicom` a DICOM segmentation too.
    """
    progress.report("Reading", 0.0)
    image = as_image(image)
    if output is not None:
        check_destination(output, image if dicom else None)
    if atlases is not None and model is None:
        with progress.part(None, 0.0, 0.75):
            model = build(atlases, steps=0, device=device)
    elif atlases is not None or model is None:
        raise TypeError("give either a model or atlases")
    elif not isinstance(model, AtlasModel):
        model = load_model(model)
    with progress.part(None, 0.05 if atlases is None else 0.75, 0.95):
        evidence = analyse(image, model, settings, device=device)
    result = solve(evidence)
    if output is not None:
        progress.report("Writing the results", 0.95)
        extras = result.extras()
        report = segmentation_report(image, result.segmentation, result.summary, extras[doubt.FILE])
        write_analysis(output, "atlas", result.summary, result.segmentation, report, image if dicom else None, extras)
    return result


def analyse(image: Image, model: AtlasModel, settings: Settings = DEFAULTS, *, device: str | None = None) -> Evidence:
    """Register the atlases, fuse their labels and refine them."""
    where, upright, plan = choose_device(device), image.upright(), plan_for(model, settings)
    with progress.part(None, 0.0, 0.55):
        alignment = align(upright, model, plan.settings, where)
    kept, trusted, warnings = judge(alignment, model)
    alignment = replace(alignment, atlases=kept)
    ballots = collect(upright, model, alignment, where)
    with progress.part(None, 0.6, 1.0):
        shares, confidence = decide(ballots, alignment, model, plan)
    return Evidence(
        grid=image.grid,
        scan=Volume(ballots.target[None].cpu(), ballots.grid),
        shares=shares,
        classes=model.classes,
        structures=model.structures,
        in_view=shares_in_view(image.grid, alignment, model),
        atlases={model.atlases[one.index].name: one.fit for one in kept},
        confidence=confidence,
        trusted=trusted,
        warnings=(*model.warnings, *warnings),
        settings=plan.settings,
    )


def solve(evidence: Evidence, edits: Edits | None = None) -> AtlasResult:
    """The labels and measurements. What `edits` changed is held fixed, and its surroundings follow."""
    shares, confidence = evidence.shares, evidence.confidence
    if edits:
        shares, segmentation = follow_edits(evidence, edits)
        confidence = after_edits(confidence, evidence.shares, shares, evidence.classes)
    else:
        segmentation = to_segmentation(evidence, shares)
    doubts = doubt.doubt_map(shares, evidence.scan.grid)
    places = doubt.worst_places(doubts, shares, evidence.classes)
    rows = [_measure(s, segmentation, evidence, confidence.get(s.label)) for s in segmentation.structures]
    for row in rows:
        row["needs_review"] = row["confidence"] is not None and row["confidence"] < REVIEW_BELOW
        row["most_doubtful_lps_mm"] = places.get(row["label"])
    summary = {
        "structures": rows,
        "warnings": [*evidence.warnings, *_warnings(rows)],
        "atlases": [{"name": name, "fit": round(fit, 3)} for name, fit in evidence.atlases.items()],
        "settings": asdict(evidence.settings),
    }
    return AtlasResult(segmentation, summary, doubts)


def _measure(structure: Structure, segmentation: Segmentation, evidence: Evidence, expected: float | None) -> dict:
    in_view = evidence.in_view.get(structure.label, 1.0)
    row = {"label": structure.label, "name": structure.name}
    if structure.label not in segmentation.places:
        looked = evidence.trusted and in_view > 0.9
        return {**row, "volume_ml": 0.0 if looked else None, "truncated": False, "confidence": 0.0 if looked else None}
    if expected is not None and len(evidence.atlases) < FEWEST_TO_AGREE:
        expected = min(expected, max(0.0, *evidence.atlases.values()))
    return {
        **row,
        "volume_ml": float(np.round(segmentation.volume_ml(structure.label), 4)),
        "truncated": _is_cut(segmentation, structure.label) or in_view < 0.5,
        "confidence": expected and round(expected * evidence.trusted, 3),
    }


def _is_cut(segmentation: Segmentation, label: int) -> bool:
    """Whether more than a stray few of a structure's voxels lie on a face of the scan."""
    _, box = segmentation.places[label]
    mask = segmentation.mask(label, box)
    faces = counts_on_faces(mask, box, segmentation.grid)
    return any(count > CUT_SHARE * mask.sum() / mask.shape[axis] for axis, count in faces)


def _warnings(rows: list[dict[str, Any]]) -> list[str]:
    groups = {
        "Out of view": [row["name"] for row in rows if row["volume_ml"] is None],
        "Expected in view, but not found": [row["name"] for row in rows if row["volume_ml"] == 0],
        "Cut by the edge of the scan, so the volume is of the part in view": [
            r["name"] for r in rows if r["truncated"]
        ],
    }
    return [f"{heading}: {', '.join(names)}." for heading, names in groups.items() if names]
