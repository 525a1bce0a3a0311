"""The left ventricle's cavity in every frame."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anatomykit.echo import snake
from anatomykit.echo.anchors import Constraints
from anatomykit.echo.evidence import Evidence
from anatomykit.echo.outlines import Discs, outline_of
from anatomykit.echo.tracking import track
from anatomykit.errors import InputError

TENSION = {"network": 0.15, "statistics": 0.2}


class Cavity(NamedTuple):
    anchors: np.ndarray
    outlines: list[np.ndarray]
    discs: list[Discs]

    @property
    def volumes(self) -> np.ndarray:
        """In cubic window pixels."""
        return np.array([each.volume() for each in self.discs])


def find_cavity(evidence: Evidence, constraints: Constraints, method: str = "network") -> Cavity:
    anchors = evidence.smooth_in_time(evidence.hinges)
    if pins := constraints.pins_in_window(evidence, axis=0):
        anchors = track(evidence.pictures, pins, anchors)
    if method == "no-snake":
        outlines = [2 * outline_of(each >= min(128, each.max())) + 0.5 for each in evidence.cavity]
    else:
        outlines = list(_snake(evidence, anchors, method))
    bases = list(anchors.mean(1))
    for frame, mask in constraints.corrections.items():
        if not mask.any():
            raise InputError(evidence.source, f"the cavity is erased in frame {frame}", "draw it, or undo the change")
        outlines[frame] = evidence.window.from_frame(outline_of(mask))
        bases[frame] = _on_outline(bases[frame], outlines[frame])
    return Cavity(anchors, outlines, [Discs.of(outline, base) for outline, base in zip(outlines, bases)])


def _snake(evidence: Evidence, anchors: np.ndarray, method: str) -> np.ndarray:
    apexes = np.array([_apex(cavity, base) for cavity, base in zip(evidence.cavity, anchors.mean(1))])
    guess = snake.arch(anchors, evidence.smooth_in_time(apexes))
    if method == "statistics":
        region = np.stack([snake.statistical_region(*each, evidence.sector) for each in zip(evidence.pictures, guess)])
    else:  # the atrium is blood too, so it is the anchors that decide where the cavity ends
        region = evidence.cavity + np.minimum(evidence.atrium, 255 - evidence.cavity)
    curves = evidence.smooth_in_time(snake.evolve(guess, region, TENSION[method]))
    curves[:, [0, -1]] = anchors
    return curves


def _apex(cavity: np.ndarray, base: np.ndarray) -> np.ndarray:
    """The middle of the cavity's farthest part, which a stray speck does not move."""
    points = 2 * np.argwhere(cavity >= min(128, cavity.max()))[:, ::-1] + 0.5
    distances = np.linalg.norm(points - base, axis=1)
    return np.median(points[distances >= np.quantile(distances, 0.95)], axis=0)


def _on_outline(point: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """Where the line from the outline's centre through `point` leaves it."""
    centre = outline.mean(0)
    spokes, wanted = (outline - centre) @ [1, 1j], (point - centre) @ [1, 1j]
    radius = np.interp(np.angle(wanted), np.angle(spokes), np.abs(spokes), period=2 * np.pi)
    return centre + (point - centre) * radius / max(abs(wanted), 1e-9)
