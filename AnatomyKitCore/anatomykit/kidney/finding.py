"""Which bright regions are kidneys, and on which side each lies."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from anatomykit.errors import InputError
from anatomykit.image.polygons import filled
from anatomykit.kidney.blobs import Blob, find_blobs
from anatomykit.kidney.contour import binned, sample
from anatomykit.kidney.scan import SIDES, Scan

SEARCH_PIXELS = 128
REMEDY = "give one planar view of a DMSA scan"
NOT_RENAL = "the uptake is not mainly in kidneys, as in a bone scan or another study"
LOW_LYING = 0.55  # kidney lengths below the other
BLADDER_BELOW = 1.35


@dataclass(frozen=True)
class Layout:
    """The kidneys by side, in the scan's pixels. A horseshoe kidney has no sides, and only a `horseshoe`."""

    kidneys: dict[str, Blob]
    horseshoe: Blob | None = None
    doubts: tuple[str, ...] = ()


def find_kidneys(scan: Scan) -> Layout:
    factor = max(round(np.sqrt(scan.pixels.size) / SEARCH_PIXELS), 1)
    coarse = binned(scan.pixels, factor)
    smooth = ndimage.gaussian_filter(ndimage.median_filter(coarse, 3), 0.6)  # the median removes burned-in text
    blobs = [blob for blob in find_blobs(smooth) if _stands_out(blob, coarse, smooth)]
    blobs = _joined([blob for blob in blobs if not any(_dwarfs(blob, other) for other in blobs)])
    layout = _layout(blobs, smooth, scan)
    kidneys = {side: blob.enlarged(factor) for side, blob in layout.kidneys.items()}
    return replace(layout, kidneys=kidneys, horseshoe=layout.horseshoe and layout.horseshoe.enlarged(factor))


def _stands_out(blob: Blob, coarse: np.ndarray, smooth: np.ndarray) -> bool:
    row, column = blob.centre.astype(int)
    reach = int(blob.size / 2) + 2
    box = slice(max(row - reach, 0), row + reach), slice(max(column - reach, 0), column + reach)
    noise = np.std(coarse[box] - smooth[box]) / (blob.size / 3)
    return blob.contrast > max(0.2 * blob.level, 5 * noise)


def _dwarfs(blob: Blob, organ: Blob) -> bool:
    """Whether a region is the trunk or the liver, beside a much smaller and brighter one of a kidney's shape."""
    brighter = organ.level > 1.4 * blob.level and organ.elongation > 1.25
    return brighter and blob.size > 2.5 * organ.size and blob.radius_at(organ.centre) < 1.5


def _joined(blobs: list[Blob]) -> list[Blob]:
    """Join the two ends of a kidney that a scar has cut across."""
    for first in blobs:
        for second in blobs[blobs.index(first) + 1 :]:
            step = second.centre - first.centre
            weights = np.array([first.size, second.size]) ** 2 / (first.size**2 + second.size**2)
            spread = weights[0] * first.spread + weights[1] * second.spread + weights.prod() * np.outer(step, step)
            whole = replace(first, centre=first.centre + weights[1] * step, spread=spread)
            gap = 1 - 1 / first.radius_at(second.centre) - 1 / second.radius_at(first.centre)
            alike = 0.4 < second.contrast / first.contrast < 3 and second.contrast > 0.35 * second.level
            pelvic = any(  # a low kidney and the bladder lie just as close
                _weight(blob) > 0.6 * _weight(first) and whole.centre[0] - blob.centre[0] > 0.8 * blob.size
                for blob in blobs
                if blob not in (first, second)
            )
            if alike and not pelvic and gap < 0.4 and abs(step[1]) < 0.9 * abs(step[0]) and whole.elongation < 3.2:
                return _joined([whole if blob is first else blob for blob in blobs if blob is not second])
    return blobs


