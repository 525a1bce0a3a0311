"""The one image type."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anatomykit.image.grid import Box, Grid


@dataclass(frozen=True, eq=False)
class Image:
    """Voxels [k, j, i] in their native type, on a grid. A planar image has one slice.

    `source` names the image in error messages. It never goes into results or models.
    `dicom_files` are the files it was read from, if they were DICOM: what an exported segmentation refers to.
    """

    array: np.ndarray
    grid: Grid
    source: str = "the image"
    dicom_files: tuple[str, ...] = ()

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
        from scipy import ndimage

        matrix = np.linalg.inv(self.grid.affine) @ grid.affine
        array = ndimage.affine_transform(self.array, matrix, output_shape=grid.shape, order=0, mode="grid-constant")
        return replace(self, array=array, grid=grid)
