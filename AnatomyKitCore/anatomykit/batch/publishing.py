"""The cohort's CSV file and review page, made anew from the cases' folders."""

import csv
import hashlib
import io
import itertools
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anatomykit.batch.applications import Application, application_named
from anatomykit.batch.case_folder import Stored
from anatomykit.batch.cases import Case
from anatomykit.batch.layout import CASES, PAGE, PRIVATE, TABLE, THUMBNAILS, locked, write_whole
from anatomykit.batch.ledger import Ledger
from anatomykit.errors import InputError
from anatomykit.results.folder import REPORT, file_hash

DONE, FAILED, WAITING = "done", "failed", "waiting"
DIGITS = 4
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
WRITTEN = Path(PRIVATE, "written.json")
OUTDATED = "The scan or its settings have changed since the review. To redo the case, delete its folder."


@dataclass(frozen=True)
class Row:
    """One case. Only one that is done has `measurements`. `version` is that of its labels."""

    case: str
    folder: str
    status: str
    reason: str = ""
    reviewed: bool = False
    edited: bool = False
    model_version: str = ""
    doubt: float | None = None
    measurements: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    gist: tuple[str, ...] = ()
    version: str = ""


def survey(ledger: Ledger) -> list[Row]:
    application = application_named(ledger.application)
    return [_row(application, ledger, case) for case in ledger.cases]


def in_review_order(rows: list[Row]) -> list[Row]:
    """The finished cases: the most doubtful first, and the reviewed ones last."""
    return sorted((row for row in rows if row.status == DONE), key=lambda row: (row.reviewed, -(row.doubt or 0)))


def publish(output: Path) -> list[Row]:
    from anatomykit.results.report import render

    with locked(output, "publishing"):
        ledger = Ledger.read(output)
        rows = survey(ledger)
        page = render(
            __package__,
            "review.html",
            application=ledger.application,
            rows=in_review_order(rows),
            failed=[row for row in rows if row.status == FAILED],
            waiting=sum(row.status == WAITING for row in rows),
            warnings=mixed_models(rows),
            paths={"cases": CASES, "thumbnails": THUMBNAILS, "report": REPORT, "table": TABLE},
        )
        _replace(output, PAGE, page.encode(errors="replace"))
        _replace(output, TABLE, _table(application_named(ledger.application), rows))
    return rows


def mixed_models(rows: list[Row]) -> list[str]:
    count = len({row.model_version for row in rows if row.status == DONE})
    return [f"The results come from {count} versions of the model: see the column model_version."] * (count > 1)


def as_csv(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([list(map(_cell, row)) for row in rows])
    return text.getvalue()


def _row(application: Application, ledger: Ledger, case: Case) -> Row:
    reason, stored = ledger.unfinished.get(case.folder), Stored.at(ledger.output / CASES / case.folder)
    if stored and stored.unmeasured and not reason:
        return Row(case.name, case.folder, WAITING, "Its labels were edited; run the batch again to measure them.")
    if not stored or stored.unmeasured or (reason is not None and not stored.reviewed):
        return Row(case.name, case.folder, FAILED if reason else WAITING, reason or "")
    record, summary, seen = stored.record, stored.summary, ledger.inputs.get(case.folder)
    outdated = bool(seen and not stored.is_of(case, seen.digest))
    return Row(
        case.name,
        case.folder,
        DONE,
        reviewed=stored.reviewed,
        edited=record.get("edited", False),
        model_version=record["model_version"],
        doubt=record["doubt"],
        measurements=application.columns(summary),
        warnings=(*[OUTDATED] * outdated, *summary["warnings"]),
        gist=tuple(application.gist(summary)),
        version=stored.version,
    )


def _table(application: Application, rows: list[Row]) -> bytes:
    """With a byte-order mark, without which Excel misreads all but ASCII."""
    first = ["case", "status", "reason", "reviewed", "edited", "model_version", "doubt"]
    titles = application.in_order(list(dict.fromkeys(title for row in rows for title in row.measurements)))
    lines = [
        [*(getattr(row, key) for key in first), *map(row.measurements.get, titles), " ".join(row.warnings), row.folder]
        for row in rows
    ]
    return as_csv([[*first, *titles, "warnings", "folder"], *lines]).encode("utf-8-sig", "replace")


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return round(value, DIGITS)
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def _replace(output: Path, name: str, data: bytes) -> None:
    """A file of that name that AnatomyKit did not write as it is, such as a table with notes added, is set aside."""
    path, digest, written = output / name, hashlib.sha256(data).hexdigest(), dict[str, list[str]]()
    with suppress(OSError, ValueError):
        written = json.loads((output / WRITTEN).read_bytes())
    try:
        if (now := path.exists() and file_hash(path)) == digest:
            return
        if now and now not in written.get(name, []):
            copies = (path.with_stem(f"{path.stem} (your copy {number})") for number in itertools.count(1))
            path.replace(next(copy for copy in copies if not copy.exists()))
        written[name] = [digest, *[each for each in written.get(name, []) if each == now]]
        write_whole(output / WRITTEN, json.dumps(written).encode(), output / PRIVATE)
        write_whole(path, data, output / PRIVATE)
    except PermissionError as error:
        remedy = "close it and run or save again, which is quick, as every case's result is kept"
        raise InputError(path, "it cannot be replaced, as when it is open in Excel", remedy) from error
