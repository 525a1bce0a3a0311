"""A model on disk: a JSON manifest and immutable parts of plain arrays. Opening one never runs code."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anatomykit import __version__
from anatomykit.errors import InputError, blaming
from anatomykit.image.files import PathLike
from anatomykit.storage import holding_lock, replace_file

MANIFEST = "manifest.json"
LOCK = ".lock"
LOCK_WAIT_SECONDS = 120
PART_NAME = re.compile(r"part-[0-9a-f]{64}\.npz")
TEMPORARY = ".incomplete"

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class ModelFiles:
    """The models of one application, in one version of their format."""

    kind: str
    version: int

    def manifest(self, folder: PathLike) -> dict[str, Any]:
        path = Path(folder) / MANIFEST
        if not path.is_file():
            raise InputError(folder, f"this is not a model, as it has no {MANIFEST}", "give the model's folder")
        with self.checking(folder):
            manifest: dict[str, Any] = json.loads(path.read_bytes())
            if manifest["kind"] != self.kind:
                raise InputError(folder, f"this model is for '{manifest['kind']}'", f"give one for '{self.kind}'")
            if manifest["format_version"] != self.version:
                cause = f"its format version is {manifest['format_version']}, and this release reads {self.version}"
                raise InputError(folder, cause, "update AnatomyKit")
        return manifest

    def load(self, folder: PathLike) -> tuple[dict[str, Any], dict[str, dict[str, np.ndarray]]]:
        """The manifest and every part, verified and in memory, so a job is unaffected by later changes."""
        while True:
            manifest = self.manifest(folder)
            try:
                with self.checking(folder):
                    return manifest, {key: _read_part(Path(folder), name) for key, name in manifest["parts"].items()}
            except InputError:
                if self.manifest(folder) == manifest:  # otherwise a writer replaced the model meanwhile
                    raise

    def checking(self, folder: PathLike) -> Any:
        """A block in which any failure means that the model is damaged."""
        return blaming(folder, "the model is damaged", "restore it from a copy or build it again")

    def check_destination(self, folder: PathLike) -> None:
        """Refuse to build over an existing model, which may hold cases that exist nowhere else."""
        if Path(folder).is_file() or (Path(folder) / MANIFEST).exists():
            raise InputError(folder, "a model or file is already there", "choose another folder, or delete it first")

    def create(self, folder: PathLike, content: Mapping[str, Any], parts: Mapping[str, Arrays]) -> None:
        self.check_destination(folder)
        Path(folder).mkdir(parents=True, exist_ok=True)
        with _lock(folder):
            self.check_destination(folder)
            self.replace(folder, content, parts)

    @contextmanager
    def changing(self, folder: PathLike) -> Iterator[None]:
        """Hold the lock from loading a model to replacing it, so that no other writer's change is lost."""
        self.manifest(folder)
        with _lock(folder):
            yield

    def replace(self, folder: PathLike, content: Mapping[str, Any], parts: Mapping[str, Arrays]) -> None:
        """Write the parts, then swap the manifest in one step. Call it inside `changing`."""
        folder = Path(folder)
        try:
            names = {key: _write_part(folder, arrays) for key, arrays in parts.items()}
            head = {"kind": self.kind, "format_version": self.version, "anatomykit_version": __version__}
            text = json.dumps({**head, **content, "parts": names}, indent=1, ensure_ascii=False, allow_nan=False)
            replace_file(folder / MANIFEST, text.encode(), folder / TEMPORARY)
        finally:
            used = self.manifest(folder)["parts"].values() if (folder / MANIFEST).exists() else []
            for path in folder.iterdir():
                if path.name == TEMPORARY or (PART_NAME.fullmatch(path.name) and path.name not in used):
                    with suppress(PermissionError):  # being read on Windows; the next change removes it
                        path.unlink()


def _lock(folder: PathLike) -> AbstractContextManager[None]:
    busy = InputError(folder, "another program is changing this model", "try again when it is done")
    return holding_lock(Path(folder) / LOCK, LOCK_WAIT_SECONDS, busy)


def _part_name(data: bytes) -> str:
    return f"part-{hashlib.sha256(data).hexdigest()}.npz"


def _read_part(folder: Path, name: str) -> dict[str, np.ndarray]:
    if not PART_NAME.fullmatch(name):
        raise ValueError("the manifest names a file that is no part")
    data = (folder / name).read_bytes()
    if _part_name(data) != name:
        raise ValueError(f"{name[:13]}... has changed")
    return dict(np.load(io.BytesIO(data), allow_pickle=False))


def _write_part(folder: Path, arrays: Arrays) -> str:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:  # as np.savez, without the time stamps that would change the hash
        for key, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    data = buffer.getvalue()
    path = folder / _part_name(data)
    if not path.exists():
        replace_file(path, data, folder / TEMPORARY)
    return path.name