def _layout(blobs: list[Blob], smooth: np.ndarray, scan: Scan) -> Layout:
    if not blobs:
        raise InputError(scan.source, "no kidney stands out from the background", REMEDY)
    first = _clearest_kidney(blobs)
    midline = _midline(smooth, first)
    others = [blob for blob in blobs if blob is not first]
    partners = [blob for blob in others if _could_be_partner(blob, first, others, midline)]
    second = max(partners, key=_weight, default=None)
    _check_is_renal(smooth, first, second, others, scan)
    if fused := _horseshoe(smooth, first, second):
        return Layout({}, fused)
    if second:
        pair = sorted([first, second], key=lambda blob: blob.centre[1])
        if abs(first.centre[1] - second.centre[1]) < 0.3 * first.size and midline is not None:
            upper, lower = sorted(pair, key=lambda blob: blob.centre[0])
            pair = [upper, lower] if upper.centre[1] < midline else [lower, upper]
            doubt = "One kidney lies below the other, so its side was taken to be the empty one."
            return Layout(dict(zip(SIDES, pair)), doubts=(doubt,))
        return Layout(dict(zip(SIDES, pair)))
    offset = first.centre[1] - ((smooth.shape[1] - 1) / 2 if midline is None else midline)
    if abs(offset) < (0.3 if midline is None else 0.1) * first.size:
        cause = "its only kidney lies in the middle, as in a close-up, so the side is unknown"
        raise InputError(scan.source, cause, "give a view that shows both flanks")
    doubts = []
    if midline is None:
        doubts.append("The body's outline does not show, so the kidney's side follows from its place in the image.")
    if any(_weight(blob) > 0.15 * _weight(first) and blob.centre[0] > first.centre[0] for blob in others):
        doubts.append("Uptake in the pelvis was taken to be the bladder; check that it is not a pelvic kidney.")
    return Layout({SIDES[int(offset > 0)]: first}, doubts=tuple(doubts))


def _weight(blob: Blob) -> float:
    return blob.contrast * blob.size


def _clearest_kidney(blobs: list[Blob]) -> Blob:
    """The strongest region, unless it lies where a bladder would be to another, or is a mere spot beside it."""
    strongest = max(blobs, key=lambda blob: _weight(blob) * np.clip(blob.tallness, 0.8, 1.4) ** 2)
    above = [
        blob
        for blob in blobs
        if blob.contrast > 0.45 * blob.level
        and blob.elongation > 1.15
        and _weight(blob) > 0.08 * _weight(strongest)
        and blob.size > 0.6 * strongest.size
        and strongest.tallness < 1.25
        and (
            blob.size > 2.2 * strongest.size
            or (0.9 * blob.size < strongest.centre[0] - blob.centre[0] < 3.5 * blob.size and blob.tallness > 1.1)
        )
    ]
    return max(above, key=_weight, default=strongest)


def _midline(smooth: np.ndarray, kidney: Blob) -> float | None:
    """The column halfway between the flanks, if the soft tissue shows."""
    top = max(int(kidney.centre[0] - 1.2 * kidney.size), 0)
    band = smooth[top : int(kidney.centre[0] + 1.5 * kidney.size) + 1]
    profile = ndimage.gaussian_filter1d(np.quantile(band, 0.35, axis=0), 1.5)
    tissue = np.quantile(profile[profile >= 0.3 * profile.max()], 0.6)
    pieces, _ = ndimage.label(profile > 0.35 * tissue)
    body = np.flatnonzero(pieces == np.bincount(pieces, profile * (pieces > 0)).argmax())
    if tissue < 0.004 * kidney.level or len(body) < 1.3 * kidney.size or len(body) == len(profile):
        return None
    return float(body[0] + body[-1]) / 2


