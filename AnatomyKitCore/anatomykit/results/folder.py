"""A result folder: written all at once, and never over anything that a user made or edited."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from anatomykit import __version__
from anatomykit.errors import InputError, blaming
from anatomykit.image import Image, Segmentation, write_image, write_segmentation
from anatomykit.image.files import PathLike

FORMAT_VERSION = 1
RESULT = "result.json"
REPORT = "report.html"
LABELS = "labels.nii.gz"
SEGMENTATION = "segmentation.seg.nrrd"
DICOM_SEGMENTATION = "segmentation.dcm"
JOURNAL = ".anatomykit-unfinished.json"  # while files are being moved in: the hashes that may be overwritten
STAGING = ".anatomykit-staging-"
ELSEWHERE = "choose another output folder, or move that file away"


def check_destination(folder: PathLike, dicom: Image | None = None) -> None:
    """Refuse, before any work is done, a folder whose result has been edited, or a `dicom` image that is not DICOM."""
    if dicom is not None and not dicom.dicom:
        cause = "it was not read from DICOM, so a DICOM segmentation has nothing to refer to"
        raise InputError(dicom.source, cause, "give the DICOM files, or leave out --dicom")
    folder = Path(folder)
    if not next(path for path in (folder, *folder.absolute().parents) if path.exists()).is_dir():
        raise InputError(folder, "a file is in the way", "give a folder for the output")
    for name, hashes in _our_files(folder).items():
        if (folder / name).exists() and file_hash(folder / name) not in hashes:
            raise InputError(folder / name, "it was edited after AnatomyKit wrote it", ELSEWHERE)


@contextmanager
def staged(folder: PathLike, application: str, summary: Mapping[str, Any]) -> Iterator[Path]:
    """Yield a place to write files; then move them into `folder`, and `summary` last as `result.json`."""
    folder = Path(folder)
    check_destination(folder)
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{STAGING}*"):  # by a run that was killed
        shutil.rmtree(left, ignore_errors=True)
    try:
        with tempfile.TemporaryDirectory(prefix=STAGING, dir=folder) as name:
            stage = Path(name)
            yield stage
            hashes = {path.name: file_hash(path) for path in sorted(stage.iterdir())}
            head = {"application": application, "format_version": FORMAT_VERSION, "anatomykit_version": __version__}
            text = json.dumps({**head, **summary, "files": hashes}, indent=2, ensure_ascii=False, allow_nan=False)
            (stage / RESULT).write_text(text + "\n", encoding="utf-8")
            _move_in(stage, folder, hashes)
    finally:
        if not existed and not any(folder.iterdir()):
            shutil.rmtree(folder)


def write_analysis(
    folder: PathLike,
    application: str,
    summary: Mapping[str, Any],
    segmentation: Segmentation,
    report: str,
    dicom: Image | None = None,
    extras: Mapping[str, Image | Segmentation] | None = None,
) -> None:
    """The four files of an analysis, any `extras` by file name, and a DICOM segmentation if `dicom` is given."""
    check_destination(folder, dicom)
    with staged(folder, application, summary) as stage:
        for name, content in {LABELS: segmentation, SEGMENTATION: segmentation, **(extras or {})}.items():
            if isinstance(content, Image):
                write_image(content, stage / name)
            else:
                write_segmentation(content, stage / name)
        (stage / REPORT).write_text(report, encoding="utf-8")
        if dicom and dicom.dicom:
            from anatomykit.results.dicom_seg import write_seg

            write_seg(segmentation, dicom.dicom, stage / DICOM_SEGMENTATION)


def _move_in(stage: Path, folder: Path, hashes: dict[str, str]) -> None:
    ours = _our_files(folder)
    for name, digest in hashes.items():
        ours.setdefault(name, []).append(digest)
    for name, allowed in ours.items():
        if (folder / name).exists() and file_hash(folder / name) not in allowed:
            raise InputError(folder / name, "writing the result would replace this file of yours", ELSEWHERE)
    (stage / JOURNAL).write_text(json.dumps(ours), encoding="utf-8")
    (stage / JOURNAL).replace(folder / JOURNAL)
    (earlier := stage / ".earlier").mkdir()
    moves = [(folder / name, earlier / name) for name in (RESULT, *ours) if (folder / name).exists()]
    moves += [(stage / name, folder / name) for name in (*hashes, RESULT)]
    _move_all_or_none(moves)
    (folder / JOURNAL).unlink()


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    """Windows does not move a file that another program has open."""
    done = []
    try:
        for source, target in moves:
            done.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(done):
            if not source.exists():
                target.replace(source)
        raise


def _our_files(folder: Path) -> dict[str, list[str]]:
    ours: dict[str, list[str]] = {}
    with blaming(folder / RESULT, "it is not a result as AnatomyKit wrote it", ELSEWHERE):
        if (folder / JOURNAL).exists():
            ours = json.loads((folder / JOURNAL).read_bytes())
        if (folder / RESULT).exists():
            for name, digest in json.loads((folder / RESULT).read_bytes())["files"].items():
                ours.setdefault(name, []).append(digest)
    return {name: hashes for name, hashes in ours.items() if Path(name).name == name}


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
