"""A generated trunk with the spine from T7 to the sacrum, built from simple solids. No model was trained on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from anatomykit.image import Grid, Image, Segmentation
from anatomykit.spine.levels import LABELS, SACRUM, structure_of

# Each level's distance to the next (mm), its tilt (degrees, forwards at the top), and half its body's width (mm).
LEVELS = {
    "T7": (23, 3, 14.5),
    "T8": (24, -1, 15.5),
    "T9": (25, -5, 16.5),
    "T10": (27, -8, 17.5),
    "T11": (29, -11, 19),
    "T12": (31, -12, 20),
    "L1": (33, -12, 20.5),
    "L2": (34, -9, 21.5),
    "L3": (35, -3, 22.5),
    "L4": (35, 6, 23.5),
    "L5": (32, 21, 24.5),
    SACRUM: (30, 42, 25),
}
OTHER_BONE = 40

Solid = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Phantom:
    image: Image
    segmentation: Segmentation
    centres: dict[str, np.ndarray]


def make_phantom(spacing: float = 1.5, scoliosis_mm: float = 6.0, seed: int = 0) -> Phantom:
    grid = Grid.covering(np.array([[-130, -125, -420], [130, 95, 14]]), spacing)
    scan, labels = _soft_tissue(grid), np.zeros(grid.shape, np.uint8)
    centre, centres = np.array([0.0, 18.0, 0.0]), {}
    for name, (gap, degrees, width) in LEVELS.items():
        sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
        axes = np.array([[1, 0, 0], [0, cosine, sine], [0, -sine, cosine]])  # left, back, up
        centres[name] = centre + np.array([scoliosis_mm * np.sin(centre[2] / 60), 0, 0])
        for solid, reach, label, density in _sacrum() if name == SACRUM else _vertebra(name, gap, width):
            for side in (1, -1):
                mirror = axes * [[side], [1], [1]]
                corners = np.array(np.meshgrid(*zip(reach.min(0), reach.max(0)))).reshape(3, -1).T
                box = grid.box_around(centres[name] + corners @ mirror, 1)
                inside = solid((grid.crop(box).points() - centres[name]) @ mirror.T) & (labels[box] == 0)
                labels[box][inside], scan[box][inside] = label, density
        centre = centre - gap * axes[2]
    bone = labels > 0
    scan += bone * np.clip(1 - ndimage.gaussian_filter(bone.astype(np.float32), 1.2 / spacing), 0, 0.35) * 1000
    scan = ndimage.gaussian_filter(scan, 0.7 / spacing) + 14 * np.random.default_rng(seed).standard_normal(grid.shape)
    labels[labels == OTHER_BONE] = 0
    segmentation = Segmentation((labels,), grid, tuple(map(structure_of, LEVELS)))
    return Phantom(Image(scan.astype(np.int16), grid, "the phantom"), segmentation, centres)


def _soft_tissue(grid: Grid) -> np.ndarray:
    z, y, x = np.ix_(
        *(grid.affine[2 - axis, 3] + grid.spacing[axis] * np.arange(n) for axis, n in enumerate(grid.shape))
    )
    scan = np.full(grid.shape, -1000, np.float32)
    front = np.interp(z, [-420, -350, -300, -230, -60, 14], [25, 0, -32, -32, -4, -4])
    for inside, density in (
        ((x / 128) ** 4 + ((y + 15) / 108) ** 4 < 1, -90),
        (((np.abs(x) - 24) / 27) ** 2 + ((y - front - 68) / 22) ** 2 < 1, 45),
        ((((np.abs(x) - 37) / 15) ** 2 + ((y - front - 18) / 19) ** 2 < 1) & (z < -175) & (z > -330), 50),
        (((x + 40) / 75) ** 2 + ((y + 30) / 75) ** 2 + ((z + 115) / 60) ** 2 < 1, 60),
        (((np.abs(x) - 65) / 24) ** 2 + ((y - 15) / 26) ** 2 + ((z + 185) / 50) ** 2 < 1, 35),
        (((np.abs(x) - 68) / 46) ** 2 + ((y + 10) / 72) ** 2 + ((z - 30) / 125) ** 2 < 1, -800),
        (((x - 10) ** 2 + (y - front + 10) ** 2 < 110) & (z > -270), 45),
    ):
        scan[np.broadcast_to(inside, grid.shape)] = density
    return scan


Piece = tuple[Solid, np.ndarray, int, float]  # a solid, points whose box holds it, its label and its density


def _vertebra(name: str, gap: float, width: float) -> Iterator[Piece]:
    """The left half, in the vertebra's own axes."""
    label, depth, half, lumbar = LABELS[name], 6 + 0.47 * width, 0.38 * gap, name[0] == "L"
    yield _drum(width, depth, half, label, 170)
    yield _drum(width, depth, gap / 2 + 3, 0, 85)
    root, arch = np.array([0.45 * width + 2, depth - 3, 4]), depth + 19
    bend = root + np.array([1.5, 13, 0])
    yield _rod(root, bend, (2.5 + width / 12, 4, 7), label)
    yield _rod(bend, (0, arch, -8), (3.5, 3.5, 9), label)
    yield _rod(bend, bend + np.array([1, 2 + 3 * lumbar, 0.36 * gap]), (5, 3 + 2 * lumbar, 5), label)
    yield _rod((6, arch - 2, -8), (bend[0] - 3 * lumbar, arch - 2, -0.66 * gap), (4, 4, 5), label)
    if lumbar or name in ("T11", "T12"):
        yield _rod((0, arch, -9), (0, arch + 17 + 7 * lumbar, -14), (3.5, 5, 8 + 2 * lumbar), label)
    else:
        yield _rod((0, arch, -8), (0, arch + 20, -34), (3, 4.5, 6), label)
    if lumbar:
        yield _rod(bend, (min(32 + 4 * int(name[1]), 43), depth + 14, 4), (4, 3, 5), label)
        return
    yield _rod(bend, (20 if name in ("T11", "T12") else 27, depth + 22, 5), (5, 5, 6), label)
    rib = [(width + 4, depth - 3, 7), (36, depth + 14, 3), (62, depth + 27, -8), (92, depth + 16, -24), (114, -15, -45)]
    for start, end in list(pairwise(rib))[: 3 if name == "T12" else 4]:
        yield _rod(start, end, (4, 4, 6), OTHER_BONE)


