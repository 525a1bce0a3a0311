"""The slow step: what the networks see in a scan."""

from dataclasses import dataclass, replace

import numpy as np

from anatomykit import progress
from anatomykit.errors import InputError
from anatomykit.image import Grid, Image
from anatomykit.image.grid import scale_and_shift
from anatomykit.image.intensity import Window
from anatomykit.image.volume import Volume
from anatomykit.spine.curve import Curve
from anatomykit.spine.finding import find_line
from anatomykit.spine.levels import SACRUM, usual_index
from anatomykit.spine.masks import Bone, find_bone
from anatomykit.spine.model import SpineModel
from anatomykit.spine.networks import FINDER_MM, READER_MM, WINDOW
from anatomykit.spine.reading import Strip, detect, read_strip
from anatomykit.spine.sequence import Detection, namings
from anatomykit.spine.shape import SpineShape
from anatomykit.spine.summary import LOW_BELOW
from anatomykit.spine.trust import judge

AROUND_MM, BEYOND_MM = 125.0, (70.0, 100.0)
CLEAR = 0.35  # the strength of a detection that is hardly ever false
THINNEST_MM = 20.0
# Half turns, for a header that states the wrong position: lying on the other side, the other end first, or both.
TURNS = ((-1, -1, 1), (-1, 1, -1), (1, -1, -1))
# Headers are seldom wrong: a turn must be so many times better, and by more if it gives no sure count either.
BETTER_SURE, BETTER_UNSURE, TURNED_SUPPORT = 1.25, 2.0, 0.5


@dataclass(frozen=True, eq=False)
class Evidence:
    """`turned` says that the patient does not lie as the header states."""

    grid: Grid
    source: str
    strip: Strip
    detections: list[Detection]
    bone: Bone
    shape: SpineShape
    turned: bool


@dataclass(frozen=True, eq=False)
class _Glance:
    """A quick reading, with the scan's world multiplied by `signs`. `line` runs through the centres found."""

    signs: tuple[int, ...]
    scan: Volume
    line: np.ndarray
    support: float
    trusted: bool

    def beats(self, stated: "_Glance | None") -> bool:
        factor = BETTER_SURE if self.trusted else BETTER_UNSURE
        return self.support > max(factor * stated.support if stated else 0, TURNED_SUPPORT)


def analyse(image: Image, model: SpineModel) -> Evidence:
    """Find the spine, read it straightened, straighten it again through the centres found, and read that closely."""
    window = Window.of(image)
    if not window.hounsfield:
        raise InputError(image.source, "it is not a CT in Hounsfield units", "give a CT; MRI is not supported")
    if min(image.grid.shape) < 4 or image.grid.extent.min() < THINNEST_MM:
        raise InputError(image.source, "it is too thin to show a vertebra", "give the whole CT series")
    progress.report("Finding the spine", 0)
    coarse = window.reduce(image, FINDER_MM, next(model.reader.parameters()).device)
    best = stated = _glance(model, image, window, coarse, (1, 1, 1))
    if not (stated and stated.trusted):
        progress.report("Finding the spine", 0.3)
        turned = [glance for signs in TURNS if (glance := _glance(model, image, window, coarse, signs))]
        best = max((each for each in turned if each.beats(stated)), key=lambda each: each.support, default=stated)
    if not best:
        raise _no_spine(image)
    progress.report("Naming vertebrae", 0.45)
    strip = read_strip(model.reader, best.scan, Curve.through(best.line, *BEYOND_MM), WINDOW // 4)
    strip = replace(strip, curve=Curve(strip.curve.points * best.signs, strip.curve.axes * best.signs))
    detections = detect(strip)
    if not any(each.strength > CLEAR for each in detections):
        raise _no_spine(image)
    progress.report("Drawing masks", 0.8)
    bone = find_bone(strip, image.grid)
    return Evidence(image.grid, image.source, strip, detections, bone, model.shape, best is not stated)


def _glance(model: SpineModel, image: Image, window: Window, coarse: Volume, signs: tuple[int, ...]) -> _Glance | None:
    turn = scale_and_shift(signs)
    if len(line := find_line(model.finder, coarse.moved(turn))) < 2:
        return None
    around = image.crop(image.grid.box_around(line * signs, AROUND_MM))
    scan = window.reduce(around, READER_MM, coarse.data.device).moved(turn)
    detections = detect(read_strip(model.reader, scan, Curve.through(line, *BEYOND_MM), WINDOW // 2))
    if not any(each.strength > CLEAR for each in detections):
        return None
    plausible = namings(detections, model.shape)
    names, found = plausible[0].names, [detections[number] for number in plausible[0].found.values()]
    above = line[(line[:, 2] > found[0].point[2] + 20) & (names[0] not in ("C1", "C2"))]
    below = line[(line[:, 2] < found[-1].point[2] - 20) & (names[-1] != SACRUM)]
    points = np.vstack([above, *(each.point for each in found), below])
    trusted = max(judge(plausible, detections).confidences.values()) >= LOW_BELOW
    # Centres are found in a spine that is upside down too, but the levels that they resemble then form no sequence.
    support = sum(each.strength**2 * each.level[usual_index(name)] for name, each in zip(plausible[0].found, found))
    return _Glance(signs, scan, points if len(points) > 1 else line, support, trusted)


def _no_spine(image: Image) -> InputError:
    return InputError(image.source, "no spine was found in it", "give a CT that shows at least one whole vertebra")
