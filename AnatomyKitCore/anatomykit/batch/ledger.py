"""The cohort's list of cases. Whether a case is finished is never taken from here, but from its own folder."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from anatomykit.batch.cases import FILE_SETTINGS, Case, Fingerprint
from anatomykit.batch.layout import PRIVATE, write_whole
from anatomykit.errors import InputError, blaming

FORMAT_VERSION = 1
LEDGER = Path(PRIVATE, "cohort.json")


@dataclass
class Ledger:
    """`former` are the cases of earlier runs only. `inputs` and `unfinished` are by case folder.

    `unfinished` has the reason of each case that failed, and an empty one for each that is still to do.
    """

    output: Path
    application: str
    model: str | None = None
    cases: list[Case] = field(default_factory=list)
    former: list[Case] = field(default_factory=list)
    inputs: dict[str, Fingerprint] = field(default_factory=dict)
    unfinished: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, output: Path) -> Ledger:
        if not (output / LEDGER).exists():
            raise InputError(output, "it holds no cohort's results", "give the output folder of a batch run")
        with blaming(output / LEDGER, "the list of cases is damaged", "delete it, and run the batch again"):
            content = json.loads((output / LEDGER).read_bytes())
            if content["format_version"] != FORMAT_VERSION:
                raise InputError(output, "a later release wrote it", "update AnatomyKit")

            def located(path: str) -> str:
                return _located(path, content["output"], output)

            def case(fields: dict) -> Case:
                own = Case(**fields)
                files = {name: located(path) for name, path in own.settings.items() if name in FILE_SETTINGS}
                return replace(own, files=tuple(map(located, own.files)), settings=own.settings | files)

            return cls(
                output,
                content["application"],
                content["model"] and located(content["model"]),
                list(map(case, content["cases"])),
                list(map(case, content["former"])),
                {folder: Fingerprint(*values) for folder, values in content["inputs"].items()},
                content["unfinished"],
            )

    def write(self) -> None:
        content = {"format_version": FORMAT_VERSION, **vars(self), "output": str(self.output)}
        write_whole(self.output / LEDGER, json.dumps(content, default=vars).encode(), self.output / PRIVATE)

    def case(self, name: str) -> Case:
        if not (case := next((case for case in self.cases if case.name == name), None)):
            raise InputError(self.output, f"it has no case '{name}'", "give a name from its results.csv")
        return case


def _located(path: str, written_in: str, output: Path) -> str:
    """A study that has moved, or that another computer mounts elsewhere, has its scans as before beside its results."""
    if written_in == str(output) or Path(path).exists():
        return path
    steps, old = (Path(each.replace("\\", "/")) for each in (path, written_in))
    up, shared = next(((n, up) for n, up in enumerate((old, *old.parents)) if steps.is_relative_to(up)), (0, None))
    beside = shared and os.path.normpath(output.joinpath(*[".."] * up, steps.relative_to(shared)))
    return beside if beside and Path(beside).exists() else path
