"""The slow step: find the sector, the view and the ventricle, and run the network on every frame."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from anatomykit import progress
from anatomykit.device import choose_device, each
from anatomykit.echo.evidence import Evidence
from anatomykit.echo.learned import model as learned
from anatomykit.echo.learned.network import ATRIUM, CAVITY, FOUR_CHAMBER, MYOCARDIUM, NOT_APICAL, TWO_CHAMBER, Network
from anatomykit.echo.sector import find_sector
from anatomykit.echo.window import SIZE, Window
from anatomykit.errors import InputError
from anatomykit.image.cine_files import CineSource, as_cine
from anatomykit.image.files import PathLike

SCOUT_FRAMES = 3
BATCH = 4
STILLS = 2
WINDOW_LENGTHS = 1.5  # the window's side, in lengths of the ventricle
LENGTH_MM = (15, 150)
UPRIGHT = [FOUR_CHAMBER, TWO_CHAMBER]
MOST_DOUBT = 0.15  # the probability of a view that is not apical
LEAST_CERTAINTY, GOOD_CERTAINTY = 0.84, 0.94
NO_VENTRICLE = (
    "no left ventricle was found as an apical view shows it",
    "give an apical four- or two-chamber view, not another view, Doppler or M-mode",
)
ASK_PIXEL_SIZE = (
    "The pixel size is not known, so there are no millimetres or millilitres. Give the pixel size to get them."
)


class Sighting(NamedTuple):
    window: Window
    views: np.ndarray

    @property
    def upright(self) -> float:
        return float(self.views[UPRIGHT].sum())


def analyse(
    source: CineSource,
    pixel_size: float | None = None,
    model: Network | PathLike | None = None,
    septum_side: str | None = None,
    device: str | None = None,
) -> Evidence:
    """`septum_side` is left or right, as the frames are shown; it is found if not given."""
    with progress.part(None, 0, 0.2):
        cine = as_cine(source).with_pixel_size(pixel_size)
    network = (
        model if isinstance(model, Network) else learned.load_network(model) if model else learned.shipped_network()
    )
    if (chosen := choose_device(device)).type != "cpu":
        network = copy.deepcopy(network).to(chosen)
    sector = find_sector(cine)
    scouts = cine.frames[np.unique(np.linspace(0, len(cine.frames) - 1, SCOUT_FRAMES).astype(int))] * sector
    window, side_certainty, doubt = _find_heart(network, scouts, sector, cine.pixel, septum_side)
    if doubt > MOST_DOUBT:
        raise InputError(cine.source, *NO_VENTRICLE)
    count = len(cine.frames)
    pictures = np.empty((count, SIZE, SIZE), np.uint8)
    tissues, hinges = np.empty((4, count, SIZE // 2, SIZE // 2), np.uint8), np.empty((count, 2, 2))

    def run(start: int) -> tuple[np.ndarray, np.ndarray]:
        batch = slice(start, start + BATCH)
        pictures[batch] = [window.picture(frame * sector) for frame in cine.frames[batch]]
        seen = (learned.look_closely if count <= STILLS else learned.look)(network, pictures[batch])
        tissues[:, batch], hinges[batch] = (255 * seen.tissues.swapaxes(0, 1)).round(), seen.hinges
        return seen.views, seen.certainties

    with progress.part(None, 0.2, 1):
        views, certainties = map(np.concatenate, zip(*each(run, range(0, count, BATCH), "Outlining")))
    views, (certainty, of_wall) = views.mean(0), np.median(certainties, 0)[[CAVITY, MYOCARDIUM]].tolist()
    if views[NOT_APICAL] > MOST_DOUBT or min(certainty, of_wall) < LEAST_CERTAINTY:
        raise InputError(cine.source, *NO_VENTRICLE)
    scale = float(abs(window.step[0]) * cine.pixel[0])
    length = scale * SIZE / WINDOW_LENGTHS
    calibrated = cine.calibrated and LENGTH_MM[0] < length < LENGTH_MM[1]
    warnings = list(cine.notes)
    if cine.calibrated and not calibrated:
        warnings.append(f"The stated pixel size makes the ventricle {length:.0f} mm long, so it is not used.")
    warnings += [ASK_PIXEL_SIZE] * (not calibrated)
    warnings += ["The ventricle's border is unclear in this cine. Check the contours."] * (certainty < GOOD_CERTAINTY)
    return Evidence(
        source=cine.source,
        grid=cine.grid,
        frame_shape=cine.frames.shape[1:],
        times=cine.times,
        window=window,
        millimetres=scale if calibrated else None,
        anchor_unit=cine.pixel if cine.calibrated else np.ones(2),
        sector=ndimage.binary_fill_holes(window.picture(sector * np.uint8(255)) > 127),
        pictures=pictures,
        cavity=tissues[CAVITY],
        wall=tissues[MYOCARDIUM],
        atrium=tissues[ATRIUM],
        hinges=hinges,
        four_chamber=float(views[:NOT_APICAL:2].sum() / views[:NOT_APICAL].sum()),
        side_certainty=side_certainty,
        warnings=tuple(warnings),
    )


def _find_heart(
    network: Network, frames: np.ndarray, sector: np.ndarray, pixel: np.ndarray, septum_side: str | None
) -> tuple[Window, float, float]:
    """The window, how sure its side is, and the probability that the view is not apical.

    All flips of the frames are tried alike, so a flipped cine gives the same window.
    """
    points = np.argwhere(sector)[:, ::-1]
    step = 1.05 * np.ptp(points[:, 1]) * pixel[1] / SIZE / pixel
    centre = np.array([points[:, 0].mean(), (points[:, 1].min() + points[:, 1].max()) / 2])
    sides = {None: (1, -1), "left": (1,), "right": (-1,)}[septum_side]
    rough = [[_closer(network, frames, Window(centre, step * [x, y])) for x in sides] for y in (1, -1)]
    right_way_up = min(rough, key=lambda pair: sum(sighting.views[NOT_APICAL] for sighting in pair))
    close = [_closer(network, frames, sighting.window) for sighting in right_way_up]
    votes = [first.upright + 2 * second.upright + 1e-6 for first, second in zip(right_way_up, close)]
    doubt = float(np.mean([sighting.views[NOT_APICAL] for sighting in right_way_up]))
    return close[np.argmax(votes)].window, max(votes) / sum(votes), doubt


def _closer(network: Network, frames: np.ndarray, window: Window) -> Sighting:
    """The views as they seem in `window`, and a window that fits the ventricle at its longest."""
    seen = learned.look(network, np.stack([window.picture(frame) for frame in frames]))
    ends = []
    for cavity, base in zip(seen.tissues[:, CAVITY], seen.hinges.mean(1)):
        if len(points := 2 * np.argwhere(cavity > 0.5)[:, ::-1] + 0.5):
            ends.append((base, points[np.linalg.norm(points - base, axis=1).argmax()]))
    if ends:
        base, apex = max(ends, key=lambda pair: float(np.linalg.norm(pair[0] - pair[1])))
        side = max(WINDOW_LENGTHS * float(np.linalg.norm(apex - base)), SIZE / 3)
        window = window.zoomed((base + apex) / 2 + [0, 0.01 * side], side)
    return Sighting(window, seen.views.mean(0))
