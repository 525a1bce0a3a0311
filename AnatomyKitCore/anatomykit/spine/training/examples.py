"""Random training examples, cut from a case."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from anatomykit.image import Grid, Image
from anatomykit.image.volume import Volume, depth_inside, points_of, transformed
from anatomykit.spine.curve import Curve
from anatomykit.spine.levels import LABELS, SACRUM, kind_of, usual_index
from anatomykit.spine.networks import BACK_MM, FINDER_MM, LEFT_MM, OFFSET_MM, READER_MM, SIDE, WINDOW, channels, sheets
from anatomykit.spine.training import artefacts
from anatomykit.spine.training.cases import CPU, RIB, Case

FINDER_SIDE = 40
LINE_MM = 6.0
UNKNOWN = -100


class FinderExample(NamedTuple):
    scan: Tensor
    line: Tensor
    known: Tensor


class ReaderExample(NamedTuple):
    """Targets for the fields of a `Reading`, each with the weights that say where it is known."""

    scan: Tensor
    bone: Tensor
    bone_known: Tensor
    centre: Tensor
    centre_known: Tensor
    offset: Tensor
    offset_known: Tensor
    rib: Tensor
    rib_known: Tensor
    kind: Tensor
    level: Tensor


def finder_example(case: Case, random: np.random.Generator) -> FinderExample:
    assert case.coarse
    grid = Grid.upright((FINDER_SIDE,) * 3, FINDER_MM, -FINDER_MM * (FINDER_SIDE - 1) / 2)
    middle = random.choice(case.centres) + random.uniform(-55, 55, 3)
    if random.random() < 0.35:
        middle = case.coarse.grid.to_world(random.uniform(0.1, 0.9, 3) * case.coarse.grid.shape)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(random.normal(0, 0.2, 3)).as_matrix() * _stretches(random)
    matrix[:3, 3] = middle
    points = transformed(matrix, points_of(grid, CPU))
    sway = random.normal(0, 10) * torch.sin(torch.arange(FINDER_SIDE) / random.uniform(6, 12) + random.uniform(0, 7))
    points[0] += sway[:, None, None]
    in_view = (depth_inside(case.coarse.grid, points) > 0) & _narrowed(points, random.choice(case.centres), random)
    scan = artefacts.rescanned(_around(case.coarse, points).at(points)[0], FINDER_MM, case.rendered, random)

    halved = functional.avg_pool3d(points, 2)
    curve = Curve.through(case.centres, 10, 30 if case.names[-1] == SACRUM else 10)
    distance = torch.cdist(halved.flatten(1).T, torch.from_numpy(curve.points[::3]).float()).amin(1)
    distance = distance.view(halved.shape[1:])
    if random.random() < 0.12:
        scan = torch.where(artefacts.rods_beside(curve, points, random), 2500, scan)
    top, bottom = case.known_span(-case.centres[:, 2])
    aside = (halved[0] - float(case.centres[:, 0].mean())).abs() > 60
    known = ((-halved[2] > top) & (-halved[2] < bottom)) | aside
    line = torch.exp(-0.5 * (distance / LINE_MM).clamp(max=8) ** 2) * in_view[::2, ::2, ::2]
    return FinderExample(channels(scan[None], in_view[None])[0], line, known.float())


def reader_example(case: Case, random: np.random.Generator) -> ReaderExample:
    assert case.scan
    curve = Curve.through(case.centres + random.normal(0, 2, case.centres.shape) + random.normal(0, 1.5, 3))
    places = curve.to_places(case.centres)
    chosen = random.choice(len(places), p=_emphasis(case.names))
    stretch = _stretches(random)
    along = _sections(places[:, 0], chosen, stretch[2], random)
    origins, axes = curve.frames(along)
    tilt, roll = random.normal(0, 0.08, 2), random.normal(0, 0.13)
    across = axes[:, 1:] + tilt[:, None] * axes[:, :1]
    across = np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]]) * stretch[1::-1, None] @ across
    points = sheets(origins, across)

    in_view = (depth_inside(case.scan.grid, points) > 0) & _narrowed(points, case.centres[chosen], random)
    labels = _around(case.labels, points, np.uint8).nearest_at(points)[0] * in_view
    rows = np.interp(places[:, 0], _continued(along), _continued(np.arange(WINDOW) * READER_MM))
    scan = _around(case.scan, points).at(points)[0]
    scan = artefacts.rescanned(artefacts.operated(scan, labels, rows, random), READER_MM, case.rendered, random)

    top, bottom = case.known_span(places[:, 0])
    known = torch.from_numpy((along > top) & (along < bottom)).float()[:, None, None]
    heights = np.arange(WINDOW) * READER_MM
    to_centre, has_centre = np.zeros((2, 256), np.float32)
    values = [LABELS[name] for name in case.names]
    to_centre[values], has_centre[values] = rows, 1
    owners = labels.numpy()
    owned = torch.from_numpy(has_centre[owners])
    offsets = (torch.from_numpy(to_centre[owners]) - torch.from_numpy(heights).float()[:, None, None]).clamp_(-45, 45)
    share = _halved(owned)
    seen = in_view[::2, ::2, ::2]

    nearest = np.abs(heights[:, None] - rows).argmin(1)[2::4]
    clear = (known[2::4, 0, 0] * in_view[2::4, 20, SIDE // 2]).numpy() > 0
    return ReaderExample(
        channels(scan[None], in_view[None])[0],
        ((labels > 0) & (labels != RIB)).float(),
        known * in_view * case.sharp,
        _peaks(case, rows, origins, across) * seen,
        known[::2].expand_as(share),
        _halved(offsets * owned) / share.clamp(min=1e-3) / OFFSET_MM,
        share * case.sharp,
        _halved((labels == RIB).float()),
        known[::2] * seen * case.has_ribs,
        torch.tensor(np.where(clear, [kind_of(case.names[n]) for n in nearest], UNKNOWN)),
        torch.tensor(np.where(clear, [usual_index(case.names[n]) for n in nearest], UNKNOWN)),
    )


def _emphasis(names: tuple[str, ...]) -> np.ndarray:
    """The junctions between regions decide the count, so they are shown more often."""
    junctions = ("C1", "C2", "C7", "T1", "T12", "T13", "L1", "L5", "L6", SACRUM)
    weights = np.array([2.5 if name in junctions else 1 for name in names])
    return weights / weights.sum()


def _stretches(random: np.random.Generator) -> np.ndarray:
    """Left, back and up. Half are mirrored."""
    return np.exp(random.normal(0, 0.08) + random.normal(0, 0.05, 3)) * [random.choice([-1, 1]), 1, 1]


def _sections(centres: np.ndarray, chosen: int, stretch: float, random: np.random.Generator) -> np.ndarray:
    """The distances down the spine of a window's sections. Some vertebrae are collapsed, and some discs narrowed."""
    along = centres[chosen] + np.arange(-200.0, 200.0)
    height = np.gradient(centres)[chosen]
    shown = np.ones(len(along))
    if random.random() < 0.3:
        middle = centres[chosen] + height * random.choice([0, 0, 0.5, -0.5])
        width = 0.3 if middle == centres[chosen] else 0.13
        shown -= random.uniform(0.3, 0.75) * np.exp(-(((along - middle) / (width * height)) ** 4))
    position = shown.cumsum() / stretch
    return np.interp(
        position[200] + random.uniform(-30, 30) + (np.arange(WINDOW) - WINDOW / 2) * READER_MM, position, along
    )


