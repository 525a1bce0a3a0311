"""Running the reader down the straightened spine, and picking out the vertebrae that it sees."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage, signal

from anatomykit.device import each
from anatomykit.image.volume import Volume, depth_inside
from anatomykit.spine.curve import Curve
from anatomykit.spine.networks import (
    BACK_MM,
    LEFT_MM,
    OFFSET_MM,
    READER_MM,
    WINDOW,
    Reader,
    channels,
    second_mirrored,
    sheets,
)
from anatomykit.spine.sequence import Detection

FAINTEST = 0.04
CENTRAL_MM = 16.0
JOINT_ASIDE_MM, JOINT_BACK_MM = (16.0, 50.0), (-10.0, 45.0)
HALF_BACK_MM, HALF_LEFT_MM = BACK_MM.reshape(-1, 2).mean(1), LEFT_MM.reshape(-1, 2).mean(1)


@dataclass(frozen=True, eq=False)
class Strip:
    """The straightened spine, [along, back, left], with the fields of a `Reading`.

    `bone` is a logit, `offset` millimetres, and the others probabilities. `hounsfield` is NaN out of view.
    """

    curve: Curve
    hounsfield: np.ndarray
    bone: np.ndarray
    centre: np.ndarray
    offset: np.ndarray
    rib: np.ndarray
    kind: np.ndarray
    level: np.ndarray

    def along(self, field: np.ndarray) -> np.ndarray:
        """The distance down the curve of each of a field's rows."""
        step = len(self.bone) / len(field)
        return ((np.arange(len(field)) + 0.5) * step - 0.5) * READER_MM


@torch.inference_mode()
def read_strip(reader: Reader, scan: Volume, curve: Curve, stride: int) -> Strip:
    """The blend of windows `stride` voxels apart, every other one of which is seen in a mirror."""
    pairs = max(int(curve.length / READER_MM) - WINDOW, 0) // (2 * stride) + 1
    starts = range(0, 2 * stride * pairs, stride)
    origins, axes = curve.frames(np.arange(starts[-1] + WINDOW) * READER_MM)
    points = sheets(origins, axes[:, 1:]).to(scan.data.device)
    hounsfield, in_view = scan.at(points), depth_inside(scan.grid, points)[None] > 0
    inputs = channels(hounsfield, in_view)

    @torch.inference_mode()
    def read(start: int) -> list[np.ndarray]:
        pair = torch.cat([inputs[:, :, first : first + WINDOW] for first in (start, start + stride)])
        reading = reader(second_mirrored(pair).contiguous(memory_format=torch.channels_last_3d))
        bone, centre, offset, rib = map(second_mirrored, reading[:4])
        kind, level = reading.kind.mT.softmax(2), reading.level.mT.softmax(2)
        return [
            field.cpu().numpy() for field in (bone, centre.sigmoid(), offset * OFFSET_MM, rib.sigmoid(), kind, level)
        ]

    fields = [_blended(np.concatenate(windows), starts) for windows in zip(*each(read, starts[::2]))]
    return Strip(curve, hounsfield[0].masked_fill(~in_view[0], torch.nan).cpu().numpy(), *fields)


def _blended(windows: np.ndarray, starts: range) -> np.ndarray:
    rows = len(windows[0])
    taper = np.square(np.sin((np.arange(rows, dtype=np.float32) + 0.5) * np.pi / rows))
    total = np.zeros((starts[-1] * rows // WINDOW + rows, *windows[0].shape[1:]), np.float32)
    weights = np.zeros(len(total), np.float32)
    for window, start in zip(windows, starts):
        part = slice(start * rows // WINDOW, start * rows // WINDOW + rows)
        total[part] += (window.T * taper).T
        weights[part] += taper
    return (total.T / weights).T


def detect(strip: Strip) -> list[Detection]:
    """Every peak of the centre map near the line, however faint, from the head down."""
    central = np.hypot(HALF_BACK_MM[:, None], HALF_LEFT_MM) < CENTRAL_MM
    heat = strip.centre * central * ~np.isnan(strip.hounsfield[::2, ::2, ::2])
    profile, along = heat.max((1, 2)), strip.along(heat)
    detections = []
    for row in signal.find_peaks(profile, FAINTEST, distance=3)[0]:
        _, back, left = np.unravel_index(heat[row : row + 1].argmax(), (1, *central.shape))
        box = (slice(row - 1, row + 2), slice(back - 2, back + 3), slice(left - 2, left + 3))
        index = ndimage.center_of_mass(np.square(strip.centre[box])) + np.array([side.start for side in box])
        place = np.array([along[0], HALF_BACK_MM[0], HALF_LEFT_MM[0]]) + 2 * READER_MM * index
        detections.append(describe(strip, place, float(profile[row])))
    return detections


def describe(strip: Strip, place: np.ndarray, strength: float) -> Detection:
    """What the reader says of a vertebra at this place."""
    near = np.exp(-0.5 * np.square((strip.along(strip.kind) - place[0]) / 3).clip(max=100))
    beside = np.abs(strip.along(strip.rib) - place[0] + 3) < 10
    behind = (JOINT_BACK_MM[0] < HALF_BACK_MM) & (JOINT_BACK_MM[1] > HALF_BACK_MM)
    ribs = (strip.rib[beside][:, behind] > 0.5).sum((0, 1)) * (2 * READER_MM) ** 3 / 1000
    sides = [(side * HALF_LEFT_MM > JOINT_ASIDE_MM[0]) & (side * HALF_LEFT_MM < JOINT_ASIDE_MM[1]) for side in (1, -1)]
    return Detection(
        float(place[0]),
        strip.curve.to_world(place),
        strength,
        near @ strip.kind / near.sum(),
        near @ strip.level / near.sum(),
        (float(ribs[sides[0]].sum()), float(ribs[sides[1]].sum())),
    )
