"""A DMSA scan, turned so that the head is up and the patient's left is at the left, as seen from behind."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from anatomykit.errors import InputError
from anatomykit.image import Grid, Image
from anatomykit.image.files import PathLike
from anatomykit.image.planar import VIEWS, Projection, read_projections

SIDES = ("left", "right")
MIN_SIDE = 32
PIXEL_MM = (0.05, 10.0)
FROM_BEHIND = Grid((1, 1, 1), np.array([[0.0, 0, -1, 0], [1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]]))

FrameSource = Projection | Image | PathLike
ScanSource = FrameSource | Sequence[FrameSource]


@dataclass(frozen=True, eq=False)
class Scan:
    """`pixels` are of `view`, which is posterior wherever there is one; `opposite` is then the anterior view.

    `grid` is that of `pixels`, and `frame` is the same view as it came. Points in a scan are (row, column).
    """

    pixels: np.ndarray
    grid: Grid
    frame: Projection
    view: str
    opposite: np.ndarray | None
    pixel_mm: np.ndarray | None
    counts: bool
    notes: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return self.frame.image.source

    def to_input(self, pixels: np.ndarray) -> Image:
        """An array like `pixels` on exactly the input's grid."""
        return Image(pixels[None], self.grid).nearest_on(self.frame.image.grid)

    def from_input(self, image: Image) -> np.ndarray:
        return image.nearest_on(self.grid).array[0]


def read_scan(source: Scan | ScanSource, view: str | None = None, pixel_size: float | None = None) -> Scan:
    """From files, a DICOM folder or images. `view` is that of the first frame; a second is taken as its opposite."""
    if isinstance(source, Scan):
        return source
    parts = [source] if isinstance(source, Projection | Image | str | os.PathLike) else source
    frames = [frame for part in parts for frame in _frames(part)]
    name = frames[0].image.source
    if pixel_size is not None and not PIXEL_MM[0] <= pixel_size <= PIXEL_MM[1]:
        raise InputError(name, f"a pixel size of {pixel_size:g} mm is not a gamma camera's", "give it in millimetres")
    if len({frame.study for frame in frames} - {""}) > 1:
        raise InputError(name, "the files are of different patients or examinations", "give those of one examination")
    by_view, notes = _by_view(frames, view)
    main_view = next(view for view in VIEWS if view in by_view)
    frame = by_view[main_view]
    main = _upright(frame, main_view)
    pixel_mm = np.full(2, pixel_size) if pixel_size else main.grid.spacing[1:] if frame.calibrated else None
    opposite = None
    if len(by_view) == 2:
        opposite = _same_pixels(_upright(by_view["anterior"], "anterior"), main, by_view["anterior"], frame)
    counts = all(frame.counts for frame in by_view.values())
    return Scan(main.array[0], main.grid, frame, main_view, opposite, pixel_mm, counts, notes)


def _frames(part: FrameSource) -> list[Projection]:
    if isinstance(part, Projection):
        return [part]
    return [Projection.of_export(part)] if isinstance(part, Image) else read_projections(part)


def _by_view(frames: list[Projection], view: str | None) -> tuple[dict[str, Projection], tuple[str, ...]]:
    name = frames[0].image.source
    if view not in (*VIEWS, None):
        raise InputError(name, f"'{view}' is not a view to measure from", "give posterior or anterior")
    others = ", ".join(sorted({frame.view for frame in frames if frame.view and frame.view not in VIEWS}))
    usable = [frame for frame in frames if frame.view in (*VIEWS, None)]
    if not usable:
        raise InputError(name, f"it has only {others} views, which are never measured from", "give the posterior view")
    stated = [frame.view for frame in usable]
    if view and stated == [_opposite(view)]:
        raise InputError(name, f"the file says that the view is {stated[0]}, not {view}", "leave the view unstated")
    if view and not stated[0] and view not in stated:
        stated[0] = view
    if len(stated) == 2 and stated.count(None) == 1 and view:
        stated[stated.index(None)] = _opposite(stated[0] or stated[1])
    if None in stated and len(stated) <= 2:
        cause = "the view is not stated, so left and right are unknown"
        raise InputError(name, cause, "say whether it is posterior or anterior (--view)")
    if len(set(stated)) < len(stated) or None in stated:
        listed = ", ".join(view or "unstated" for view in stated)
        raise InputError(name, f"there are several views to choose from ({listed})", "give one file of each view")
    notes = (f"Views of other kinds ({others}) were left out.",) if others else ()
    return {str(view): frame for view, frame in zip(stated, usable)}, notes


def _opposite(view: str | None) -> str:
    return "anterior" if view == "posterior" else "posterior"


def _upright(frame: Projection, view: str) -> Image:
    """A coronal grid says where left and the head are. Any other holds a picture, and the view says it."""
    image = frame.image
    if sorted(image.array.shape)[1] < MIN_SIDE:
        raise InputError(image.source, f"it is under {MIN_SIDE} pixels across", "give the whole planar image")
    turned = image.oriented_like(FROM_BEHIND)
    if turned.array.shape[0] > 1:
        ijk = image.grid.ijk_to_lps
        unset = image.array.shape[0] == 1 and not (ijk - np.diag(np.diag(ijk))).any()  # no origin and no rotation
        turned = image if unset else image.upright()
        if turned.array.shape[0] > 1:
            raise InputError(image.source, "its header makes it a lateral view", "give the posterior view")
        if view == "anterior":
            turned = turned.crop((slice(None), slice(None), slice(None, None, -1)))
    pixels = np.nan_to_num(turned.array[0].astype(np.float32), posinf=0, neginf=0)
    if not np.ptp(pixels):
        raise InputError(image.source, "the image is blank", "give a DMSA scan")
    return replace(
        turned, array=np.maximum(pixels if frame.study and frame.counts else _bright_on_dark(pixels), 0)[None]
    )


def _bright_on_dark(pixels: np.ndarray) -> np.ndarray:
    """Undo an export's inverted grey, and clear a plain margin around it."""
    low, high = pixels.min(), pixels.max()
    plain = 0.02 * (high - low)
    rows, columns = (np.flatnonzero(np.ptp(pixels, axis=axis) > plain) for axis in (1, 0))
    if not (len(rows) and len(columns)):
        return pixels
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    cleared = np.zeros_like(pixels)
    cleared[box] = high - pixels[box] if np.median(pixels[box]) > (low + high) / 2 else pixels[box] - low
    return cleared


def _same_pixels(other: Image, main: Image, *frames: Projection) -> np.ndarray:
    """The other view in the main one's pixels, with their middles together."""
    shape, other_shape = np.array(main.array.shape[1:]), np.array(other.array.shape[1:])
    if all(frame.calibrated for frame in frames):
        step = main.grid.spacing[1:] / other.grid.spacing[1:]
    elif (shape == other_shape).all():
        step = np.ones(2)
    else:
        cause = "the two views differ in size and state no pixel size"
        raise InputError(other.source, cause, "export both alike, or give the posterior view alone")
    smooth = ndimage.gaussian_filter(other.array[0], np.maximum(step - 1, 0) / 2)
    offset = (other_shape - 1 - step * (shape - 1)) / 2
    return ndimage.affine_transform(smooth, np.diag(step), offset, tuple(shape), order=1, mode="grid-constant")
