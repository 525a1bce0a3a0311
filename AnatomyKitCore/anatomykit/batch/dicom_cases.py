"""Which DICOM files of an export make a case."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pydicom

from anatomykit.batch.cases import Case
from anatomykit.batch.naming import name_of, names_patient
from anatomykit.image.dicom.headers import Header, headers_in
from anatomykit.image.dicom.series import group_series
from anatomykit.image.dicom.values import Values
from anatomykit.image.nm_dicom import OTHER_STUDIES, SECONDARY_CAPTURE

NOT_STATIC = re.compile("|".join(OTHER_STUDIES))


def dicom_cases(modality: str, files: list[Path], root: Path) -> tuple[list[Case], int]:
    """A case is a CT or MR series, a nuclear-medicine examination, or an ultrasound file. Also counts the others."""
    by_parent = itertools.groupby(sorted(files, key=os.path.dirname), os.path.dirname)
    headers = [header for folder, own in by_parent for header in _headers(Path(folder), list(own))]
    if modality == "CT":
        groups = list(_series(headers))
    else:
        wanted = [
            h for h in headers if h.modality == modality or h.damaged or (h.modality in ("", "OT") and h.shape[0])
        ]
        groups = list(_examinations(wanted)) if modality == "NM" else [([h.path], [h]) for h in wanted]
    in_folder = defaultdict[Path, int](int)
    for _, members in groups:
        in_folder[_folder(members)] += 1
    cases = []
    for paths, members in groups:
        folder = _folder(members)
        by_folder = in_folder[folder] == 1 and (folder != root or len(members) > 1)
        name = name_of(folder if by_folder else members[0].path, root)
        cases.append(Case("" if names_patient(name, members[0]) else name, tuple(map(str, paths))))
    return cases, len(files) - sum(len(members) for _, members in groups)


def _headers(folder: Path, files: list[Path]) -> list[Header]:
    found = {}
    with suppress(OSError):
        found = {header.path: header for header in headers_in(folder)}
    return [found.get(path) or Header(path, Values(), damaged=True) for path in files]


def _folder(members: list[Header]) -> Path:
    return Path(os.path.commonpath({header.path.parent for header in members}))


def _series(headers: list[Header]) -> Iterator[tuple[list[Path], list[Header]]]:
    """A folder of nothing but damaged files is a case too, so that it gets a row."""
    found = group_series(headers)
    yield from (([series.path], list(series.headers)) for series in found if series.is_volume)
    used = {path.parent for series in found for path in series.files}
    broken = {header.path.parent: header for header in headers if header.damaged and header.path.parent not in used}
    yield from (([header.path], [header]) for header in broken.values())


def _examinations(headers: list[Header]) -> Iterator[tuple[list[Path], list[Header]]]:
    """A study's static views belong together, unless each file is a whole scan, or they are copies."""
    studies = defaultdict(list)
    for header in headers:
        studies[header.values.text("PatientID"), _study(header) or header.path].append(header)
    for study in studies.values():
        views = list(filter(_is_static, study)) or study
        whole = sum(header.values.text("NumberOfFrames") not in ("", "1") for header in views)
        apart = whole > 1 or len({header.values.text("SOPInstanceUID") for header in views}) < len(views)
        for members in [[header] for header in views] if apart else [views]:
            yield [header.path for header in members], members


def _is_static(header: Header) -> bool:
    values = header.values
    return not (values.text("SOPClassUID").startswith(SECONDARY_CAPTURE) or NOT_STATIC.search(values.text("ImageType")))


def _study(header: Header) -> object:
    with suppress(Exception):  # its reader will say what is wrong
        dataset = pydicom.dcmread(header.path, force=True, stop_before_pixels=True, specific_tags=["StudyInstanceUID"])
        return dataset.get_item("StudyInstanceUID").value
    return None
