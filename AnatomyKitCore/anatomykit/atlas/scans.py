"""Labelled scans, and finding them in a folder."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from anatomykit.errors import InputError
from anatomykit.image import Image, ImageSource, Segmentation, SegmentationSource, as_image, as_segmentation
from anatomykit.image.dicom.finding import holds_dicom
from anatomykit.image.files import SEGMENTATION_SUFFIX, PathLike, split_name
from anatomykit.image.label_names import label_names

LAYOUTS = "use X_image.* with X_labels.*, imagesTr with labelsTr, X.* with X.seg.nrrd, or DICOM with SEG or RTSTRUCT"


@dataclass(frozen=True)
class LabelledScan:
    """An image with its labels, in memory or as files. `names` names the values of a plain label image.

    `alias` stands for its files in messages, where their paths tell who the patient is.
    """

    name: str
    image: ImageSource
    labels: SegmentationSource
    names: Mapping[int, str] = field(default_factory=dict)
    alias: str = ""

    def read(self) -> tuple[Image, Segmentation]:
        """The image turned upright, and the labels on its grid."""
        if not self.alias:
            return self._read()
        source = f"{self.name} ({self.alias})"
        try:
            image, labels = self._read()
        except InputError as error:
            raise InputError(source, *error.args[1:]) from None
        return replace(image, source=source), replace(labels, source=source)

    def _read(self) -> tuple[Image, Segmentation]:
        image = as_image(self.image).upright()
        labels = as_segmentation(self.labels, self.names, image)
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
    """Those that are paired by their names, and then DICOM series with the labels that refer to them."""
    if not folder.is_dir():
        raise InputError(folder, "there is no such folder", "check the path")
    named = _named_pairs(folder)
    taken = {path for _, *paths in named for path in paths}
    pairs = [(*pair, "") for pair in named]
    if any(holds_dicom(path) for path in _visible(folder) if path not in taken):
        from anatomykit.atlas.dicom_scans import find_pairs

        pairs += find_pairs(folder, taken)
    if not pairs:
        raise InputError(folder, "it holds no atlases", LAYOUTS)
    names = label_names(folder)
    return [
        LabelledScan(name or f"atlas {number}", image, labels, names, alias)
        for number, (name, image, labels, alias) in enumerate(pairs, 1)
    ]


def case_name(image: PathLike) -> str:
    """A series is named after its folder. The name is empty if it would tell who a series' patient is."""
    path = Path(image)
    if split_name(path)[1] and not path.is_dir():
        return _stem(path).removesuffix("_image").removesuffix("_0000")
    from anatomykit.image.dicom.series import choose_series

    series = choose_series(path) if path.exists() else None
    named = path.parent if series and len(series.files) > 1 and path.is_file() else path
    named = named.resolve() if named.name in ("", "..") else named
    name = _stem(named).removesuffix("_image").removesuffix("_0000")
    return name if not series or series.masked(name) == name else ""


def _named_pairs(folder: Path) -> list[tuple[str, Path, Path]]:
    inside = {path.name.lower(): path for path in folder.iterdir()}
    if "imagestr" in inside:
        images = _by_case(filter(_is_readable, _visible(inside["imagestr"])), "_0000")
        labels = _by_case(filter(_is_readable, _visible(inside["labelstr"]))) if "labelstr" in inside else {}
        if second := next((paths[0] for case, paths in images.items() if case.endswith("_0001")), None):
            raise InputError(second, "atlases have one channel", "keep only the _0000 files")
    else:
        drawn = [path for path in _visible(folder) if _is_labels(path)]
        labels = _by_case(drawn, "_labels", "_image", "_segmentation", "-segmentation", " segmentation")
        scans = (path for path in _visible(folder) if path not in drawn and _is_scan(path, labels))
        images = _by_case(scans, "_image")
    for case in sorted(images.keys() | labels.keys()):
        if case not in labels:
            raise InputError(images[case][0], "this atlas has no labels", LAYOUTS)
        if case not in images:
            raise InputError(labels[case][0], "these labels have no image", LAYOUTS)
        for paths in (images[case], labels[case]):
            if len(paths) > 1:
                raise InputError(paths[0], f"{paths[1].name} is for the same case", "keep one of the two")
    return [(case_name(paths[0])[: len(case)], paths[0], labels[case][0]) for case, paths in sorted(images.items())]


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _stem(path: Path) -> str:
    return path.stem if path.suffix.lower() == ".dcm" else split_name(path)[0]


def _is_readable(path: Path) -> bool:
    return bool(split_name(path)[1]) or holds_dicom(path)


def _is_labels(path: Path) -> bool:
    named = split_name(path)[1] == SEGMENTATION_SUFFIX or _stem(path).lower().endswith("_labels")
    return named and _is_readable(path)


def _is_scan(path: Path, cases: Container[str]) -> bool:
    """DICOM counts here only under a name that pairs it."""
    stem = _stem(path).lower()
    return bool(split_name(path)[1]) or ((stem.endswith("_image") or stem in cases) and holds_dicom(path))


def _by_case(paths: Iterable[Path], *endings: str) -> dict[str, list[Path]]:
    cases = defaultdict(list)
    for path in paths:
        stem = _stem(path).lower()
        cases[next((stem.removesuffix(ending) for ending in endings if stem.endswith(ending)), stem)].append(path)
    return dict(cases)
