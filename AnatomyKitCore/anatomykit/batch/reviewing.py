"""Going through a cohort's results: open a case, and accept or correct it. The table and the page follow."""

from dataclasses import dataclass, replace
from pathlib import Path

from anatomykit.batch.case_folder import unchanged_since
from anatomykit.batch.cases import Case
from anatomykit.batch.jobs import Job, Setup
from anatomykit.batch.layout import CASES, locked
from anatomykit.batch.ledger import Ledger
from anatomykit.batch.publishing import Row, in_review_order, publish, survey
from anatomykit.batch.settings import file
from anatomykit.batch.work import Work
from anatomykit.image import Image, Segmentation, SegmentationSource, as_segmentation
from anatomykit.image.combining import differences
from anatomykit.image.files import PathLike
from anatomykit.results.folder import SEGMENTATION


@dataclass(frozen=True)
class OpenCase:
    """Give `version` back to `save_review`, which then refuses if someone else has changed the labels meanwhile."""

    image: Image
    labels: Segmentation
    version: str


def review_list(output: PathLike) -> list[Row]:
    """The finished cases in the order of the review page."""
    return in_review_order(survey(Ledger.read(Path(file(output)))))


def open_case(output: PathLike, name: str) -> OpenCase:
    work, case = _find(output, name)
    step = work.read(Job(case, edited=True))
    assert step.stored and step.labels
    return OpenCase(work.application.shown(step.scan), step.labels, step.stored.version)


def save_review(
    output: PathLike, name: str, labels: SegmentationSource | None = None, version: str | None = None
) -> Row:
    """Mark a case as reviewed, with corrected `labels` if there are any. No run replaces it after that."""
    work, case = _find(output, name)
    folder = work.output / CASES / case.folder
    step = work.read(Job(case, edited=True))
    stored, before = unchanged_since(version, folder), step.labels
    assert before
    after = before if labels is None else stored.matched(as_segmentation(labels), before.grid)
    corrected = _differ(before, after)
    if corrected or stored.unmeasured or work.application.saving_confirms:
        keep = step.keep - {SEGMENTATION, *stored.unmeasured} if corrected else step.keep
        step = replace(step, labels=after, keep=keep, edited=corrected or bool(stored.unmeasured))
        work.write(work.compute(step))
    else:
        with locked(work.output, f"case-{case.folder}"):
            unchanged_since(stored.version, folder).revise(None, step.keep, edited=False)
    return next(row for row in publish(work.output) if row.folder == case.folder)


def _find(output: PathLike, name: str) -> tuple[Work, Case]:
    ledger = Ledger.read(Path(file(output)))
    return Work(Setup(ledger.application, ledger.model, str(ledger.output))), ledger.case(name)


def _differ(before: Segmentation, after: Segmentation) -> bool:
    return before.structures != after.structures or bool(differences(before, after).any())
