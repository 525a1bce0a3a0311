"""A folder of marked scans: `X_image.*` with `X_labels.*` or `X.seg.nrrd`."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anatomykit.errors import InputError
from anatomykit.image import read_segmentation, write_image, write_segmentation
from anatomykit.image.files import SEGMENTATION_SUFFIX, PathLike, split_name
from anatomykit.image.planar import read_projections
from anatomykit.kidney.marks import Marks
from anatomykit.kidney.pictures import without_text
from anatomykit.kidney.scan import Scan, read_scan
from anatomykit.results.folder import STAGING

NAME = re.compile(r"(?P<patient>.+?)(_(?P<view>posterior|anterior))?(_(?P<role>image|labels))?", re.IGNORECASE)
LAYOUT = "name each scan X_image and its marks X_labels, or save reviewed cases from Slicer"


@dataclass(frozen=True)
class Case:
    """`patient` keeps one child's scans in one fold. It never goes into a model."""

    patient: str
    scan: Scan
    marks: Marks


def read_cases(folder: PathLike, view: str | None = None) -> tuple[Iterator[Case], int]:
    """The cases one at a time, and their number. `X_posterior` and `X_anterior` are two views of patient X."""
    if not Path(folder).is_dir():
        raise InputError(folder, "there is no such folder", "check the path")
    files: dict[tuple[str, str | None], dict[str, Path]] = {}
    for path in sorted(Path(folder).glob("[!.]*")):
        stem, suffix = split_name(path)
        name = NAME.fullmatch(stem if suffix else path.stem)
        if name and (role := "labels" if suffix == SEGMENTATION_SUFFIX else (name["role"] or "").lower()):
            pair = files.setdefault((name["patient"], name["view"] and name["view"].lower()), {})
            if pair.setdefault(role, path) != path:
                raise InputError(path, f"{pair[role].name} is also this case's {role}", "keep one of them")
    if lone := next((path for pair in files.values() if len(pair) == 1 for path in pair.values()), None):
        raise InputError(lone, "its scan or its marks are missing", LAYOUT)
    if not files:
        raise InputError(folder, "it holds no marked scans", LAYOUT)
    return (_case(patient, pair, stated, view) for (patient, stated), pair in files.items()), len(files)


def save_case(scan: Scan, marks: Marks, folder: PathLike) -> Path:
    """Add a reviewed scan, under a name that follows from its pixels. Saving it again replaces its marks."""
    if not marks.kidneys:
        raise InputError(scan.source, "no kidney is outlined", "draw the kidneys before saving it for training")
    name = f"{hashlib.sha256(np.ascontiguousarray(scan.pixels).data).hexdigest()[:12]}_{scan.view}"
    names = f"{name}_image.nii.gz", f"{name}_labels{SEGMENTATION_SUFFIX}"
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=folder) as stage:
        write_image(scan.to_input(without_text(scan, marks.any_kidney)), Path(stage, names[0]))
        write_segmentation(marks.segmentation(scan), Path(stage, names[1]))
        for each in names:
            Path(stage, each).replace(Path(folder, each))
    return Path(folder, names[1])


def _case(patient: str, pair: dict[str, Path], named_view: str | None, view: str | None) -> Case:
    frames = read_projections(pair["image"])
    scan = read_scan(frames, named_view or (None if any(frame.view for frame in frames) else view))
    marks = Marks.read(read_segmentation(pair["labels"], scan=scan.frame.image), scan)
    if not marks.kidneys:
        raise InputError(pair["labels"], "no kidney is marked", "use 1 for left, 2 for right and 3 for defects")
    return Case(patient, scan, marks)
