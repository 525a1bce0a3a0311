"""A segment's name, colour and codes, between DICOM and Slicer's terminology entries."""

from dataclasses import replace

from pydicom.dataset import Dataset

from anatomykit.image.segmentation import NO_CODE, Structure, terminology_entry

TISSUE = "SCT^85756007^Tissue"


def structure_of(segment: Dataset, label: int) -> Structure:
    from highdicom.color import CIELabColor

    category, kind = (_item(segment, f"SegmentedProperty{part}CodeSequence") for part in ("Category", "Type"))
    region = _item(segment, "AnatomicRegionSequence")
    modifiers = (
        _item(kind, "SegmentedPropertyTypeModifierCodeSequence"),
        _item(region, "AnatomicRegionModifierSequence"),
    )
    entry = terminology_entry(*map(_text, (category, kind, modifiers[0], region, modifiers[1])))
    structure = Structure.numbered(label, segment.get("SegmentLabel") or kind.get("CodeMeaning"))
    if lab := segment.get("RecommendedDisplayCIELabValue"):
        red, green, blue = (round(part / 255, 3) for part in CIELabColor.from_dicom_value(lab).to_rgb(clip=True))
        structure = replace(structure, color=(red, green, blue))
    return replace(structure, terminology="" if _text(kind) in (TISSUE, NO_CODE) and not region else entry)


def add_codes(segment: Dataset, structure: Structure) -> None:
    """A structure with no terminology is plain tissue, as in Slicer."""
    fields = structure.terminology.split("~")
    if len(fields) != 7 or not (_sequence(fields[1]) and _sequence(fields[2])):
        fields = ["", TISSUE, TISSUE, *[NO_CODE] * 4]
    _, category, kind, modifier, _, region, side = map(_sequence, fields)
    segment.SegmentedPropertyCategoryCodeSequence, segment.SegmentedPropertyTypeCodeSequence = category, kind
    if modifier:
        kind[0].SegmentedPropertyTypeModifierCodeSequence = modifier
    if region:
        segment.AnatomicRegionSequence = region
    if region and side:
        region[0].AnatomicRegionModifierSequence = side


def _item(dataset: Dataset, keyword: str) -> Dataset:
    return (dataset.get(keyword) or [Dataset()])[0]


def _text(code: Dataset) -> str:
    parts = (
        code.get("CodingSchemeDesignator"),
        code.get("CodeValue") or code.get("LongCodeValue"),
        code.get("CodeMeaning"),
    )
    return "^".join((part or "").replace("^", " ").replace("~", " ") for part in parts)


def _sequence(field: str) -> list[Dataset]:
    from highdicom.sr import CodedConcept

    parts = field.split("^")
    return [CodedConcept(parts[1], parts[0], parts[2][:64])] if len(parts) == 3 and all(parts) else []
