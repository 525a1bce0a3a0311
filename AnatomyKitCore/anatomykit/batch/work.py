"""The three steps of one case: read, compute and write."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from anatomykit import __version__
from anatomykit.batch.applications import application_named
from anatomykit.batch.case_folder import Stored, unchanged_since
from anatomykit.batch.cases import Case, Fingerprint, fingerprint
from anatomykit.batch.jobs import Job, Outcome, Setup
from anatomykit.batch.layout import CASES, PRIVATE, locked, thumbnail_path
from anatomykit.errors import InputError
from anatomykit.image import Image, Segmentation
from anatomykit.results.folder import RESULT, check_destination, write_analysis


@dataclass(frozen=True)
class Step:
    """A case on its way. A correction has the `stored` result and its new `labels`, and leaves the files to `keep`."""

    case: Case
    fingerprint: Fingerprint
    scan: Any
    stored: Stored | None = None
    labels: Segmentation | None = None
    keep: frozenset[str] = frozenset()
    edited: bool = True
    result: Any = None


class Work:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.application, self.output = setup, application_named(setup.application), Path(setup.output)

    def prepare(self) -> None:
        """Find out at once what would fail every case."""
        if self.setup.version != __version__:
            cause = f"it has AnatomyKit {__version__}, and this run has {self.setup.version}"
            raise InputError("a worker", cause, "install the same release everywhere")
        if not (self.output / PRIVATE).is_dir():
            raise InputError(self.output, "a worker cannot see this folder", "use a file system that all workers share")
        if self.setup.device:
            from anatomykit.device import choose_device

            choose_device(self.setup.device)
        _ = self._loaded

    @cached_property
    def _loaded(self) -> tuple[Any, str]:
        """The model and its version, even if it is replaced meanwhile."""
        while True:
            version, model = self.application.version(self.setup.model), self.application.load(self.setup.model)
            if self.application.version(self.setup.model) == version:
                return model, version

    def read(self, job: Job) -> Step:
        case, folder = job.case, self.output / CASES / job.case.folder
        step = Step(case, fingerprint(case), self.application.read(case.files, case.settings))
        if not job.edited:
            check_destination(folder, self._dicom(step))
            _check_is_ours(folder)
            return step
        stored = Stored.finished(folder)
        if stored.record["input_sha256"] != step.fingerprint.digest:
            remedy = "delete the case's folder, and run the batch again"
            raise InputError(folder, "the scan has changed since these labels were made", remedy)
        labels = stored.labels(self.application.image(step.scan).grid)
        return replace(step, stored=stored, labels=labels, keep=frozenset(stored.changed))

    def compute(self, step: Step) -> Step:
        def analyse() -> Any:
            return self.application.analyse(step.scan, self._loaded[0], step.case.settings, self.setup.device)

        if step.stored and step.labels:
            result = self.application.correct(step.scan, step.labels, step.stored.summary, step.case.settings, analyse)
            return replace(step, labels=result.segmentation if self.application.redraws else step.labels, result=result)
        return replace(step, result=analyse())

    def write(self, step: Step) -> Outcome:
        case, folder = step.case, self.output / CASES / step.case.folder
        with locked(self.output, f"case-{case.folder}"):  # a killed run's worker may still be at it, or a reviewer
            if step.stored:
                unchanged_since(step.stored.version, folder).revise(
                    lambda stage: self._write(step, stage, {}), step.keep, step.edited
                )
            elif not ((now := Stored.at(folder)) and now.protected):
                _check_is_ours(folder)
                record = {
                    "model_version": self._loaded[1],
                    "input_sha256": step.fingerprint.digest,
                    "settings": case.choices,
                    "doubt": round(self.application.doubt(step.result), 3),
                    "structures": [astuple(structure) for structure in step.result.segmentation.structures],
                }
                self._write(step, folder, {"batch": record})
        return Outcome(case.folder, step.fingerprint)

    def _write(self, step: Step, folder: Path, record: dict[str, Any]) -> None:
        application, scan, result = self.application, step.scan, step.result
        labels, (report, extras) = step.labels or result.segmentation, application.files(scan, result)
        application.thumbnail(scan, result).save(thumbnail_path(self.output, step.case), quality=80)
        summary = {**result.summary, **record}
        write_analysis(folder, application.name, summary, labels, report, self._dicom(step), extras)

    def _dicom(self, step: Step) -> Image | None:
        return self.application.image(step.scan) if step.case.settings.get("dicom") else None


def _check_is_ours(folder: Path) -> None:
    """A result that a user had a command or a Slicer module write there is a correction too."""
    if (folder / RESULT).exists() and not Stored.at(folder):
        cause = "its folder holds a result that was not written by the batch"
        raise InputError(folder, cause, "move that away, run again, and copy its labels over the new ones")
