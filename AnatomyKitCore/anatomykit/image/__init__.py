"""Images and segmentations with their geometry, and their files. Points are LPS millimetres."""

from anatomykit.image.files import (
    ImageSource,
    SegmentationSource,
    as_image,
    as_segmentation,
    read_image,
    read_segmentation,
    write_image,
    write_segmentation,
)
from anatomykit.image.grid import Grid
from anatomykit.image.image import Image
from anatomykit.image.segmentation import Segmentation, Structure

__all__ = [
    "Grid",
    "Image",
    "ImageSource",
    "Segmentation",
    "SegmentationSource",
    "Structure",
    "as_image",
    "as_segmentation",
    "read_image",
    "read_segmentation",
    "write_image",
    "write_segmentation",
]
