"""Slices of a scan with outlines on them, drawn the way radiologists view them."""

from collections.abc import Sequence

import numpy as np
import PIL.Image
from PIL import ImageDraw

from anatomykit.image import Image, Segmentation, Structure

PIXELS = 300
SHADE, SHADE_OPACITY = np.array([255, 140, 0]), 0.45
# The upright array's axis that each plane cuts, and the sides at the picture's left and top.
PLANES = {"Axial": (0, "R", "A"), "Coronal": (1, "R", "S"), "Sagittal": (2, "A", "S")}


def three_planes(
    image: Image,
    window: tuple[float, float],
    segmentation: Segmentation,
    structure: Structure,
    place: Sequence[float] | None = None,
    shade: Image | None = None,
) -> dict[str, PIL.Image.Image]:
    """The slices that show most of a structure, zoomed in on it, with its neighbours outlined faintly.

    With a `place`, in LPS millimetres, they pass through that instead. `shade` is in percent, on the image's grid.
    """
    _, box = segmentation.places[structure.label]
    part = Image(segmentation.mask(structure.label, box), segmentation.grid.crop(box)).upright()
    fullest = [part.array.sum(tuple({0, 1, 2} - {axis})).argmax() for axis in range(3)]
    image = image.upright()
    through = image.grid.to_index(place or part.grid.to_world(fullest)).round().astype(int)
    through = through.clip(0, np.array(image.grid.shape) - 1)
    width = max(1.4 * part.grid.extent.max(), 30 * image.grid.spacing.min())
    layers = [Image(layer, segmentation.grid).upright().array for layer in segmentation.layers]
    pictures = {}
    for plane, (axis, *_) in PLANES.items():
        view = _View(image, axis, through[axis], image.grid.to_index(part.grid.centre), width)
        pixels = np.repeat(view.grey(image.array, window)[..., None], 3, 2)
        if shade:
            opacity = view.grey(shade.upright().array, (0, 100))[..., None] * (SHADE_OPACITY / 255)
            pixels[:] = (1 - opacity) * pixels + opacity * SHADE
        for layer in layers:
            _outline(pixels, view.labels(layer), segmentation.structures, structure)
        if place:
            _tick(pixels, *view.pixel(np.delete(through, axis)))
        pictures[plane] = _with_sides(pixels, plane)
    return pictures


def overlaid_planes(first: Image, second: Image) -> dict[str, PIL.Image.Image]:
    """The middle slices of two images from 0 to 1 on one upright grid: grey where they agree, else magenta or green."""
    middle, width = (np.array(first.grid.shape) - 1) / 2, first.grid.extent.max()
    pictures = {}
    for plane, (axis, *_) in PLANES.items():
        view = _View(first, axis, int(middle[axis]), middle, width)
        ours, theirs = view.grey(first.array, (0, 1)), view.grey(second.array, (0, 1))
        pictures[plane] = _with_sides(np.dstack([ours, theirs, ours]), plane)
    return pictures


class _View:
    """A square of `width` millimetres around `centre` in one slice of an upright image."""

    def __init__(self, image: Image, axis: int, index: int, centre: np.ndarray, width: float) -> None:
        self.slice = (slice(None),) * axis + (index,)
        (row, column), (down, across) = np.delete(centre, axis) + 0.5, width / 2 / np.delete(image.grid.spacing, axis)
        down = down if axis == 0 else -down  # superior is up
        self.extent = (column - across, row - down, column + across, row + down)

    def pixel(self, index: np.ndarray) -> tuple[int, int]:
        """The picture's row and column for those of the slice."""
        left, top, right, bottom = self.extent
        row, column = PIXELS * (index + 0.5 - (top, left)) / (bottom - top, right - left)
        return int(np.clip(row, 0, PIXELS - 1)), int(np.clip(column, 0, PIXELS - 1))

    def grey(self, array: np.ndarray, window: tuple[float, float]) -> np.ndarray:
        scaled = (np.nan_to_num(array[self.slice].astype(np.float32), nan=window[0]) - window[0]) / (
            window[1] - window[0]
        )
        return self._zoom((255 * scaled.clip(0, 1)).astype(np.uint8), PIL.Image.Resampling.BILINEAR)

    def labels(self, array: np.ndarray) -> np.ndarray:
        return self._zoom(array[self.slice].astype(np.int32), PIL.Image.Resampling.NEAREST)

    def _zoom(self, plane: np.ndarray, resample: PIL.Image.Resampling) -> np.ndarray:
        picture = PIL.Image.fromarray(plane)
        return np.asarray(picture.transform((PIXELS, PIXELS), PIL.Image.Transform.EXTENT, self.extent, resample))


def _outline(pixels: np.ndarray, labels: np.ndarray, structures: Sequence[Structure], chosen: Structure) -> None:
    padded = np.pad(labels, 1, mode="edge")
    neighbours = (padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2])
    rows, columns = np.nonzero((labels != 0) & np.any([labels != other for other in neighbours], axis=0))
    for structure in structures:
        own = labels[rows, columns] == structure.label
        opacity = 1.0 if structure is chosen else 0.45
        where = rows[own], columns[own]
        pixels[where] = (1 - opacity) * pixels[where] + opacity * 255 * np.array(structure.color)
    inside = labels == chosen.label
    pixels[inside] = 0.85 * pixels[inside] + 0.15 * 255 * np.array(chosen.color)


def _tick(pixels: np.ndarray, row: int, column: int) -> None:
    """Four arms that point at a pixel, and leave it free."""
    arms = np.array([*range(-22, -12), *range(13, 23)])
    pixels[row, (column + arms).clip(0, PIXELS - 1)] = pixels[(row + arms).clip(0, PIXELS - 1), column] = 255


def _with_sides(pixels: np.ndarray, plane: str) -> PIL.Image.Image:
    picture = PIL.Image.fromarray(pixels)
    draw = ImageDraw.Draw(picture)
    for letter, place in zip(PLANES[plane][1:], ((4, PIXELS // 2 - 6), (PIXELS // 2 - 3, 2))):
        draw.text(place, letter, fill="white", stroke_width=1, stroke_fill="black")
    return picture
