"""The septum's two borders, each a shortest path down the picture (Landgren, Overgaard and Heyden 2014)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import ndimage

from anatomykit.echo.evidence import Evidence
from anatomykit.echo.window import SIZE, sample
from anatomykit.graph.shortest_path import between_nodes, shortest_paths

ROWS = 41
SEARCH = 28  # window pixels either side of the guide
THINNEST = 4
USUAL_THICKNESS = 18
STEP_COST = 0.02
GUIDE_COST, GUIDE_WIDTH = 1.0, 4.0
CLEAR_EDGE = (0.3, 0.45)
SOLID, THICKEST = 0.5, 1.25  # of the usual thickness; in thinner rows the wall has ended
CHUNK = 64


@dataclass(frozen=True, eq=False)
class Wall:
    """Per frame and from apex to base (frames, ROWS): y, and x of the borders to the right and the left ventricle."""

    rows: np.ndarray
    outer: np.ndarray
    inner: np.ndarray

    @property
    def middle(self) -> np.ndarray:
        return (self.outer + self.inner) / 2

    @property
    def anchors(self) -> np.ndarray:
        """Mid-wall at both ends, the apical one first: (frames, 2, 2)."""
        return np.stack([self.middle, self.rows], 2)[:, [0, -1]]

    @property
    def outlines(self) -> np.ndarray:
        return np.concatenate([np.stack([self.outer, self.rows], 2), np.stack([self.inner, self.rows], 2)[:, ::-1]], 1)

    @property
    def line(self) -> np.ndarray:
        return spaced(*self.anchors[..., 0].T)

    def measure(self, shift: float | np.ndarray = 0.0) -> np.ndarray:
        """(Area on the right ventricle's side of the line - area on the other) / area. `shift` moves the line right."""
        thickness = self.inner - self.outer
        beyond = np.clip(self.line + shift - self.outer, 0, thickness)
        weights = np.r_[0.5, np.ones(self.rows.shape[1] - 2), 0.5]
        return 2 * (beyond @ weights) / (thickness @ weights) - 1

    def bulge(self) -> np.ndarray:
        """The mid-wall's greatest distance from the line, positive towards the right ventricle."""
        across, down = (self.anchors[:, 1] - self.anchors[:, 0]).T
        offsets = (self.line - self.middle) * (down / np.hypot(across, down))[:, None]
        return offsets[np.arange(len(offsets)), np.abs(offsets).argmax(1)]


def spaced(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    return np.linspace(first, last, ROWS, axis=1)


def network_wall(evidence: Evidence, rows: np.ndarray, axes: np.ndarray) -> Wall:
    """The myocardium that the network sees left of the long axis, which is given as (frames, base and apex, 2)."""
    y = 2 * np.arange(SIZE // 2) + 0.5
    borders = np.empty((2, *rows.shape))
    for frame, (base, apex) in enumerate(axes):
        axis = np.interp(y, [apex[1], base[1]], [apex[0], base[0]])
        share = np.clip((evidence.wall[frame] / 255 - 0.2) / 0.6, 0, 1) * (y < axis[:, None])
        passed = share[:, ::-1].cumsum(1) > 1
        share *= ~np.logical_or.accumulate(passed & (share[:, ::-1] == 0), 1)[:, ::-1]  # only the first wall counts
        so_far = share[:, ::-1].cumsum(1)[:, ::-1]
        share *= so_far <= THICKEST * np.median(np.interp(rows[frame], y, so_far[:, 0])) + 1
        thickness = 2 * share.sum(1) + 1e-6
        middle = 2 * share @ y / thickness
        usual = np.median(np.interp(rows[frame], y, thickness))
        known = thickness >= min(SOLID * usual, thickness.max())
        middle, thickness = (np.interp(rows[frame], y[known], each[known]) for each in (middle, thickness))
        borders[:, frame] = middle + np.maximum(thickness, THINNEST) / 2 * [[-1], [1]]
    return Wall(rows, *borders)


def straight_wall(anchors: np.ndarray) -> Wall:
    line, rows = (spaced(*anchors[..., axis].T) for axis in (0, 1))
    return Wall(rows, line - USUAL_THICKNESS / 2, line + USUAL_THICKNESS / 2)


def find_borders(evidence: Evidence, guide: Wall, trust: float) -> Wall:
    """Follow the picture's edges near `guide`. Where they are faint, the guide pulls with the weight `trust`."""
    borders = []
    for expected, sign in ((guide.outer, 1), (guide.inner, -1)):
        parts = [slice(start, start + CHUNK) for start in range(0, len(evidence), CHUNK)]
        found = [_border(evidence.pictures[part], guide.rows[part], expected[part], sign, trust) for part in parts]
        borders.append(evidence.smooth_in_time(np.concatenate(found)))
    outer, inner = borders
    lacking = np.maximum(THINNEST - (inner - outer), 0) / 2
    return Wall(guide.rows, outer - lacking, inner + lacking)


def _border(pictures: np.ndarray, rows: np.ndarray, expected: np.ndarray, sign: int, trust: float) -> np.ndarray:
    """`sign` is 1 where the picture brightens to the right."""
    offsets = np.arange(-SEARCH, SEARCH + 1)
    points = np.stack(np.broadcast_arrays(expected[..., None] + offsets, rows[..., None]), -1)
    strip = np.mean([sample(pictures, points + np.array([0, down])) for down in (-1, 1)], 0)
    slope = sign * ndimage.gaussian_filter(strip, (0, 0.5, 2), order=(0, 0, 1), mode="nearest")
    contrast = np.quantile(strip, 0.9, axis=(1, 2), keepdims=True) + 10
    edge = 5 * slope / contrast  # a step from black to the wall's grey gives about 1
    pull = 1 - np.exp(-np.square(offsets / GUIDE_WIDTH) / 2)
    distant = np.square(offsets / SEARCH)
    free = shortest_paths(0.3 * distant - edge, STEP_COST, 3)
    clarity = np.quantile(np.take_along_axis(edge, free, 2), 0.2, axis=1, keepdims=True)
    doubt = trust * np.interp(clarity, CLEAR_EDGE, [1, 0])
    costs = 0.3 * distant - edge + doubt * GUIDE_COST * (pull + distant)
    path = between_nodes(costs, shortest_paths(costs, STEP_COST, 3))[..., 0] - SEARCH
    return expected + scipy.signal.savgol_filter(path, 11, 2, axis=1)
