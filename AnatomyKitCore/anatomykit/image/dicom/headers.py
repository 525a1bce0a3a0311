"""What a DICOM file says of its place in a series."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pydicom
from pydicom import uid
from pydicom.charset import decode_bytes
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset

from anatomykit.image.dicom.finding import START_BYTES, folders_under, starts_like_dicom
from anatomykit.image.dicom.layout import Layout
from anatomykit.image.dicom.values import GROUPS, KEYWORD_BY_TAG, TAGS, Values

UNCOMPRESSED = (None, uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
SCAN_CLASSES = (uid.CTImageStorage, uid.MRImageStorage, uid.EnhancedCTImageStorage, uid.EnhancedMRImageStorage)
LAYOUTS = 16
NUMBER = re.compile(r"\d+")
LABEL_MODALITIES = ("SEG", "RTSTRUCT")


class Plane(NamedTuple):
    """One frame. `orientation` is along a row and then down a column; `spacing` is between rows and then columns."""

    frame: int
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    slope: float
    intercept: float
    thickness: float
    segment: int


@dataclass(frozen=True, eq=False)
class Header:
    """`planes` is empty unless every frame has a place in the patient. `offset` is that of uncompressed pixels."""

    path: Path
    values: Values = field(repr=False)
    encodings: tuple[str, ...] = ()
    planes: tuple[Plane, ...] = ()
    offset: int | None = None
    damaged: bool = False
    layout: Layout | None = field(default=None, repr=False)

    @property
    def modality(self) -> str:
        return self.values.text("Modality")

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.integer("Rows"), self.values.integer("Columns")

    @property
    def description(self) -> str:
        return self.masked(" ".join(self._decoded("SeriesDescription").split()))

    def masked(self, text: str) -> str:
        """With asterisks for the patient's names, ID and date of birth."""
        names = re.split(r"[\^=\s,]+", self._decoded("PatientName"))
        words = [*names, self._decoded("PatientID"), self._decoded("PatientBirthDate")]
        for word in sorted((word for word in words if len(word) > word.isascii()), key=len, reverse=True):
            whole = "(?<![a-z0-9]){}(?![a-z0-9])" if len(word) < 3 and word.isascii() else "{}"
            text = re.sub(whole.format(re.escape(word)), "***", text, flags=re.IGNORECASE)
        return text

    def _decoded(self, keyword: str) -> str:
        return decode_bytes(self.values.get(keyword) or b"", self.encodings or ["iso8859"], {94, 61}).strip(" \0")


def read_header(path: Path, others: Sequence[Header] = ()) -> Header | None:
    """None for a file that is not DICOM. `others` are parsed files that may have the same layout."""
    with path.open("rb") as stream:
        start = stream.read(max([START_BYTES, *(other.offset or 0 for other in others)]))
        if not starts_like_dicom(start):
            return None
        try:
            for other in others:
                found = other.layout and other.layout.values_in(start)
                if found and found.get("SeriesInstanceUID") == other.values.get("SeriesInstanceUID"):
                    plane = _plane(0, values := Values(found))
                    return Header(path, values, other.encodings, (plane,) if plane else (), other.offset)
            return _parsed(path, stream)
        except Exception:  # it may be of no concern: the series that are read beside it decide
            return Header(path, Values(), damaged=True)


def headers_in(folder: Path) -> tuple[Header, ...]:
    files = sorted((e.name, e.stat()) for e in os.scandir(folder) if e.is_file() and not e.name.startswith("."))
    return _headers_in(folder, tuple((name, stat.st_ino, stat.st_size, stat.st_mtime_ns) for name, stat in files))


def headers_under(root: Path) -> list[Header]:
    return [header for folder in folders_under(root) for header in headers_in(folder)]


@lru_cache(maxsize=1)
def _headers_in(folder: Path, files: tuple[tuple[str, int, int, int], ...]) -> tuple[Header, ...]:
    """Remembered, so that a folder of many series is not parsed again for each.

    A next to empty file that is named like the slices is what an interrupted copy leaves.
    """
    headers = []
    parsed: deque[Header] = deque(maxlen=LAYOUTS)
    for name, *_ in files:
        if header := read_header(folder / name, parsed):
            headers.append(header)
            parsed.extendleft([header] if header.layout else [])
    patterns = {NUMBER.sub("0", header.path.name) for header in headers}
    stumps = [name for name, _, size, _ in files if size < START_BYTES and NUMBER.sub("0", name) in patterns]
    return (*headers, *(Header(folder / name, Values(), damaged=True) for name in stumps))


def _parsed(path: Path, stream: BinaryIO) -> Header:
    stream.seek(0)
    dataset = pydicom.dcmread(stream, defer_size=1024, force=True, specific_tags=TAGS)
    if not dataset:  # pydicom drops everything if compressed pixels end early
        dataset = pydicom.dcmread(path, stop_before_pixels=True, force=True, specific_tags=TAGS)
    elements: dict[str, Any] = {
        KEYWORD_BY_TAG[int(tag)]: each for tag, each in dataset.items() if tag in KEYWORD_BY_TAG
    }
    values, meta = Values.of(dataset), dataset.file_meta
    frames = [values]
    if "PerFrameFunctionalGroupsSequence" in values:
        shared = _with_groups(values, (dataset.get("SharedFunctionalGroupsSequence") or [Dataset()])[0])
        frames = [_with_groups(shared, groups) for groups in dataset.PerFrameFunctionalGroupsSequence]
    planes = tuple(filter(None, (_plane(number, frame) for number, frame in enumerate(frames))))
    placed = len(planes) == int(values.text("NumberOfFrames") or 1)
    pixels, offset = dataset.get_item("PixelData", keep_deferred=True), None
    if isinstance(pixels, RawDataElement) and meta.get("TransferSyntaxUID") in UNCOMPRESSED and pixels.is_little_endian:
        offset = pixels.value_tell
    damaged = pixels is None and meta.get("MediaStorageSOPClassUID") in (*SCAN_CLASSES, None)
    for bulky in ("PixelData", "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence", ""):
        values.pop(bulky, None)
    stated = dataset.original_character_set
    encodings = (stated,) if isinstance(stated, str) else tuple(stated)
    damaged &= values.text("Modality") in ("CT", "MR", "")
    stream.seek(0)
    classic = offset and frames[0] is values and "NumberOfFrames" not in values
    layout = Layout.of(elements, stream.read(offset or 0)) if classic else None
    return Header(path, values, encodings, planes if placed else (), offset, damaged, layout)


def _with_groups(values: Values, groups: Dataset) -> Values:
    merged = Values(values)
    merged.order = values.order
    for group in GROUPS:
        for item in (groups.get(f"{group}Sequence") or [])[:1]:
            merged.update(Values.of(item))
    return merged


def _plane(number: int, values: Values) -> Plane | None:
    geometry = [
        values.numbers(keyword) for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    ]
    if list(map(len, geometry)) != [3, 6, 2]:
        return None
    slope, intercept = (*values.numbers("RescaleSlope"), 1.0)[0], (*values.numbers("RescaleIntercept"), 0.0)[0]
    sizes = (*values.numbers("SpacingBetweenSlices"), *values.numbers("SliceThickness"))
    thickness = abs(next(filter(None, sizes), 0.0))
    position, orientation, spacing = geometry
    segment = values.integer("ReferencedSegmentNumber")
    return Plane(number, position, orientation, spacing, slope or 1.0, intercept, thickness, segment)
