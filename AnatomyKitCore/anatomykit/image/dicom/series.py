"""Sorting the files of an export into series, and choosing the one that is meant."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from anatomykit.errors import InputError
from anatomykit.image.dicom.finding import folders_under
from anatomykit.image.dicom.headers import Header, Plane, headers_in, headers_under, read_header
from anatomykit.image.dicom.lattice import same_sampling
from anatomykit.image.dicom.values import VARIANTS
from anatomykit.image.limits import DAMAGED

SCOUT = re.compile(r"locali[sz]er|scout|topogram|survey|surview|(3|three)[ -]?pl", re.IGNORECASE)
UIDS = ("SOPInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
FEWEST_SLICES = 4
MOST_SCOUT_SLICES = 30
MOST_CHOICES = 8
REMEDY = "give a CT or MR series"


@dataclass(frozen=True, eq=False)
class Series:
    """The files of one volume. A DICOM series with several echoes, phases or orientations gives several."""

    headers: tuple[Header, ...]

    @property
    def files(self) -> list[Path]:
        return [header.path for header in self.headers]

    @property
    def path(self) -> Path:
        """What to give `read_image`: its first file or, if it is spread over folders, the one above them."""
        folders = {path.parent for path in self.files}
        return self.files[0] if len(folders) == 1 else Path(os.path.commonpath(folders))

    @property
    def modality(self) -> str:
        return self.headers[0].modality

    @property
    def uid(self) -> str:
        return self.headers[0].values.text("SeriesInstanceUID")

    @cached_property
    def uids(self) -> dict[str, set[str]]:
        return {keyword: {header.values.text(keyword) for header in self.headers} for keyword in UIDS}

    @cached_property
    def planes(self) -> list[tuple[Header, Plane]]:
        return [(header, plane) for header in self.headers for plane in header.planes]

    @property
    def is_volume(self) -> bool:
        """Not a scout, nor a few key images."""
        first, count = self.headers[0], len(self.planes)
        named = SCOUT.search(first.values.text("SeriesDescription")) and count <= MOST_SCOUT_SLICES
        return count >= FEWEST_SLICES and not named and "LOCALIZER" not in first.values.text("ImageType")

    def masked(self, text: str) -> str:
        """With asterisks for the patient's names, ID and date of birth: for a path that goes into a result."""
        return self.headers[0].masked(text)

    def __str__(self) -> str:
        first, count = self.headers[0], len(self.planes)
        words = [
            self.modality,
            "series",
            first.values.text("SeriesNumber"),
            first.description and f"'{first.description}'",
        ]
        return f"{' '.join(filter(None, words))} of {count} slice{'s' * (count != 1)}"


def list_series(folder: str | os.PathLike[str]) -> list[Series]:
    """The CT and MR volumes in a folder and all below it, in the order of their paths. Scouts are left out.

    A series with missing or damaged slices is listed, and refused when it is read.
    """
    found: list[Series] = []
    for each in folders_under(Path(folder)):
        headers = headers_in(each)
        broken = [Series((header,)) for header in headers if header.damaged]
        found += _in_one_folder(headers) or broken[:1]
    return [series for series in _joined(found) if series.is_volume or series.headers[0].damaged]


def group_series(headers: Iterable[Header]) -> list[Series]:
    by_folder = _grouped(headers, lambda header: header.path.parent)
    return _joined([series for group in by_folder for series in _in_one_folder(group)])


def choose_series(path: Path) -> Series:
    """The series of a file, or the only volume under a folder."""
    if path.is_dir():
        headers = headers_under(path)
        found = group_series(headers)
        found = [series for series in found if series.is_volume] or found
        if len(found) > 1:
            raise InputError(
                path, f"it holds {len(found)} series: {_choices(found, path)}", "give a file of the one to use"
            )
    elif own := read_header(path):
        headers = [own]
        if _is_scan(own):
            headers += [header for header in headers_in(path.parent) if not header.path.samefile(path)]
        found = [series for series in group_series(headers) if own in series.headers]
    else:
        raise InputError(path, "this is not a known image format", "use DICOM, NIfTI, NRRD or MetaImage")
    for header in headers:
        if header.damaged and (not found or header.values.text("SeriesInstanceUID") in ("", found[0].uid)):
            raise InputError(shown(header, path, *found[:1]), *DAMAGED)
    if not found:
        raise InputError(path, _why_no_scan(headers), REMEDY)
    return found[0]


