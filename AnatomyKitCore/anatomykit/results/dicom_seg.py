"""A DICOM segmentation (PS3.3 A.51): the one output that carries the patient's identity.

highdicom makes the object around one empty slice, and the frames are added here: given all of them, it would want a
whole volume for each segment that overlaps another, and it takes no cine.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
import pydicom
from highdicom.sr import CodedConcept
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.valuerep import DSfloat

from anatomykit import __version__
from anatomykit.errors import InputError
from anatomykit.image import Segmentation, Structure
from anatomykit.image.dicom import terminology
from anatomykit.image.dicom.headers import Header, read_header
from anatomykit.image.dicom.seg import LABEL_VALUE
from anatomykit.image.image import DicomFrames

NAME = "AnatomyKit"
SERIES_NUMBER = 300
ALGORITHM = CodedConcept("123110", "DCM", "Artificial Intelligence")
PURPOSE = CodedConcept("121322", "DCM", "Source image for image processing operation")
DERIVATION = CodedConcept("113076", "DCM", "Segmentation")
IDENTITY = "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime".split()  # noqa: SIM905


def write_seg(segmentation: Segmentation, source: DicomFrames, path: Path) -> None:
    """Binary, with a frame for each structure in each slice that shows it."""
    headers = {name: _header(name) for name in dict.fromkeys(name for name, _ in source.frames)}
    slices = [(headers[name], frame) for name, frame in source.frames]
    segmentation = segmentation.on(source.grid)
    drawn = [each for each in segmentation.structures if each.label in segmentation.places]
    structures = drawn or [*segmentation.structures, Structure.numbered(1, "Nothing found")][:1]
    used = [
        (number, structure.label, k)
        for number, structure in enumerate(drawn, 1)
        for k in _slices_of(segmentation, structure.label)
    ] or [(1, structures[0].label, 0)]
    with pydicom.config.disable_value_validation():  # its warnings would quote the patient's details
        seg = _without_frames(slices[0][0], structures, source)
        references = [_reference(header) for header in headers.values()]
        seg.SourceImageSequence = seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = references
        seg.SegmentsOverlap = "UNDEFINED" if len(segmentation.layers) > 1 else "NO"
        ranks = {k: rank for rank, k in enumerate(sorted({k for *_, k in used}), 1)}
        dimensions = len(seg.DimensionIndexSequence)
        seg.PerFrameFunctionalGroupsSequence = [
            _frame_groups(*slices[k], [number, ranks[k]][:dimensions]) for number, _, k in used
        ]
        seg.NumberOfFrames = len(used)
        seg.PixelData = b"".join(_packed(segmentation.mask(label, (slice(k, k + 1),)) for _, label, k in used))
        seg.save_as(path, enforce_file_format=True)


def _header(name: str) -> Header:
    header = read_header(Path(name))
    if not header or not all(map(header.values.text, ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID"))):
        cause = "they lack the identifiers that a DICOM segmentation refers to"
        raise InputError("the DICOM files", cause, "export them again with their UIDs, or leave out --dicom")
    return header


def _slices_of(segmentation: Segmentation, label: int) -> list[int]:
    _, box = segmentation.places[label]
    return (box[0].start + np.flatnonzero(segmentation.mask(label, box).any((1, 2)))).tolist()


def _without_frames(first: Header, structures: list[Structure], source: DicomFrames) -> Dataset:
    original = pydicom.dcmread(first.path, stop_before_pixels=True, force=True)
    blank = _blank_slice(first, original, source)
    seg = highdicom.seg.Segmentation(
        source_images=[blank],
        pixel_array=np.ones((1, *first.shape), np.uint8),
        segmentation_type="BINARY",
        segment_descriptions=[_description(number, each) for number, each in enumerate(structures, 1)],
        series_instance_uid=highdicom.UID(),
        series_number=SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer=NAME,
        manufacturer_model_name=NAME,
        software_versions=__version__,
        device_serial_number="none",
        series_description=f"{NAME} segmentation, for research use",
    )
    seg.SpecificCharacterSet = "ISO_IR 192"
    original.SOPClassUID = blank.SOPClassUID  # highdicom knows no retired or private class
    seg.copy_patient_and_study_information(original)
    list(seg.iterall())  # decodes nested text, which is still in the original's character set
    seg.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None)
    seg.pop("DimensionOrganizationType", None)
    if not first.planes:
        seg.PatientOrientation = original.get("PatientOrientation")
    return seg


def _blank_slice(first: Header, original: Dataset, source: DicomFrames) -> Dataset:
    """With no patient: highdicom wants every optional attribute, and quotes a name that it finds unusual."""
    blank = _item(
        **dict.fromkeys(IDENTITY),
        SOPClassUID=uid.CTImageStorage if first.planes else uid.SecondaryCaptureImageStorage,
        SOPInstanceUID=original.SOPInstanceUID,
        SeriesInstanceUID=original.SeriesInstanceUID,
        StudyInstanceUID=original.get("StudyInstanceUID") or highdicom.UID(),
        Modality=original.get("Modality") or "OT",
        LossyImageCompression=original.get("LossyImageCompression") or "00",
        Rows=first.shape[0],
        Columns=first.shape[1],
    )
    if first.planes:
        plane = first.planes[0]
        blank.FrameOfReferenceUID = source.space or highdicom.UID()
        blank.ImagePositionPatient, blank.ImageOrientationPatient, blank.PixelSpacing = map(
            _decimals, (plane.position, plane.orientation, plane.spacing)
        )
        step = source.grid.voxel_mm3 / np.prod(plane.spacing)
        blank.SliceThickness = blank.SpacingBetweenSlices = DSfloat(round(step, 6), auto_format=True)
    return blank


def _description(number: int, structure: Structure) -> highdicom.seg.SegmentDescription:
    description = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=" ".join(structure.name.replace("\\", "/").split()).encode()[:64].decode(errors="ignore"),
        segmented_property_category=DERIVATION,
        segmented_property_type=DERIVATION,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(NAME, ALGORITHM, __version__),
        display_color=highdicom.color.CIELabColor.from_rgb(*(255 * part for part in structure.color)),
    )
    terminology.add_codes(description, structure)
    description.SegmentDescription = LABEL_VALUE.format(structure.label)
    return description


def _frame_groups(header: Header, frame: int, dimensions: list[int]) -> Dataset:
    image = _reference(header)
    image.PurposeOfReferenceCodeSequence, image.SpatialLocationsPreserved = [PURPOSE], "YES"
    if int(header.values.text("NumberOfFrames") or 1) > 1:
        image.ReferencedFrameNumber = frame + 1
    groups = _item(
        DerivationImageSequence=[_item(SourceImageSequence=[image], DerivationCodeSequence=[DERIVATION])],
        FrameContentSequence=[_item(DimensionIndexValues=dimensions)],
        SegmentIdentificationSequence=[_item(ReferencedSegmentNumber=dimensions[0])],
    )
    if header.planes:
        groups.PlanePositionSequence = [_item(ImagePositionPatient=_decimals(header.planes[frame].position))]
    return groups


def _reference(header: Header) -> Dataset:
    text = header.values.text
    return _item(ReferencedSOPClassUID=text("SOPClassUID"), ReferencedSOPInstanceUID=text("SOPInstanceUID"))


def _packed(masks: Iterable[np.ndarray]) -> Iterator[bytes]:
    """Frames follow each other bit by bit."""
    left = np.empty(0, bool)
    for mask in masks:
        bits = np.concatenate([left, mask.ravel()])
        whole, left = np.split(bits, [len(bits) // 8 * 8])
        yield np.packbits(whole, bitorder="little").tobytes()
    yield np.packbits(left, bitorder="little").tobytes()


def _decimals(values: Iterable[float]) -> list[DSfloat]:
    return [DSfloat(value, auto_format=True) for value in values]


def _item(**elements: Any) -> Dataset:
    item = Dataset()
    for keyword, value in elements.items():
        setattr(item, keyword, value)
    return item
