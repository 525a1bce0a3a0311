"""Ultrasound DICOM files for tests."""

import numpy as np
import pydicom
from pydicom import uid

FRAMES = np.random.default_rng(0).integers(0, 256, (3, 40, 48), np.uint8)


def region(box=(0, 0, 47, 39), deltas=(0.03, 0.03), spatial=1, units=3):
    item = pydicom.Dataset()
    item.RegionSpatialFormat, item.RegionDataType = spatial, 1
    item.RegionLocationMinX0, item.RegionLocationMinY0, item.RegionLocationMaxX1, item.RegionLocationMaxY1 = box
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = units
    item.PhysicalDeltaX, item.PhysicalDeltaY = deltas
    return item


def write_dicom(path, frames=FRAMES, photometric="MONOCHROME2", compress=None, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.UltrasoundMultiFrameImageStorage, "US"
    dataset.set_pixel_data(frames, photometric, 8)
    dataset.update(tags)
    if compress:
        dataset.compress(compress)
    dataset.save_as(path, enforce_file_format=True)
    return path
