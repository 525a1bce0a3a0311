"""Labels in DICOM: finding the file, and the series that it was drawn on."""

from collections.abc import Iterator
from pathlib import Path

import pydicom
from pydicom.dataset import Dataset

from anatomykit.errors import InputError
from anatomykit.image.dicom import rtstruct, seg
from anatomykit.image.dicom.headers import LABEL_MODALITIES, Header, headers_under, read_header
from anatomykit.image.dicom.series import shown
from anatomykit.image.image import Image
from anatomykit.image.limits import DAMAGED
from anatomykit.image.segmentation import Segmentation

REMEDY = "give a DICOM segmentation or RT structure set, a .seg.nrrd file or a label image"
REFERENCES = (
    "ReferencedSeriesSequence",
    "ReferencedInstanceSequence",
    "ReferencedFrameOfReferenceSequence",
    "RTReferencedStudySequence",
    "RTReferencedSeriesSequence",
    "ContourImageSequence",
)


def read(path: Path, scan: Image | None) -> Segmentation:
    """A SEG or RTSTRUCT file, or the only one under a folder. Contours are filled on the voxels of `scan`."""
    header = labels_at(path)
    dataset = pydicom.dcmread(header.path, force=True)
    spaces = _spaces(dataset)
    if scan and scan.dicom and scan.dicom.space and spaces and scan.dicom.space not in spaces:
        cause = "these labels are in another frame of reference than the scan"
        raise InputError(path, cause, "give the series that they were drawn on")
    grid = scan.grid if scan else None
    return seg.read(dataset, header, grid, path) if header.modality == "SEG" else rtstruct.read(dataset, grid, path)


def referenced_uids(header: Header) -> set[str]:
    """Of the series, images and frames of reference that a SEG or RTSTRUCT names."""
    dataset = pydicom.dcmread(header.path, defer_size=1024, force=True)
    keywords = ("SeriesInstanceUID", "ReferencedSOPInstanceUID")
    return _spaces(dataset) | {item.get(keyword) for item in _references(dataset) for keyword in keywords} - {None, ""}


def _references(dataset: Dataset) -> Iterator[Dataset]:
    for keyword in REFERENCES:
        for item in dataset.get(keyword) or []:
            yield item
            yield from _references(item)


def _spaces(dataset: Dataset) -> set[str]:
    items = [dataset, *(dataset.get("ReferencedFrameOfReferenceSequence") or [])]
    return {item.get("FrameOfReferenceUID") for item in items} - {None, ""}


def labels_at(path: Path) -> Header:
    headers = headers_under(path) if path.is_dir() else list(filter(None, [read_header(path)]))
    found = [header for header in headers if header.modality in LABEL_MODALITIES]
    if len(found) > 1:
        names = ", ".join(str(shown(header, path).relative_to(path)) for header in found[:8])
        raise InputError(path, f"it holds {len(found)} files of labels ({names})", "give the one to use")
    if found:
        return found[0]
    if broken := next((header for header in headers if header.damaged), None):
        raise InputError(shown(broken, path), *DAMAGED)
    raise InputError(path, "it holds no labels" if headers or path.is_dir() else "this is not a known format", REMEDY)
