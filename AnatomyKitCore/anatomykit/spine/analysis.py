"""From evidence and the user's hints to named vertebrae, and the whole job in one call."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from anatomykit import progress
from anatomykit.device import choose_device
from anatomykit.errors import InputError
from anatomykit.image import Image, ImageSource, Segmentation, as_image
from anatomykit.image.files import PathLike
from anatomykit.results.folder import check_destination, write_analysis
from anatomykit.spine.evidence import Evidence, analyse
from anatomykit.spine.hints import Hints, Point, checked_level
from anatomykit.spine.labelling import draw_labels, is_truncated
from anatomykit.spine.levels import LABELS, NAMES, SACRUM
from anatomykit.spine.model import SpineModel, load_model
from anatomykit.spine.reading import describe
from anatomykit.spine.sequence import EVEN_STRENGTH, Detection, namings
from anatomykit.spine.summary import is_doubtful
from anatomykit.spine.trust import Trust, judge

SAME_MM = 7.0
OFF_SPINE_MM = 60.0
TURNED = "The patient does not lie as the header states, so the scan was read turned. Check its orientation."


@dataclass(frozen=True, eq=False)
class Vertebra:
    """`detection` is None for one that was filled in. `runner_up` is its name in the second-best naming."""

    name: str
    centre: np.ndarray
    along: float
    confidence: float
    runner_up: str | None
    detection: Detection | None


@dataclass(frozen=True, eq=False)
class SpineResult:
    """`vertebrae` run from the head down, and end with S1 if the sacrum is in view."""

    evidence: Evidence
    hints: Hints
    vertebrae: list[Vertebra]
    trust: Trust
    edited: Segmentation | None = None

    @property
    def centres(self) -> dict[str, np.ndarray]:
        return {each.name: each.centre for each in self.vertebrae}

    @cached_property
    def segmentation(self) -> Segmentation:
        return self.edited or draw_labels(self.evidence, {each.name: each.along for each in self.vertebrae})

    @cached_property
    def summary(self) -> dict[str, Any]:
        drawn = [name for name in NAMES if LABELS[name] in self.segmentation.places]
        rows = {
            each.name: {
                "name": each.name,
                "label": LABELS[each.name],
                "position_lps_mm": each.centre.round(2).tolist(),
                "confidence": each.confidence,
                "runner_up": each.runner_up,
                "origin": _origin(each.detection),
                "rib_joints": each.detection.rib_joints if each.detection else None,
                "volume_ml": round(self.segmentation.volume_ml(LABELS[each.name]), 1),
                "truncated": is_truncated(self.segmentation, LABELS[each.name]),
            }
            for each in self.vertebrae
        }
        sacrum, second = rows.pop(SACRUM, None), self.trust.runner_up
        return {
            "vertebrae": list(rows.values()),
            "sacrum": sacrum,
            "partly_in_view": [name for name in drawn if name not in self.centres],
            "anchor": next(iter(self.trust.anchors), None),
            "anchors": self.trust.anchors,
            "needs_review": any(map(is_doubtful, rows.values())),
            "runner_up": list(second.names) if second else None,
            "warnings": [TURNED] * self.evidence.turned + self.trust.warnings,
            "settings": {"hints_lps_mm": asdict(self.hints)},
        }

    def renamed(self, old: str, new: str) -> "SpineResult":
        """With the vertebra that is now called `old` pinned as `new`."""
        if (centre := self.centres.get(checked_level(old))) is None:
            remedy = f"rename one of {', '.join(self.centres)}"
            raise InputError(self.evidence.source, f"no vertebra in it was named {old}", remedy)
        return solve(self.evidence, replace(self.hints, pins=[*self.hints.pins, (new, tuple(centre))]))

    def report(self) -> str:
        from anatomykit.spine.report import spine_report

        return spine_report(self)

    def write(self, folder: PathLike, dicom: Image | None = None) -> None:
        write_analysis(folder, "spine", self.summary, self.segmentation, self.report(), dicom)


def identify(
    image: ImageSource,
    output: PathLike | None = None,
    *,
    model: SpineModel | PathLike | None = None,
    dicom: bool = False,
    hints: Hints | None = None,
    rename: tuple[str, str] | None = None,
    device: str | None = None,
) -> SpineResult:
    """Name and outline the vertebrae of a CT, and write the results into `output` if that is given.

    `rename` is the name that a vertebra gets without it, and the name that it should have.
    """
    if output is not None:
        check_destination(output)
    model = model if isinstance(model, SpineModel) else load_model(model)
    if (chosen := choose_device(device)).type != "cpu":
        model = replace(
            model, finder=copy.deepcopy(model.finder).to(chosen), reader=copy.deepcopy(model.reader).to(chosen)
        )
    progress.report("Reading", 0)
    scan = as_image(image)
    if output is not None and dicom:
        check_destination(output, scan)
    with progress.part(None, 0.2, 0.8):
        result = solve(analyse(scan, model), hints)
    if rename:
        result = result.renamed(*rename)
    if output is not None:
        progress.report("Writing", 0.8)
        result.write(output, scan if dicom else None)
    return result


def solve(evidence: Evidence, hints: Hints | None = None) -> SpineResult:
    """The quick step."""
    hints = hints or Hints()
    barred = [float(_place(evidence, point)[0]) for point in hints.removed]
    detections = _hinted(evidence, hints, barred)
    if not detections:
        raise InputError(evidence.source, "every vertebra was removed", "keep or add at least one")
    if not (plausible := namings(detections, evidence.shape, barred)):
        pins = " and ".join(name for name, _ in hints.pins) or "the added points"
        raise InputError(
            evidence.source, f"no sequence of levels fits {pins}", "pin one level only, or correct the points"
        )
    best, trust = plausible[0], judge(plausible, detections, evidence.turned)
    seen = {name: detections[number] for name, number in best.found.items()}
    centres = evidence.shape.fill(best.names, {name: each.point for name, each in seen.items()})
    vertebrae = []
    for name, centre in centres.items():
        other = trust.runner_up.name_of(best.found[name]) if trust.runner_up and name in seen else None
        along = float(evidence.strip.curve.to_places(centre)[0])
        vertebrae.append(Vertebra(name, centre, along, trust.confidences[name], other, seen.get(name)))
    return SpineResult(evidence, hints, vertebrae, trust)


def _hinted(evidence: Evidence, hints: Hints, barred: Sequence[float]) -> list[Detection]:
    added = [replace(describe(evidence.strip, _place(evidence, point), 1), certain=True) for point in hints.added]
    taken = [*barred, *(each.along for each in added)]
    detections = added + [each for each in evidence.detections if all(abs(each.along - at) > SAME_MM for at in taken)]
    for name, point in hints.pins:
        place = _place(evidence, point)
        likely = [each for each in detections if each.strength > EVEN_STRENGTH]
        nearest = min(likely, key=lambda each: abs(each.along - place[0]), default=None)
        if nearest and abs(nearest.along - place[0]) < 0.5 * evidence.shape.gap_below(name):
            if nearest.name not in (None, name):
                cause = f"one vertebra is pinned as both {nearest.name} and {name}"
                raise InputError(evidence.source, cause, "remove one of the pins")
            detections.remove(nearest)
        else:
            nearest = describe(evidence.strip, place, 1)
        detections.append(replace(nearest, certain=True, name=name))
    return sorted(detections, key=lambda each: each.along)


def _place(evidence: Evidence, point: Point) -> np.ndarray:
    curve = evidence.strip.curve
    if not evidence.grid.contains(point) or np.linalg.norm(curve.points - point, axis=1).min() > OFF_SPINE_MM:
        cause = "the point ({:.0f}, {:.0f}, {:.0f}) is not on its spine".format(*point)
        raise InputError(evidence.source, cause, "give a point in a vertebral body, in LPS millimetres")
    return curve.to_places(np.array(point))


def _origin(detection: Detection | None) -> str:
    if detection is None:
        return "filled in"
    return "pinned" if detection.name else "added" if detection.certain else "detected"
