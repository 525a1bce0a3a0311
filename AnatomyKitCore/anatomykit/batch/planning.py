"""Which cases of a cohort are still to do."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from anatomykit import progress
from anatomykit.batch.case_folder import Stored
from anatomykit.batch.cases import Case, fingerprint
from anatomykit.batch.jobs import Job
from anatomykit.batch.layout import CASES
from anatomykit.batch.ledger import Ledger
from anatomykit.batch.naming import with_folders

CHECKING = "Checking earlier results"


def plan(ledger: Ledger, cases: Sequence[Case], model_version: str, redo: bool) -> tuple[list[Job], list[str]]:
    """Make `cases` those of the ledger. Gives the jobs, and warnings."""
    known = [*ledger.cases, *ledger.former]
    ledger.cases = with_folders(cases, known, lambda case, earlier: _is_same_scan(ledger, case, earlier))
    folders = {case.folder for case in ledger.cases}
    ledger.former = [case for case in known if case.folder not in folders and _stored(ledger, case)]
    ledger.unfinished, jobs, older = {}, [], 0
    for case in progress.track(ledger.cases, CHECKING, 0, 0):
        stored, current = _stored(ledger, case), False
        if stored and not case.problem:
            with suppress(OSError):  # its reader will say what is wrong
                ledger.inputs[case.folder] = seen = fingerprint(case, ledger.inputs.get(case.folder))
                current = stored.complete and stored.is_of(case, seen.digest)
        if case.problem:
            ledger.unfinished[case.folder] = case.problem
        elif stored and stored.protected:
            jobs += [Job(case, edited=True)] * bool(stored.unmeasured)
        elif not (stored and current) or (redo and stored.record["model_version"] != model_version):
            jobs.append(Job(case))
        else:
            older += stored.record["model_version"] != model_version
    ledger.unfinished |= {job.case.folder: "" for job in jobs}
    counts = {
        "Numbered, as the path names the patient (`anatomykit batch inputs` gives each one's file): {}.": sum(
            not case.name for case in cases
        ),
        "Finished with another version of the model, and kept (--redo does them again): {}.": older,
        "Finished earlier, but not in this cohort, so their folders stay and the table omits them: {}.": len(
            ledger.former
        ),
    }
    return jobs, [text.format(f"{count} case{'s' * (count > 1)}") for text, count in counts.items() if count]


def _stored(ledger: Ledger, case: Case) -> Stored | None:
    return Stored.at(ledger.output / CASES / case.folder)


def _is_same_scan(ledger: Ledger, case: Case, earlier: Case) -> bool:
    """Of two that have the same name: by content, or as its replacement in the same folder."""
    before, now = Path(earlier.files[0]), Path(case.files[0])
    if before == now or (case.name and before.parent == now.parent and not before.exists()):
        return True
    with suppress(OSError):
        if stored := _stored(ledger, earlier):
            return bool(stored.record["input_sha256"] == fingerprint(case).digest)
    return bool(case.name) and not before.exists()
