"""Finding labelled spines in a folder, laid out as VerSe, as TotalSegmentator, or as `X_image` with `X_labels`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anatomykit.errors import InputError, blaming
from anatomykit.image import Segmentation, Structure, read_image, read_segmentation
from anatomykit.image.files import PathLike, split_name
from anatomykit.spine.levels import LABELS, level_named

LABEL_ENDINGS = r"_(labels|seg-vert_msk|seg)$"
IMAGE_ENDINGS = r"(_image|_ct)?$"


@dataclass(frozen=True)
class Source:
    """`labels` is a label map, or a folder with one mask for each structure."""

    name: str
    labels: Path
    image: Path | None

    @property
    def patient(self) -> str:
        return patient_of(self.name)

    def read_labels(self) -> Segmentation:
        if self.labels.is_dir():
            return _from_masks(self.labels)
        names = {value: name for name, value in LABELS.items()}
        if (table := self.labels.with_name("labels.json")).is_file():
            with blaming(table, "this is no table of label values and names", 'write it as {"20": "L1"}'):
                names = {int(value): str(name) for value, name in json.loads(table.read_bytes()).items()}
        return read_segmentation(self.labels, names)


def patient_of(name: str) -> str:
    """VerSe names a patient's several scans `verseA_verseB`, and adds the kind of series."""
    match = re.match(r"(?:sub-)?((?:verse|gl)\d+)", name, re.IGNORECASE)
    return match[1].lower() if match else name


def find_sources(folder: PathLike) -> list[Source]:
    """At any depth. A label map without a scan is kept, to be rendered."""
    if not Path(folder).is_dir():
        raise InputError(folder, "there is no such folder", "check the path")
    files = [path for path in sorted(Path(folder).rglob("[!.]*")) if split_name(path)[1]]
    sources = list(_paired([path for path in files if path.parent.name != "segmentations"]))
    for masks in sorted({path.parent for path in files if path.parent.name == "segmentations"}):
        scans = [path for path in sorted(masks.parent.glob("ct.*")) if split_name(path)[1]]
        sources.append(Source(masks.parent.name, masks, scans[0] if scans else None))
    if not sources:
        remedy = "lay it out as VerSe or TotalSegmentator do, or name the files X_image and X_labels"
        raise InputError(folder, "it holds no label maps", remedy)
    return sources


def _paired(files: list[Path]) -> Iterator[Source]:
    stems = {path: split_name(path)[0] for path in files}
    labels = {path: re.sub(LABEL_ENDINGS, "", stem) for path, stem in stems.items() if re.search(LABEL_ENDINGS, stem)}
    scans = {path: re.sub(IMAGE_ENDINGS, "", stem, count=1) for path, stem in stems.items() if path not in labels}
    for path, name in labels.items():
        matches = [scan for scan, other in scans.items() if other == name]
        matches = [scan for scan in matches if scan.parent == path.parent] or matches
        if len(matches) > 1:
            raise InputError(path, f"both {matches[0]} and {matches[1]} could be its scan", "remove or rename one")
        yield Source(name, path, matches[0] if matches else None)


def _from_masks(folder: Path) -> Segmentation:
    """The vertebrae, sacrum and ribs. S1 is drawn after the sacrum that holds it."""
    names = {path: split_name(path)[0] for path in sorted(folder.glob("[!.]*")) if split_name(path)[1]}
    wanted = [path for path, name in names.items() if level_named(name) or name.startswith("rib_")]
    if not wanted:
        raise InputError(folder, "it holds no masks of vertebrae", "name them as in vertebrae_L1.nii.gz")
    grid = read_image(wanted[0]).grid
    labels, structures = np.zeros(grid.shape, np.uint8), []
    for value, path in enumerate(wanted, 1):
        if (mask := read_image(path).nearest_on(grid).array > 0).any():
            labels[mask] = value
            structures.append(Structure.numbered(value, names[path]))
    return Segmentation((labels,), grid, tuple(structures), str(folder))
