"""DICOM segmentations (PS3.3 A.51): binary, fractional and label maps."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset
from pydicom.pixels import iter_pixels

from anatomykit.errors import InputError
from anatomykit.image.dicom import terminology
from anatomykit.image.dicom.headers import Header
from anatomykit.image.dicom.lattice import even_sampling, stack
from anatomykit.image.grid import Grid
from anatomykit.image.image import Image
from anatomykit.image.limits import DAMAGED, check_size
from anatomykit.image.segmentation import Part, Segmentation, Structure, part_of

LABEL_VALUE = "Label value {}"  # segments are numbered from 1 on, so their descriptions keep our values


def read(dataset: Dataset, header: Header, grid: Grid | None, source: Path) -> Segmentation:
    """On the file's own grid. One of a cine or a planar image has none, and takes `grid`."""
    if "PixelData" not in dataset:
        raise InputError(source, *DAMAGED)
    if header.planes:
        planes = header.planes
        positions = np.array([plane.position for plane in planes])
        grid, slices = stack(positions, even_sampling(planes, source), header.shape, planes[0].thickness, source)
        numbers = [plane.segment for plane in planes]
    else:
        grid, slices, numbers = _on_frames(dataset, grid, source)
    check_size(source, grid.shape, 1)
    structures = _structures(dataset)
    if dataset.SegmentationType == "LABELMAP":
        labels = np.zeros(grid.shape, np.uint16 if dataset.BitsAllocated > 8 else np.uint8)
        for k, frame in zip(slices, iter_pixels(dataset), strict=True):
            labels[k] = frame
        drawn = Segmentation.from_labels(Image(labels, grid, str(source)))
        named = {each.label: each for each in drawn.structures} | structures
        return replace(drawn, structures=tuple(replace(each, label=n) for n, each in named.items() if n))
    frames = defaultdict(list)
    for index, number in enumerate(numbers):
        frames[number].append(index)
    parts = (_part(dataset, frames[number], slices) for number in structures)
    return Segmentation.from_parts(grid, structures.values(), parts, str(source))


def _on_frames(dataset: Dataset, grid: Grid | None, source: Path) -> tuple[Grid, np.ndarray, list[int]]:
    if not grid or grid.shape[1:] != (dataset.Rows, dataset.Columns):
        cause = "its frames have no place in the patient, and fit no image that was given with it"
        raise InputError(source, cause, "give it with the image or labels of the same cine or planar scan")
    shared, slices, numbers = dataset.SharedFunctionalGroupsSequence[0], [], []
    for groups in dataset.PerFrameFunctionalGroupsSequence:
        frame = groups.DerivationImageSequence[0].SourceImageSequence[0].get("ReferencedFrameNumber") or 1
        slices.append(frame - 1 if grid.shape[0] > 1 else 0)
        segment = groups.get("SegmentIdentificationSequence") or shared.get("SegmentIdentificationSequence")
        numbers.append(segment[0].ReferencedSegmentNumber if segment else 0)
    return Grid((max(grid.shape[0], max(slices) + 1), *grid.shape[1:]), grid.affine), np.array(slices), numbers


def _structures(dataset: Dataset) -> dict[int, Structure]:
    """By segment number."""
    items = dataset.SegmentSequence
    kept = [re.fullmatch(LABEL_VALUE.format(r"([1-9]\d{0,8})"), item.get("SegmentDescription") or "") for item in items]
    labels = [int(found[1]) for found in kept if found]
    if len(set(labels)) < len(items):
        labels = [item.SegmentNumber for item in items]
    return {item.SegmentNumber: terminology.structure_of(item, label) for item, label in zip(items, labels)}


def _part(dataset: Dataset, frames: list[int], slices: np.ndarray) -> Part | None:
    if not frames:
        return None
    first, last = slices[frames].min(), slices[frames].max()
    mask = np.zeros((last - first + 1, dataset.Rows, dataset.Columns), bool)
    for k, inside in zip(slices[frames], _masks(dataset, frames)):
        mask[k - first] |= inside
    return part_of(mask, (first, 0, 0))


def _masks(dataset: Dataset, frames: list[int]) -> Iterator[np.ndarray]:
    """A fraction counts from one half."""
    if dataset.BitsAllocated > 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        half = (dataset.get("MaximumFractionalValue") or 1) / 2
        yield from (frame >= half for frame in iter_pixels(dataset, indices=frames))
        return
    packed, size = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
    for frame in frames:  # a frame may start within a byte, which pydicom's frame-wise reading overlooks
        byte, bit = divmod(frame * size, 8)
        bits = np.unpackbits(packed[byte : byte + size // 8 + 2], bitorder="little")
        yield bits[bit : bit + size].reshape(dataset.Rows, dataset.Columns).view(bool)