def _could_be_partner(blob: Blob, first: Blob, others: list[Blob], midline: float | None) -> bool:
    down, across = (blob.centre - first.centre) / first.size
    if not (0.25 < blob.size / first.size < 1.8 and abs(across) < 2.6 and blob.contrast > 0.04 * first.contrast):
        return False
    if down < -0.35:  # the liver, spleen and heart lie higher, and are fainter than a kidney whose partner lies low
        medial = midline is None or down > -LOW_LYING or abs(first.centre[1] - midline) < abs(blob.centre[1] - midline)
        liver = blob.size > 1.2 * first.size and blob.contrast < 0.8 * first.contrast
        return (
            down > -2
            and medial
            and not liver
            and blob.contrast > 0.4 * max(first.contrast, blob.level)
            and blob.tallness > 0.9
        )
    if down < LOW_LYING:
        if blob.contrast < 0.4 * blob.level and blob.size > 0.9 * first.size:
            return False
        crossed = midline is None or (midline - blob.centre[1]) * np.sign(first.centre[1] - midline) > 0.2 * first.size
        return abs(across) > 0.45 and (crossed or blob.contrast > 0.4 * first.contrast)
    if down > 2.2 or blob.contrast < 0.1 * first.contrast or not 0.45 < blob.size / first.size < 1.4:
        return False
    bladder_below = any(
        other.centre[0] > blob.centre[0] + 0.4 * first.size and other.contrast > 0.15 * blob.contrast
        for other in others
    )
    aside = midline is not None and blob.elongation > 1.15 and abs(blob.centre[1] - midline) > 0.2 * first.size
    return blob.tallness > 1.35 or aside or (down < BLADDER_BELOW and (bladder_below or blob.tallness > 1.15))


def _horseshoe(smooth: np.ndarray, first: Blob, second: Blob | None) -> Blob | None:
    """The whole of a kidney whose two limbs are joined below and apart above."""
    floor = float(np.quantile(first.rim, 0.3))
    level = min(blob.level for blob in (first, second) if blob) - floor
    pieces, _ = ndimage.label(smooth > floor + 0.33 * level)
    near = sample(pieces.astype(np.float32), first.centre + 0.5 * first.axes).round().astype(int)
    region = pieces == np.bincount(near, near > 0).argmax()
    if not near.any():
        return None
    whole = Blob.of_points(np.argwhere(region), smooth)
    rows, columns = np.nonzero(region)
    if whole.tallness > 1.1 or whole.size > 3.5 * first.size:
        return None
    width, height = np.ptp(columns) + 1, np.ptp(rows) + 1
    for column in range(columns.min() + width // 3, columns.max() - width // 3 + 1):
        bridge = rows[columns == column]
        limbs_top = max(rows[columns < column].min(), rows[columns > column].min())
        above, below = bridge.min() - limbs_top, rows.max() - bridge.max()
        if above > 0.33 * height and below < 0.25 * height:
            return whole
    return None


def _check_is_renal(smooth: np.ndarray, first: Blob, second: Blob | None, others: list[Blob], scan: Scan) -> None:
    """In a DMSA scan, little but the kidneys and the bladder is as bright as a kidney."""
    kidneys = [blob for blob in (first, second) if blob]
    rivals = [blob for blob in others if blob is not second and _weight(blob) > 0.45 * _weight(first)]
    if sum(blob.tallness > 1.2 and blob.size > 0.7 * first.size for blob in rivals) >= 2:
        raise InputError(
            scan.source,
            "it shows more than two kidney-like shapes, as in a bone scan or a sheet of several views",
            REMEDY,
        )
    bright = np.count_nonzero(smooth > first.level - 0.35 * first.contrast)
    organs = sum((blob.size / 1.5) ** 2 for blob in kidneys)
    others = sorted((blob for blob in others if blob is not second), key=_weight)
    contrast = max(blob.contrast for blob in kidneys)
    clutter = _sharp_area_outside(smooth, [*kidneys, *others[-1:]], first.size, contrast) / (first.size / 1.5) ** 2
    crowded = clutter > (0.45 if sum(blob.contrast > 0.3 * contrast for blob in others) >= 2 else 1.3)
    if bright > 3 * organs or crowded or first.elongation > 4 or first.contrast < 0.25 * first.level:
        raise InputError(scan.source, NOT_RENAL, REMEDY)


def _sharp_area_outside(smooth: np.ndarray, organs: list[Blob], size: float, contrast: float) -> int:
    """The pixels of fine, bright structure, such as ribs and vertebrae, away from the kidneys and the bladder."""
    detail = ndimage.white_tophat(ndimage.gaussian_filter(smooth, 0.05 * size), int(0.5 * size) + 2)
    near = np.any([filled(blob.ring(1.7), smooth.shape) for blob in organs], 0)
    return int(np.count_nonzero(detail[~near] > 0.25 * contrast))