def shown(header: Header, given: Path, series: Series | None = None) -> Path:
    """A file's path for a message: what the user gave, and below that nothing that names the patient."""
    base = given if given.is_dir() else given.parent
    below = os.path.relpath(header.path, base)
    return given if header.path == given else base / (series or header).masked(below)


def _is_scan(header: Header) -> bool:
    grey = header.values.integer("SamplesPerPixel") <= 1 and "MOSAIC" not in header.values.text("ImageType")
    return header.modality in ("CT", "MR") and bool(header.planes) and grey and not header.damaged


def _in_one_folder(headers: Iterable[Header]) -> list[Series]:
    stacks: dict[Hashable, list[list[Header]]] = defaultdict(list)
    seen = set()
    for header in filter(_is_scan, headers):
        uid = header.values.text("SeriesInstanceUID")
        identity = uid, header.values.text("SOPInstanceUID") or header.path, header.planes[0].position, _variant(header)
        if identity not in seen:  # exports that were copied twice
            seen.add(identity)
            alike = stacks[uid, header.shape, "LOCALIZER" in header.values.text("ImageType")]
            if stack := next((each for each in alike if same_sampling(each[0].planes[0], header.planes[0])), None):
                stack.append(header)
            else:
                alike.append([header])
    return [Series(tuple(part)) for alike in stacks.values() for stack in alike for part in _volumes(stack, VARIANTS)]


def _variant(header: Header) -> tuple[bytes | None, ...]:
    return tuple(map(header.values.get, VARIANTS))


def _volumes(headers: list[Header], variants: Sequence[str]) -> list[list[Header]]:
    """Split by the first attributes that leave one slice at each position."""
    if not _repeats(headers):
        return [headers]
    if not variants:
        return [[header] for header in headers] if len(headers[0].planes) > 1 else [headers]
    parts = _grouped(headers, lambda header: header.values.get(variants[0]))
    if min(sum(len(header.planes) for header in part) for part in parts) < 2:
        parts = [headers]  # it differs from slice to slice
    return [volume for part in parts for volume in _volumes(part, variants[1:])]


def _repeats(headers: Iterable[Header]) -> bool:
    positions = [tuple(round(mm, 2) for mm in plane.position) for header in headers for plane in header.planes]
    return len(set(positions)) < len(positions)


def _joined(found: Iterable[Series]) -> list[Series]:
    """Discs spread a long series over several folders."""

    def stack_of(series: Series) -> Hashable:
        first = series.headers[0]
        return series.uid or series.path, first.shape, first.planes and first.planes[0].orientation

    joined: list[Series] = []
    for parts in _grouped(found, stack_of):
        headers = tuple(header for series in parts for header in series.headers)
        spread = len({series.files[0].parent for series in parts}) == len(parts) > 1
        patients = {(header.values.get("PatientID"), header.values.get("FrameOfReferenceUID")) for header in headers}
        joined += [Series(headers)] if spread and len(patients) == 1 and not _repeats(headers) else parts
    return sorted(joined, key=lambda series: series.files[0])


def _grouped(items: Iterable, key: Callable) -> list[list]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _choices(found: Sequence[Series], folder: Path) -> str:
    listed = [
        f"{series} ({series.masked(str(series.files[0].relative_to(folder)))})" for series in found[:MOST_CHOICES]
    ]
    return ", ".join(listed + ["and others"] * (len(found) > MOST_CHOICES))


def _why_no_scan(headers: Sequence[Header]) -> str:
    if any("MOSAIC" in header.values.text("ImageType") for header in headers):
        return "its slices are tiled into mosaics, as in functional and diffusion MRI"
    kinds = sorted({header.modality for header in headers if re.fullmatch("[A-Z]{2,8}", header.modality)})
    if {"CT", "MR"} & set(kinds):
        return "it has only pictures with no place in the patient, such as screenshots"
    return f"it is DICOM of another kind ({', '.join(kinds) or 'not stated'})" if headers else "it holds no DICOM file"
