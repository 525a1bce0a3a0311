"""Ultrasound DICOM (PS3.3 C.8.5), with the calibration of its two-dimensional region."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom.dataset import Dataset
from pydicom.pixels import apply_color_lut, iter_pixels

from anatomykit import progress
from anatomykit.errors import InputError
from anatomykit.image.cine import Cine, grey_frames, stacked
from anatomykit.image.dicom.finding import is_dicom
from anatomykit.image.image import DicomFrames
from anatomykit.image.limits import check_size

REMEDY = "give a two-dimensional apical view"
TWO_DIMENSIONAL, TISSUE, CENTIMETRES = 1, 1, 3
TRACES = {2: "an M-mode recording", 3: "a spectral Doppler recording"}
STALE = "The file's calibrated region does not fit its frames, which were resized later, so its pixel size is not used."


def read(path: Path) -> Cine:
    dataset = pydicom.dcmread(path, force=True, stop_before_pixels=True)
    if dataset.get("Modality", "US") not in ("US", "OT", "") or "Rows" not in dataset:
        raise InputError(path, "this is not an ultrasound image", REMEDY)
    for region in dataset.get("SequenceOfUltrasoundRegions") or []:
        if trace := TRACES.get(region.get("RegionSpatialFormat")):
            raise InputError(path, f"this is {trace}", REMEDY)
    count = int(dataset.get("NumberOfFrames") or 1)
    check_size(path, (count, dataset.Rows, dataset.Columns), 1)
    pixel, notes = _pixel(dataset, path)
    frames = stacked(grey_frames(_pictures(path, dataset, count)), count)
    cine = Cine.of_frames(frames, pixel, _times(dataset, count), str(path))
    return replace(cine, notes=notes, dicom=DicomFrames(tuple((str(path), n) for n in range(count)), cine.grid))


def calibrated_from(cine: Cine, paths: Iterable[str]) -> Cine:
    """A cine that another program read from one of these files, with the pixel size that their headers give.

    If the files that fit its frames disagree, it is left as it is.
    """
    stated = set()
    for path in paths:
        if is_dicom(Path(path)):
            dataset = pydicom.dcmread(path, force=True, stop_before_pixels=True)
            if (dataset.get("NumberOfFrames") or 1, dataset.get("Rows"), dataset.get("Columns")) == cine.frames.shape:
                stated.add(_pixel(dataset, Path(path)))
    if len(stated) != 1:
        return cine
    pixel, notes = stated.pop()
    return replace(cine, pixel=np.array(pixel), calibrated=pixel[0] != 1, notes=notes)


def _pictures(path: Path, dataset: Dataset, count: int) -> Iterator[np.ndarray]:
    for number, pixels in enumerate(iter_pixels(path)):
        progress.report("Reading", number / count)
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, dataset)[..., :3]
            pixels = (pixels >> 8 if pixels.max() > 255 else pixels).astype(np.uint8)
        elif dataset.PhotometricInterpretation == "MONOCHROME1":
            pixels = 2**dataset.BitsStored - 1 - pixels
        yield pixels


def _is_calibrated_picture(region: Dataset) -> bool:
    units = region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")
    sized = region.get("PhysicalDeltaX") and region.get("PhysicalDeltaY")
    return bool(region.get("RegionSpatialFormat") == TWO_DIMENSIONAL and units == (CENTIMETRES,) * 2 and sized)


def _box(region: Dataset) -> np.ndarray:
    corners = ("MinX0", "MinY0", "MaxX1", "MaxY1")
    return np.reshape([region.get(f"RegionLocation{corner}") or 0 for corner in corners], (2, 2))


def _pixel(dataset: Dataset, path: Path) -> tuple[tuple[float, float], tuple[str, ...]]:
    """Width and height in millimetres, or with a width of 1 where the file does not give them."""
    height, width = map(float, dataset.get("PixelAspectRatio") or (1, 1))
    unknown = (1.0, height / width if height and width else 1.0)
    regions = list(filter(_is_calibrated_picture, dataset.get("SequenceOfUltrasoundRegions") or []))
    if not regions:
        spacing = [float(side) for side in dataset.get("PixelSpacing") or [] if float(side) > 0]
        return (spacing[1], spacing[0]) if len(spacing) == 2 else unknown, ()
    tissue = [each for each in regions if each.get("RegionDataType") == TISSUE] or regions
    main, *others = sorted(tissue, key=lambda each: -np.ptp(_box(each), axis=0).prod())
    for other in others:
        overlap = np.minimum(_box(main)[1], _box(other)[1]) - np.maximum(_box(main)[0], _box(other)[0])
        if overlap.min() <= 0 and np.ptp(_box(other), axis=0).prod() > np.ptp(_box(main), axis=0).prod() / 2:
            raise InputError(path, "it shows several pictures side by side", "export the apical view alone")
    if (_box(main)[1] > 1.02 * np.array([dataset.Columns, dataset.Rows])).any():
        return unknown, (STALE,)
    return (10 * abs(main.PhysicalDeltaX), 10 * abs(main.PhysicalDeltaY)), ()


def _times(dataset: Dataset, count: int) -> np.ndarray | None:
    """Each entry of FrameTimeVector is the time since the frame before."""
    steps = np.atleast_1d(np.array(dataset.get("FrameTimeVector") or [], float))
    if len(steps) == count and (steps[1:] > 0).all():
        return (np.cumsum(steps) - steps[0]) / 1000
    rate = float(dataset.get("CineRate") or 0)
    step = float(dataset.get("FrameTime") or 0) / 1000 or (1 / rate if rate else 0)
    return np.arange(count) * step if step > 0 else None
