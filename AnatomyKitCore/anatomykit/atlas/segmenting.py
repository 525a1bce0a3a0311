"""Segmenting a scan with a model: `analyse` is slow, `solve` is quick, and `segment` does both."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from anatomykit import progress
from anatomykit.atlas import fusion
from anatomykit.atlas.ballots import collect
from anatomykit.atlas.building import build
from anatomykit.atlas.edits import Edits, follow_edits
from anatomykit.atlas.evidence import Evidence, confidence, to_segmentation
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.model import AtlasModel, load_model
from anatomykit.atlas.propagation import align
from anatomykit.atlas.report import segmentation_report
from anatomykit.atlas.scans import ScanSource
from anatomykit.atlas.settings import DEFAULTS, Settings
from anatomykit.atlas.trust import judge, shares_in_view
from anatomykit.device import choose_device
from anatomykit.image import Image, ImageSource, Segmentation, Structure, as_image
from anatomykit.image.files import PathLike
from anatomykit.image.volume import Volume
from anatomykit.results.folder import check_destination, write_analysis

FEWEST_TO_AGREE = 3  # fewer atlases cannot vouch for each other, so confidence is held to their fit
CUT_SHARE = 0.05  # of the mean cross-section


@dataclass(frozen=True)
class AtlasResult:
    """`segmentation` lies on the input's grid; `summary` is the content of `result.json`."""

    segmentation: Segmentation
    summary: dict[str, Any]


def segment(
    image: ImageSource,
    model: AtlasModel | PathLike | None = None,
    output: PathLike | None = None,
    settings: Settings = DEFAULTS,
    *,
    atlases: ScanSource | None = None,
    device: str | None = None,
) -> AtlasResult:
    """Segment a scan with a `model`, or with one built from `atlases`. `output` gets the four result files."""
    if output is not None:
        check_destination(output)
    progress.report("Reading", 0.0)
    image = as_image(image)
    if atlases is not None and model is None:
        with progress.part(None, 0.0, 0.75):
            model = build(atlases, device=device)
    elif atlases is not None or model is None:
        raise TypeError("give either a model or atlases")
    elif not isinstance(model, AtlasModel):
        model = load_model(model)
    with progress.part(None, 0.05 if atlases is None else 0.75, 0.95):
        evidence = analyse(image, model, settings, device=device)
    result = solve(evidence)
    if output is not None:
        progress.report("Writing the results", 0.95)
        report = segmentation_report(image, result.segmentation, result.summary)
        write_analysis(output, "atlas", result.summary, result.segmentation, report)
    return result


def analyse(image: Image, model: AtlasModel, settings: Settings = DEFAULTS, *, device: str | None = None) -> Evidence:
    """Register the atlases and fuse their labels."""
    where, upright = choose_device(device), image.upright()
    with progress.part(None, 0.0, 0.65):
        alignment = align(upright, model, settings, where)
    kept, trusted, warnings = judge(alignment, model)
    alignment = replace(alignment, atlases=kept)
    ballots = collect(upright, model, alignment, where)
    with progress.part("Fusing the labels", 0.7, 1.0):
        shares = fusion.METHODS[settings.fusion](ballots)
    return Evidence(
        grid=image.grid,
        scan=Volume(ballots.target[None].cpu(), ballots.grid),
        shares=Shares(shares.classes.cpu(), shares.shares.cpu()),
        classes=model.classes,
        structures=model.structures,
        in_view=shares_in_view(image.grid, alignment, model),
        atlases={model.atlases[one.index].name: one.fit for one in kept},
        trusted=trusted,
        warnings=(*model.warnings, *warnings),
        settings=settings,
    )


def solve(evidence: Evidence, edits: Edits | None = None) -> AtlasResult:
    """The labels and measurements. What `edits` changed is held fixed, and its surroundings follow."""
    shares = evidence.shares
    if edits:
        shares, segmentation = follow_edits(evidence, edits)
    else:
        segmentation = to_segmentation(evidence, shares)
    expected = confidence(evidence, shares)
    rows = [_measure(s, segmentation, evidence, expected.get(s.label)) for s in segmentation.structures]
    summary = {
        "structures": rows,
        "warnings": [*evidence.warnings, *_warnings(rows)],
        "atlases": [{"name": name, "fit": round(fit, 3)} for name, fit in evidence.atlases.items()],
        "settings": asdict(evidence.settings),
    }
    return AtlasResult(segmentation, summary)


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
    return any(
        mask.take(end, axis).sum() > CUT_SHARE * mask.sum() / mask.shape[axis]
        for axis, (side, n) in enumerate(zip(box, segmentation.grid.shape))
        for end, touches in ((0, side.start == 0), (-1, side.stop == n))
        if touches
    )


def _warnings(rows: list[dict[str, Any]]) -> list[str]:
    groups = {
        "Out of view": [row["name"] for row in rows if row["volume_ml"] is None],
        "Expected in view, but not found": [row["name"] for row in rows if row["volume_ml"] == 0],
        "Cut by the edge of the scan, so the volume is of the part in view": [
            r["name"] for r in rows if r["truncated"]
        ],
    }
    return [f"{heading}: {', '.join(names)}." for heading, names in groups.items() if names]
