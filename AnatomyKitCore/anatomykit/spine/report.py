"""The report: the straightened spine in two planes, with names."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from anatomykit.results.report import picture_uri, render
from anatomykit.spine.levels import structure_of
from anatomykit.spine.networks import BACK_MM, LEFT_MM, READER_MM
from anatomykit.spine.summary import LOW_BELOW, other_name, rows_of, summary_lines

if TYPE_CHECKING:
    from anatomykit.spine.analysis import SpineResult

ZOOM = 3
NAMES_WIDTH, HEADING_HEIGHT = 130, 26
MARGIN_MM = 45.0
SECTION_HU, PROJECTION_HU = (-250, 850), (0, 1100)
TINT = 0.3


def spine_report(result: SpineResult) -> str:
    summary = result.summary
    return render(
        "anatomykit.spine",
        "spine.html",
        **summary,
        lines=summary_lines(summary),
        rows=rows_of(summary),
        other_name=other_name,
        colors={each.label: each.color for each in result.segmentation.structures},
        picture=picture_uri(straightened(result)),
    )


def straightened(result: SpineResult) -> PIL.Image.Image:
    """The midline section and the section across the bodies, both with masks, and a projection through the ribs."""
    strip = result.evidence.strip
    along = strip.along(strip.hounsfield)
    middle, bodies = len(LEFT_MM) // 2, int(np.abs(BACK_MM).argmin())
    shown = (along > result.vertebrae[0].along - MARGIN_MM) & (along < result.vertebrae[-1].along + MARGIN_MM)
    shown &= ~np.isnan(strip.hounsfield).all((1, 2))
    along, scan = along[shown], np.nan_to_num(strip.hounsfield[shown], nan=-1000)
    fine = along[0] + ((np.arange(len(along) * ZOOM) + 0.5) / ZOOM - 0.5) * READER_MM
    back, left = (np.linspace(axis[0] - 0.5, axis[-1] + 0.5, len(axis) * ZOOM) for axis in (BACK_MM, LEFT_MM))
    panels = {
        "From the left": _tinted(_grey(scan[:, :, middle], SECTION_HU), result, fine[:, None], back, LEFT_MM[middle]),
        "From the front": _tinted(_grey(scan[:, bodies], SECTION_HU), result, fine[:, None], BACK_MM[bodies], left),
        "Ribs and arches": _grey(scan[:, (BACK_MM > 5) & (BACK_MM < 50)].max(1), PROJECTION_HU),
    }
    width = len(left) + 6
    picture = PIL.Image.new("RGB", (NAMES_WIDTH + width * len(panels), HEADING_HEIGHT + len(fine)))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(17)
    for column, (title, panel) in enumerate(panels.items()):
        picture.paste(PIL.Image.fromarray(panel), (NAMES_WIDTH + column * width, HEADING_HEIGHT))
        draw.text((NAMES_WIDTH + (column + 0.5) * width, HEADING_HEIGHT / 2), title, "white", font, "mm")
    for vertebra in result.vertebrae:
        place, color = strip.curve.to_places(vertebra.centre), _color(vertebra.name)
        y = HEADING_HEIGHT + np.abs(fine - place[0]).argmin()
        text = vertebra.name
        if vertebra.confidence < LOW_BELOW:
            text += "?" + f" ({vertebra.runner_up})" * (vertebra.runner_up not in (None, vertebra.name))
        draw.text((NAMES_WIDTH - 10, y), text, color, font, "rm")
        for column, (axis, at) in enumerate([(back, place[1]), (left, place[2]), (left, place[2])]):
            x = NAMES_WIDTH + column * width + np.abs(axis - at).argmin()
            draw.ellipse((x - 4, y - 4, x + 4, y + 4), color, "black")
    return picture


def _color(name: str) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in structure_of(name).color)


def _grey(plane: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    grey = PIL.Image.fromarray(np.interp(plane, window, (0, 255)).astype(np.uint8))
    return np.array(grey.resize((grey.width * ZOOM, grey.height * ZOOM), PIL.Image.Resampling.BICUBIC).convert("RGB"))


def _tinted(plane: np.ndarray, result: SpineResult, *place: np.ndarray) -> np.ndarray:
    """With the colours of the masks at these distances along, back and left."""
    segmentation = result.segmentation
    points = result.evidence.strip.curve.to_world(np.stack(np.broadcast_arrays(*place), -1))
    indices = np.clip(segmentation.grid.to_index(points).round(), 0, np.array(segmentation.grid.shape) - 1).astype(int)
    labels = segmentation.layers[0][tuple(np.moveaxis(indices, -1, 0))] * segmentation.grid.contains(points)
    for structure in segmentation.structures:
        inside = labels == structure.label
        plane[inside] = (1 - TINT) * plane[inside] + TINT * 255 * np.array(structure.color)
    return plane