def _peaks(case: Case, rows: np.ndarray, origins: np.ndarray, across: np.ndarray) -> Tensor:
    """A Gaussian at each centre, narrow where vertebrae are close."""
    axes = [each.reshape(-1, 2).mean(1) for each in (np.arange(WINDOW) * READER_MM, BACK_MM, LEFT_MM)]
    peaks = torch.zeros([len(axis) for axis in axes])
    for centre, row, gap in zip(case.centres, rows, np.abs(np.gradient(rows))):
        if -12 < row < WINDOW * READER_MM + 12:
            section = int(np.clip(round(row / READER_MM), 0, WINDOW - 1))
            place = [row, *np.linalg.lstsq(across[section].T, centre - origins[section], rcond=None)[0]]
            spreads = [np.clip(0.16 * gap, 2.4, 4.5), 4.5, 4.5]
            k, j, i = (
                torch.tensor(np.exp(-0.5 * (((a - p) / s) ** 2).clip(0, 40))) for a, p, s in zip(axes, place, spreads)
            )
            peaks = torch.maximum(peaks, (k[:, None, None] * j[:, None] * i + 1e-9).float())
    return peaks


def _narrowed(points: Tensor, centre: np.ndarray, random: np.random.Generator) -> Tensor:
    """A smaller field of view around `centre`: scans end anywhere, and spine scans are cropped closely."""
    low, high = np.full(3, -np.inf), np.full(3, np.inf)
    if random.random() < 0.3:
        low[:2], high[:2] = random.uniform([-65, -70], [-35, -25]), random.uniform([35, 50], [65, 100])
    if random.random() < 0.15:
        low[2] = random.uniform(-45, 0)
    elif random.random() < 0.18:
        high[2] = random.uniform(0, 45)
    inside = torch.ones(points.shape[1:], dtype=torch.bool)
    for axis in np.flatnonzero(np.isfinite(low) | np.isfinite(high)):
        inside &= (points[axis] > centre[axis] + low[axis]) & (points[axis] < centre[axis] + high[axis])
    return inside


def _around(image: Image, points: Tensor, dtype: type = np.float32) -> Volume:
    """Only the part of a large image that `points` fall in."""
    outline = points[:, :, :: points.shape[2] - 1, :: points.shape[3] - 1].flatten(1).T.numpy()
    box = image.grid.box_around(outline, 6)
    part = image.crop(tuple(slice(min(side.start, n - 1), max(side.stop, 1)) for side, n in zip(box, image.grid.shape)))
    return Volume(torch.from_numpy(np.array(part.array[None], dtype, order="C")), part.grid)


def _continued(values: np.ndarray) -> np.ndarray:
    return np.r_[values[0] - 1000, values, values[-1] + 1000]


def _halved(values: Tensor) -> Tensor:
    values = values[::2] + values[1::2]
    values = values[:, ::2] + values[:, 1::2]
    return (values[..., ::2] + values[..., 1::2]) / 8
