"""Labelled scans, and finding them in a folder."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from anatomykit.errors import InputError, blaming
from anatomykit.image import Image, ImageSource, Segmentation, SegmentationSource, as_image, as_segmentation
from anatomykit.image.files import SEGMENTATION_SUFFIX, PathLike, split_name

LAYOUTS = "use X_image.* with X_labels.*, imagesTr with labelsTr, or X.* with X.seg.nrrd"


@dataclass(frozen=True)
class LabelledScan:
    """An image with its labels, in memory or as files. `names` names the values of a plain label image."""

    name: str
    image: ImageSource
    labels: SegmentationSource
    names: Mapping[int, str] = field(default_factory=dict)

    def read(self) -> tuple[Image, Segmentation]:
        """The image turned upright, and the labels on its grid."""
        image, labels = as_image(self.image).upright(), as_segmentation(self.labels, self.names)
        moved = labels.on(image.grid)
        if not moved.places:
            if labels.places:
                raise InputError(labels.source, "the labels lie outside their image", "give labels drawn on this scan")
            raise InputError(labels.source, "nothing is labelled", "label the scan or leave it out")
        return image, moved


ScanSource = PathLike | Sequence[LabelledScan]


def as_scans(source: ScanSource) -> list[LabelledScan]:
    scans = list(source) if isinstance(source, Sequence) and not isinstance(source, str) else find_scans(Path(source))
    names = [scan.name for scan in scans]
    if not names:
        raise InputError("the atlases", "there are none", "give at least one labelled scan")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(twice, "two atlases have this name", "rename one")
    return scans


def find_scans(folder: Path) -> list[LabelledScan]:
    if not folder.is_dir():
        raise InputError(folder, "there is no such folder", "check the path")
    inside = {path.name.lower(): path for path in folder.iterdir()}
    if "imagestr" in inside:
        images = _by_case(_image_files(inside["imagestr"]), "_0000")
        labels = _by_case(_image_files(inside["labelstr"])) if "labelstr" in inside else {}
        if second := next((paths[0] for case, paths in images.items() if case.endswith("_0001")), None):
            raise InputError(second, "atlases have one channel", "keep only the _0000 files")
    else:
        files = _image_files(folder)
        drawn = [path for path in files if _is_labels(path)]
        images = _by_case([path for path in files if path not in drawn], "_image")
        labels = _by_case(drawn, "_labels", "_image", "_segmentation", "-segmentation", " segmentation")
    if not images:
        raise InputError(folder, "it holds no atlases", LAYOUTS)
    for case in sorted(images.keys() | labels.keys()):
        if case not in labels:
            raise InputError(images[case][0], "this atlas has no labels", LAYOUTS)
        if case not in images:
            raise InputError(labels[case][0], "these labels have no image", LAYOUTS)
        for paths in (images[case], labels[case]):
            if len(paths) > 1:
                raise InputError(paths[0], f"{paths[1].name} is for the same case", "keep one of the two")
    names = label_names(folder)
    return [
        LabelledScan(split_name(paths[0])[0][: len(case)], paths[0], labels[case][0], names)
        for case, paths in sorted(images.items())
    ]


def case_name(image: PathLike) -> str:
    return split_name(image)[0].removesuffix("_image").removesuffix("_0000")


def label_names(folder: Path) -> dict[int, str]:
    """From `labels.json` or nnU-Net's `dataset.json`, which may map values to names or names to values."""
    files = {path.name.lower(): path for path in folder.iterdir()}
    if not (path := files.get("labels.json") or files.get("dataset.json")):
        return {}
    with blaming(path, "it does not give each label's name", 'write it as UTF-8 JSON like {"1": "liver"}'):
        table = json.loads(path.read_bytes())
        table = table["labels"] if isinstance(table.get("labels"), dict) else table
        if all(key.strip().isdigit() for key in table):
            return {int(key): str.strip(name) for key, name in table.items()}
        return {int(value): name.strip() for name, value in table.items() if not isinstance(value, list)}


def _image_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if split_name(path)[1] and not path.name.startswith("."))


def _is_labels(path: Path) -> bool:
    stem, suffix = split_name(path)
    return suffix == SEGMENTATION_SUFFIX or stem.lower().endswith("_labels")


def _by_case(paths: Iterable[Path], *endings: str) -> dict[str, list[Path]]:
    cases = defaultdict(list)
    for path in paths:
        stem = split_name(path)[0].lower()
        cases[next((stem.removesuffix(ending) for ending in endings if stem.endswith(ending)), stem)].append(path)
    return dict(cases)
