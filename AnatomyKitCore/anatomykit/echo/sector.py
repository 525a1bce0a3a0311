"""The part of a frame that shows echoes. Whatever lies outside, banners included, is never looked at or shown."""

from functools import reduce

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from anatomykit.errors import InputError
from anatomykit.image.cine import Cine

SAMPLES = 12
MOVING_SHARE = 0.4
NOISE = 3  # grey levels by which compression alone makes a pixel change
WORKING_SIDE = 300
THICKER_THAN_TEXT = 0.06  # of the frame's shorter side


def find_sector(cine: Cine) -> np.ndarray:
    """A mask (rows, columns): the convex hull of the large areas that move or, if little does, have texture."""
    frames = cine.frames[np.unique(np.linspace(0, len(cine.frames) - 1, SAMPLES).astype(int))]
    brightest, change = frames.max(0), np.ptp(frames, axis=0)
    textured = (ndimage.morphological_gradient(brightest, 3) > 1) & (brightest > 0)
    textured |= ndimage.binary_opening(brightest == 255, iterations=2)
    sector, moving = _hull(_large_areas(textured, cine.source), brightest.shape), change > NOISE
    if moving[sector].mean() < MOVING_SHARE:
        return sector
    return _hull(_large_areas(moving, cine.source), brightest.shape) & ~_fixed_marks(brightest, change)


def without_writing(picture: np.ndarray) -> np.ndarray:
    """For showing a frame: thin white strokes, as of text over the sector, are painted over."""
    behind = _extreme(np.maximum, _extreme(np.minimum, picture, 5), 5)
    strokes = (picture > 170) & (picture - behind > 110)
    return np.where(_extreme(np.maximum, strokes, 7), behind, picture)


def _extreme(choose: np.ufunc, picture: np.ndarray, side: int) -> np.ndarray:
    """Over a square around each pixel. On bytes, this is ten times as quick as scipy's filters."""
    padded, (rows, columns) = np.pad(picture, side // 2, "edge"), picture.shape
    down = reduce(choose, (padded[n : n + rows] for n in range(side)))
    return reduce(choose, (down[:, n : n + columns] for n in range(side)))


def _large_areas(echoes: np.ndarray, source: str) -> np.ndarray:
    """The outline's points (x, y)."""
    grain = 2 * (min(echoes.shape) // WORKING_SIDE) + 3
    dense = ndimage.uniform_filter(echoes.astype(np.float32), grain) > 0.55
    side = 2 * round(THICKER_THAN_TEXT * min(echoes.shape) / 2) + 1
    cores, count = ndimage.label(ndimage.uniform_filter(dense.astype(np.float32), side) > 0.85)
    if not count:
        raise InputError(source, "it shows no ultrasound sector", "give an apical view of the heart")
    sizes = np.bincount(cores.ravel())[1:]
    bars = np.array([rows.stop - rows.start < 1.5 * side for rows, _ in ndimage.find_objects(cores)])
    core = np.isin(cores, 1 + np.flatnonzero(((sizes > 0.1 * sizes.max()) & ~bars) | (sizes == sizes.max())))
    areas = ndimage.label(dense & ndimage.maximum_filter(core, 4 * side + 1))[0]
    kept = np.isin(areas, np.unique(areas[core & dense]))
    return np.argwhere(kept & ~ndimage.binary_erosion(kept))[:, ::-1]


def _hull(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    canvas = PIL.Image.new("1", (shape[1], shape[0]))
    PIL.ImageDraw.Draw(canvas).polygon(points[ConvexHull(points).vertices].ravel().tolist(), fill=1)
    return np.array(canvas)


def _fixed_marks(brightest: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Bright, thin and still while the heart moves: writing."""
    marks = (change <= 2 * NOISE) & (ndimage.white_tophat(brightest, 7) > 80)
    return ndimage.maximum_filter(marks, 3)
