"""The elements that place a file in its series.

They are taken from pydicom unconverted: that is several times quicker, and it warns of none, so it prints no name.
"""

from __future__ import annotations

from typing import Any

from pydicom.datadict import keyword_dict
from pydicom.dataset import Dataset
from pydicom.tag import Tag

# What tells apart the volumes of a series that has several slices at each position.
VARIANTS = (
    "ImageType",
    "EchoTime",
    "DiffusionBValue",
    "TemporalPositionIdentifier",
    "AcquisitionNumber",
    "TriggerTime",
)
GROUPS = ("PlanePosition", "PlaneOrientation", "PixelMeasures", "PixelValueTransformation", "SegmentIdentification")
KEYWORDS = (
    *VARIANTS,
    *("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "Modality"),
    *("SeriesNumber", "SeriesDescription", "PatientName", "PatientID", "PatientBirthDate"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "SpacingBetweenSlices"),
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "BitsAllocated", "BitsStored", "PixelRepresentation"),
    *("RescaleSlope", "RescaleIntercept", "ReferencedSegmentNumber", "PixelData"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
)
KEYWORD_BY_TAG = {keyword_dict[keyword]: keyword for keyword in KEYWORDS}
TAGS = [Tag(tag) for tag in KEYWORD_BY_TAG]


class Values(dict[str, Any]):
    """Elements by keyword, as stored."""

    order: Any = "little"

    @classmethod
    def of(cls, dataset: Dataset) -> Values:
        values = cls(
            (KEYWORD_BY_TAG.get(int(tag), ""), element.value)
            for tag, element in dataset.items()
            if element.value != b""
        )
        values.order = "big" if dataset.original_encoding[1] is False else "little"
        return values

    def text(self, keyword: str) -> str:
        value = self.get(keyword)
        return value.decode("latin-1").strip(" \0") if isinstance(value, bytes) else str(value or "")

    def numbers(self, keyword: str) -> tuple[float, ...]:
        text = self.text(keyword).replace(",", ".")  # software that follows its locale
        return tuple(map(float, text.split("\\"))) if text.strip("\\ ") else ()

    def integer(self, keyword: str) -> int:
        value = self.get(keyword) or 0
        return int.from_bytes(value, self.order) if isinstance(value, bytes) else value
