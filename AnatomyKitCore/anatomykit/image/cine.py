"""An ultrasound cine: grey frames in time, with their pixel size if that is known."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import PIL.Image

from anatomykit.errors import InputError
from anatomykit.image.grid import Grid, scale_and_shift
from anatomykit.image.image import DicomFrames, Image

CHROMA = 45  # of 255: more than a faint tint and JPEG add to grey
TINTED_SHARE = 0.7
PIXEL_MM = (0.01, 5.0)


@dataclass(frozen=True, eq=False)
class Cine:
    """`frames` is uint8 (frames, rows, columns), and `grid` has one slice for each.

    `pixel` is a pixel's width and height: millimetres if `calibrated`, else only their ratio counts.
    `times` is in seconds. `notes` says why a file's calibration was not used.
    """

    frames: np.ndarray
    grid: Grid
    pixel: np.ndarray
    calibrated: bool
    times: np.ndarray | None = None
    source: str = "the cine"
    notes: tuple[str, ...] = ()
    dicom: DicomFrames | None = None

    @property
    def image(self) -> Image:
        return Image(self.frames.reshape(self.grid.shape), self.grid, self.source, self.dicom)

    @classmethod
    def of_image(cls, image: Image, times: np.ndarray | None = None) -> Cine:
        """Slices are frames. A side of exactly 1 mm is what converters write when they do not know."""
        frames, spacing = image.array, image.grid.spacing
        if 1 in frames.shape[1:]:
            order = np.argsort(np.array(frames.shape) > 1, kind="stable")
            frames, spacing = frames.transpose(order), spacing[order]
        if min(frames.shape[1:]) < 32:
            raise InputError(image.source, "its frames are too small to show a heart", "export it at its original size")
        pixel = spacing[:0:-1]
        return cls(_bytes(frames), image.grid, pixel, bool(np.abs(pixel - 1).min() > 1e-4), times, image.source)

    @classmethod
    def of_frames(
        cls, frames: np.ndarray, pixel: Iterable[float], times: np.ndarray | None = None, source: str = "the cine"
    ) -> Cine:
        """On the grid that viewers give a picture. Without calibration, give a pixel width of 1."""
        return cls.of_image(Image(frames, Grid.from_ijk(frames.shape, scale_and_shift([*pixel, 1])), source), times)

    def with_pixel_size(self, millimetres: float | None) -> Cine:
        """With the pixel width that the user states. The pixels keep their shape."""
        if millimetres is None:
            return self
        if not PIXEL_MM[0] <= millimetres <= PIXEL_MM[1]:
            remedy = "give a pixel's width in millimetres, from {} to {:g}".format(*PIXEL_MM)
            raise InputError(self.source, f"a pixel size of {millimetres:g} is not possible", remedy)
        return replace(self, pixel=self.pixel * millimetres / self.pixel[0], calibrated=True, notes=())


def grey_frames(pictures: Iterable[np.ndarray]) -> Iterable[np.ndarray]:
    """Of grey or RGB frames. Colour flow lies in blood, so it turns black, as coloured marks do; a tint turns grey."""
    pictures = iter(pictures)
    first = next(pictures)
    tinted = first.ndim == 3 and _is_tinted(first)
    for picture in itertools.chain([first], pictures):
        if picture.ndim == 2:
            yield picture
        else:
            grey = np.asarray(PIL.Image.fromarray(picture).convert("L"))
            yield grey if tinted else grey * ~_coloured(picture)


def stacked(frames: Iterable[np.ndarray], count: int) -> np.ndarray:
    """As `np.stack`, without holding everything twice."""
    frames = iter(frames)
    first = next(frames)
    return np.fromiter(itertools.chain([first], frames), (first.dtype, first.shape), count)


def _is_tinted(picture: np.ndarray) -> bool:
    lit = picture.max(2) > 2 * CHROMA
    return bool(_coloured(picture)[lit].sum() > TINTED_SHARE * lit.sum())


def _coloured(picture: np.ndarray) -> np.ndarray:
    red, green, blue = np.ascontiguousarray(np.moveaxis(picture, 2, 0))
    return np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue) > CHROMA


def _bytes(frames: np.ndarray) -> np.ndarray:
    if frames.dtype == np.uint8:
        return frames
    sample = frames[:: max(1, len(frames) // 8)]
    finite = sample[np.isfinite(sample)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    scale = 255 / (high - low or 1)
    scaled = (np.nan_to_num((frame.astype(np.float32) - low) * scale).clip(0, 255).round() for frame in frames)
    return stacked((frame.astype(np.uint8) for frame in scaled), len(frames))
