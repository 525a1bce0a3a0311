"""The one image type."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anatomykit.image.grid import Box, Grid, scale_and_shift


@dataclass(frozen=True, eq=False)
class DicomFrames:
    """The file and frame that each slice of `grid` was read from, and the UID of their frame of reference."""

    frames: tuple[tuple[str, int], ...]
    grid: Grid
    space: str = ""


@dataclass(frozen=True, eq=False)
class Image:
    """Voxels [k, j, i] in their native type, on a grid. A planar image has one slice.

    `source` names the image in error messages. It never goes into results or models.
    `dicom` is what an exported segmentation refers to, if the image was read from DICOM.
    """

    array: np.ndarray
    grid: Grid
    source: str = "the image"
    dicom: DicomFrames | None = None

    def __post_init__(self) -> None:
        if self.array.shape != self.grid.shape:
            raise ValueError(f"an array of shape {self.array.shape} does not fit a grid of shape {self.grid.shape}")

    def crop(self, box: Box) -> Image:
        return replace(self, array=self.array[box], grid=self.grid.crop(box))

    def oriented_like(self, grid: Grid) -> Image:
        """A view with the axes swapped and flipped to follow `grid`'s. No voxel moves in the patient."""
        order, flips = self.grid.axes_like(grid)
        array = self.array.transpose(order)
        return replace(self, array=array, grid=Grid(array.shape, self.grid.affine[:, [*order, 3]])).crop(flips)

    def upright(self) -> Image:
        """A view whose axes run most nearly superior, posterior and left, whatever order the file had."""
        return self.oriented_like(Grid.upright((1, 1, 1)))

    def nearest_on(self, grid: Grid) -> Image:
        """The nearest voxel's value at each voxel of `grid`, and 0 out of view: the way to move labels."""
        turned = self.oriented_like(grid)
        if turned.grid.matches(grid):
            return replace(turned, grid=grid)
        corner = turned.grid.to_index(grid.to_world([0, 0, 0])).round().astype(int)
        if Grid(grid.shape, turned.grid.affine @ scale_and_shift(shift=corner)).matches(grid):  # cropped or padded
            low = np.maximum(corner, 0)
            high = np.maximum(np.minimum(corner + grid.shape, turned.grid.shape), low)
            array = np.zeros(grid.shape, self.array.dtype)
            array[*map(slice, low - corner, high - corner)] = turned.array[*map(slice, low, high)]
            return replace(self, array=array, grid=grid)
        from scipy import ndimage

        matrix = np.linalg.inv(self.grid.affine) @ grid.affine
        array = ndimage.affine_transform(self.array, matrix, output_shape=grid.shape, order=0, mode="grid-constant")
        return replace(self, array=array, grid=grid)
