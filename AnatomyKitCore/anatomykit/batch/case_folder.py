"""A case's result folder. Its `result.json` has the entry `batch`, which says what it was made from.

After a review, `files` keeps the hashes of what the model wrote, so that every command sees an edited result.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from anatomykit.batch.cases import Case
from anatomykit.batch.labels import renumbered
from anatomykit.batch.layout import write_whole
from anatomykit.errors import InputError
from anatomykit.image import Grid, Segmentation, Structure, read_segmentation
from anatomykit.image.matching import match_structures
from anatomykit.results.folder import LABELS, RESULT, SEGMENTATION, STAGING, file_hash

LABEL_FILES = (SEGMENTATION, LABELS)


@dataclass(frozen=True)
class Stored:
    """`hashes` are those of the result's files as they are now; a deleted one has none."""

    folder: Path
    summary: dict[str, Any]
    hashes: dict[str, str]

    @classmethod
    def at(cls, folder: Path) -> Stored | None:
        """None if there is no finished result. Whatever else lies there, no run overwrites."""
        try:
            summary = json.loads((folder / RESULT).read_bytes())
            names = [name for name in summary["files"] if Path(name).name == name and (folder / name).exists()]
            return (
                cls(folder, summary, {name: file_hash(folder / name) for name in names}) if summary["batch"] else None
            )
        except (OSError, ValueError, LookupError, TypeError):
            return None

    @classmethod
    def finished(cls, folder: Path) -> Stored:
        if not (stored := cls.at(folder)):
            raise InputError(folder, "this case has no finished result", "run the batch again")
        return stored

    @property
    def record(self) -> dict[str, Any]:
        return self.summary["batch"]

    @property
    def changed(self) -> set[str]:
        """The files that were edited since AnatomyKit last wrote or measured them."""
        known = self.record.get("reviewed_files") or self.summary["files"]
        return {name for name, digest in self.hashes.items() if digest != known.get(name)}

    @property
    def unmeasured(self) -> list[str]:
        return [name for name in LABEL_FILES if name in self.changed]

    @property
    def reviewed(self) -> bool:
        return "reviewed_files" in self.record

    @property
    def protected(self) -> bool:
        return self.reviewed or bool(self.changed)

    @property
    def complete(self) -> bool:
        return len(self.hashes) == len(self.summary["files"])

    @property
    def version(self) -> str:
        """Of its labels: it tells a reviewer's copy from a later one."""
        return " ".join(self.hashes.get(name, "") for name in LABEL_FILES)

    def is_of(self, case: Case, digest: str) -> bool:
        return bool(self.record["input_sha256"] == digest and self.record["settings"] == case.choices)

    def labels(self, grid: Grid) -> Segmentation:
        """As they are now, from whichever file was edited."""
        names = self.unmeasured or [SEGMENTATION]
        first, *others = (self.matched(read_segmentation(self.folder / name), grid) for name in names)
        if others and (first.flattened().array != others[0].flattened().array).any():
            raise InputError(self.folder, f"{' and '.join(names)} were edited differently", "delete the one to ignore")
        return first

    def matched(self, labels: Segmentation, grid: Grid) -> Segmentation:
        """On `grid`, and with the result's own label values, which an editor may have renumbered.

        Segments are known by name alone, as renaming one leaves its old terminology.
        """
        known = [Structure(label, name, tuple(color), code) for label, name, color, code in self.record["structures"]]
        placed = labels.on(grid)
        if labels.places and not placed.places:
            raise InputError(labels.source, "the edited labels do not lie on this scan", "give those of this case")
        by_name = replace(placed, structures=tuple(replace(each, terminology="") for each in placed.structures))
        return renumbered(placed, *match_structures(known, by_name))

    def revise(self, write: Callable[[Path], None] | None, keep: frozenset[str], edited: bool) -> None:
        """Mark it as reviewed, and take over what `write` puts into a folder, but for the files to `keep`."""
        summary, hashes = self.summary, dict(self.record.get("reviewed_files") or self.summary["files"])
        with tempfile.TemporaryDirectory(prefix=STAGING, dir=self.folder) as stage:
            if write:
                write(Path(stage))
                summary = json.loads(Path(stage, RESULT).read_bytes())
                for name in sorted(summary["files"].keys() - keep, key=lambda name: name != SEGMENTATION):
                    Path(stage, name).replace(self.folder / name)
                    hashes[name] = summary["files"][name]
            hashes |= {name: self.hashes[name] for name in keep.intersection(LABEL_FILES)}
            record = self.record | {"edited": edited or self.record.get("edited", False), "reviewed_files": hashes}
            text = json.dumps(summary | {"files": self.summary["files"], "batch": record}, indent=2, ensure_ascii=False)
            write_whole(self.folder / RESULT, f"{text}\n".encode(), Path(stage))


def unchanged_since(version: str | None, folder: Path) -> Stored:
    """So that a reviewer never overwrites another's work unseen."""
    stored = Stored.finished(folder)
    if version not in (None, stored.version):
        raise InputError(folder, "its labels were changed since they were opened", "open the case again")
    return stored