def _sacrum() -> Iterator[Piece]:
    """With the back of the pelvis."""
    label = LABELS[SACRUM]
    yield _drum(25, 16, 13, label, 190)
    yield _rod((10, 3, -2), (44, 2, -2), (11, 17, 14), label, 130)
    yield _rod((42, 6, -6), (34, 6, -50), (11, 12, 12), label, 130)
    yield _rod((0, 3, -14), (0, 5, -48), (15, 10, 8), label, 190)
    yield _rod((0, 5, -48), (0, -18, -92), (20, 7, 8), label, 190)
    yield _rod((0, 32, -8), (0, 22, -60), (12, 4, 6), label)
    yield _rod((20, 22, 10), (22, 18, -45), (8, 8, 7), label)
    yield _rod((46, 42, -14), (68, -2, -8), (8, 14, 32), OTHER_BONE, 160)
    yield _rod((68, 8, 0), (108, -12, 32), (7, 28, 28), OTHER_BONE, 160)


def _drum(width: float, depth: float, half: float, label: int, density: float) -> Piece:
    def solid(points: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(points / [width, depth, half], -1, 0)
        return (np.hypot(x, y) < 0.92 + 0.14 * z**2) & (np.abs(z) < 1) & (y < 0.85 + 0.2 * x**2)

    return solid, np.outer([-1.1, 1.1], [width, depth, half]), label, density


def _rod(start: object, end: object, radii: tuple[float, ...], label: int, density: float = 260) -> Piece:
    """An ellipsoid drawn from `start` to `end`."""
    ends = np.array([start, end], float)
    first, run = ends[0] / radii, (ends[1] - ends[0]) / radii

    def solid(points: np.ndarray) -> np.ndarray:
        offsets = points / radii - first
        return np.square(offsets - np.clip(offsets @ run / (run @ run), 0, 1)[..., None] * run).sum(-1) < 1

    return solid, np.vstack([ends - radii, ends + radii]), label, density
