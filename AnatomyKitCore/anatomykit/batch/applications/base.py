"""The interface between a batch and an application."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from anatomykit.batch.settings import Setting, flag
from anatomykit.errors import InputError, blaming
from anatomykit.image import Image, Segmentation
from anatomykit.learning.model_files import MANIFEST

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

Settings = Mapping[str, Any]
Summary = Mapping[str, Any]

DICOM = {"dicom": Setting(flag, False)}
WARNING_FACTOR = 0.7  # what each warning leaves of a result's confidence


class Application(ABC):
    """A scan is whatever `read` gives. A result has a `segmentation` and a `summary`."""

    name: ClassVar[str]
    model_kind: ClassVar[str]
    package: ClassVar[str | None] = None  # the one with its shipped model
    modality: ClassVar[str]  # CT stands for MR too
    suffixes: ClassVar[tuple[str, ...]] = ()  # besides those of images
    settings: ClassVar[Mapping[str, Setting]] = DICOM
    redraws: ClassVar[bool] = False  # whether `correct` makes the labels to save from the edited ones
    saving_confirms: ClassVar[bool] = False  # whether a review changes the numbers even if the labels stay

    def version(self, model: str | None) -> str:
        """The start of the hash of the model's manifest, which names every part by its own hash."""
        if not (model or self.package):
            raise InputError(self.name, "it has no model of its own", "give one from `atlas build` (--model)")
        folder = Path(model or Path(__file__).parents[2] / str(self.package) / "shipped_model")
        with blaming(folder, "this is not a model", "give the model's folder"):
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["kind"] != self.model_kind:
                raise InputError(folder, f"this model is for '{manifest['kind']}'", f"give one for '{self.model_kind}'")
        return "m" + hashlib.sha256(json.dumps(manifest).encode()).hexdigest()[:10]  # a letter keeps it from Excel

    @abstractmethod
    def load(self, model: str | None) -> Any: ...

    @abstractmethod
    def read(self, files: Sequence[str], settings: Settings) -> Any: ...

    @abstractmethod
    def image(self, scan: Any) -> Image:
        """The scan on the grid of its labels."""

    def shown(self, scan: Any) -> Image:
        """`image`, for a reviewer."""
        return self.image(scan)

    @abstractmethod
    def analyse(self, scan: Any, model: Any, settings: Settings, device: str | None) -> Any: ...

    @abstractmethod
    def correct(
        self, scan: Any, labels: Segmentation, before: Summary, settings: Settings, analyse: Callable[[], Any]
    ) -> Any:
        """The result of edited `labels`. `analyse` gives the model's own, for those that need it."""

    def report(self, scan: Any, result: Any) -> str:
        return result.report()

    def files(self, scan: Any, result: Any) -> tuple[str, Mapping[str, Image]]:
        """The report, and the images that are written beside the usual files."""
        return self.report(scan, result), {}

    @abstractmethod
    def thumbnail(self, scan: Any, result: Any) -> Picture: ...

    @abstractmethod
    def doubt(self, result: Any) -> float:
        """From 0 to 1: how much the result needs a look."""

    @abstractmethod
    def columns(self, summary: Summary) -> dict[str, Any]:
        """The case's measurements in the CSV file."""

    def in_order(self, titles: list[str]) -> list[str]:
        """Of all cases' `columns`, given in the order in which they first appear."""
        return titles

    @abstractmethod
    def gist(self, summary: Summary) -> list[str]:
        """A few lines for the reviewer."""


def doubt_of(confidence: float, warnings: Sequence[str]) -> float:
    return 1 - confidence * WARNING_FACTOR ** len(warnings)
