"""Atlases as a hospital exports them: series anywhere under a folder, with the SEG or RTSTRUCT that refers to each."""

import os
from pathlib import Path
from typing import NamedTuple

from anatomykit.errors import InputError
from anatomykit.image.dicom.headers import LABEL_MODALITIES, Header, headers_under
from anatomykit.image.dicom.labels import referenced_uids
from anatomykit.image.dicom.series import UIDS, Series, group_series, shown
from anatomykit.image.limits import DAMAGED, reading


class Pair(NamedTuple):
    """`name` is that of the case's folder, or empty where that is no name of its own or tells who the patient is.

    Where the paths do, `alias` stands for them.
    """

    name: str
    image: Path
    labels: Path
    alias: str


def find_pairs(folder: Path, taken: set[Path]) -> list[Pair]:
    """Among all but the `taken` files and folders."""
    headers = [header for header in headers_under(folder) if not {header.path, *header.path.parents} & taken]
    if broken := next((header for header in headers if header.damaged and not header.modality), None):
        raise InputError(shown(broken, folder), *DAMAGED)
    found = [series for series in group_series(headers) if series.is_volume]
    pairs: dict[Series, Header] = {}
    for labels in (header for header in headers if header.modality in LABEL_MODALITIES):
        series = _drawn_on(labels, found, folder)
        if (other := pairs.setdefault(series, labels)) is not labels:
            cause = f"{shown(other, folder).relative_to(folder)} labels the same series"
            raise InputError(shown(labels, folder), cause, "keep one of the two")
    labelled = {_patient(series) for series in pairs}
    if alone := next((series for series in found if _patient(series) not in labelled), None):
        remedy = "add its DICOM segmentation or RT structure set, or move it away"
        raise InputError(shown(alone.headers[0], folder), "no series of this patient has labels", remedy)
    names = [_name(series, folder) for series in pairs]
    return [
        Pair(name if names.count(name) == 1 else "", series.path, labels.path, _alias(series, labels, folder))
        for name, (series, labels) in zip(names, pairs.items())
    ]


def _patient(series: Series) -> object:
    return series.headers[0].values.get("PatientID") or series.headers[0].values.get("FrameOfReferenceUID")


def _drawn_on(labels: Header, found: list[Series], folder: Path) -> Series:
    """By its images, else by its series, else by its frame of reference; of equals, the nearest in the folders."""
    with reading(shown(labels, folder)):
        uids = referenced_uids(labels)
    for keyword in UIDS:
        if named := [each for each in found if each.uids[keyword] & uids]:
            break
    else:
        raise InputError(shown(labels, folder), "the series of these labels is not in the folder", "add it")
    shared = [len(os.path.commonpath([series.path, labels.path])) for series in named]
    if shared.count(max(shared)) > 1:
        cause = f"these labels fit several series: {', '.join(map(str, named))}"
        raise InputError(shown(labels, folder), cause, "keep only the one that they were drawn on")
    return named[shared.index(max(shared))]


def _name(series: Series, folder: Path) -> str:
    name = next(iter(series.files[0].parent.relative_to(folder).parts), "")
    return name if series.masked(name) == name else ""


def _alias(series: Series, labels: Header, folder: Path) -> str:
    first = series.headers[0]
    return "" if all(shown(each, folder) == each.path for each in (first, labels)) else str(shown(first, folder).parent)
