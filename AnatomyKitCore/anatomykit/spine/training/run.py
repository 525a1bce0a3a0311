"""`anatomykit spine train`: both networks and the shape model, scored on patients that they never saw."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from anatomykit import progress
from anatomykit.device import choose_device
from anatomykit.errors import InputError, blaming
from anatomykit.image.files import PathLike
from anatomykit.learning.loop import Checkpoint, Schedule
from anatomykit.spine import TRAINING_STEPS
from anatomykit.spine.analysis import identify
from anatomykit.spine.levels import NAMES, USUAL
from anatomykit.spine.model import FILES, SHIPPED, SpineModel, read_model
from anatomykit.spine.networks import Finder, Reader
from anatomykit.spine.scoring import Scores, score
from anatomykit.spine.shape import SpineShape, usual_runs
from anatomykit.spine.training.cases import Case, case_of
from anatomykit.spine.training.fitting import fit_finder, fit_reader
from anatomykit.spine.training.layouts import Source, find_sources, patient_of
from anatomykit.spine.training.pool import prepare

FINDER_SHARE = 0.5
LEARNING_RATE = 4e-3
HELD_OUT_EVERY = 10
SPINES_FOR_SHAPE = 30
CHECKPOINTS = ("finder.pt", "reader.pt")
LIMITS = "CT of adults. The score is from patients of the same sources as the training data."

Centres = dict[str, np.ndarray]


def train(
    folders: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    steps: int = TRAINING_STEPS,
    start: PathLike | None = SHIPPED,
    hold_out: Iterable[str] | None = None,
    centres: PathLike | None = None,
    credit: str = "",
    device: str | None = None,
) -> SpineModel:
    """Go on from the model in `start`, or from nothing if that is None. Repeating an interrupted call resumes it.

    `hold_out` names the patients to score on, by default every tenth with a scan. `centres` is a JSON file of more
    spines for the shape model, as {scan: {level: [x, y, z]}} in LPS millimetres.
    """
    FILES.check_destination(output)
    listed = [folders] if isinstance(folders, str | os.PathLike) else list(folders)
    sources = [source for folder in listed for source in find_sources(folder)]
    held_out = _held_out(sources, hold_out)
    spines = [spine for name, spine in _read_centres(centres).items() if patient_of(name) not in held_out]
    earlier = None if start is None else read_model(start)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        finder, reader = (earlier.finder, earlier.reader) if earlier else (Finder(), Reader())
    chosen = choose_device(device)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with progress.part(None, 0, 0.08):
            cases, labelled = prepare([each for each in sources if each.patient not in held_out], Path(scratch), steps)
        if not cases:
            cause = "no scan is left that has two whole vertebrae labelled"
            raise InputError(listed[0], cause, "give CTs with labels of VerSe's values, or name them in labels.json")
        shape = _shape([*spines, *labelled], earlier, listed[0])
        _fit(finder.to(chosen), reader.to(chosen), cases, steps, Path(output))
    card: dict[str, Any] = {
        "start": earlier.card if earlier else "nothing",  # whose terms hold for this one too
        "data": credit,
        "real_scans": sum(not case.rendered for case in cases),
        "rendered_scans": sum(case.rendered for case in cases),
        "steps": steps,
        "held_out_patients": len(held_out),
        "limits": LIMITS,
    }
    model = SpineModel(finder.cpu(), reader.cpu(), shape, card)
    scored = progress.track([each for each in sources if each.patient in held_out and each.image], "Scoring", 0.97)
    card["held_out"] = sum((_scored(model, source) for source in scored), Scores()).summary()
    model.save(output)
    for name in CHECKPOINTS:
        (Path(output) / name).unlink(missing_ok=True)
    return model


def _fit(finder: Finder, reader: Reader, cases: Sequence[Case], steps: int, folder: Path) -> None:
    digest = hashlib.sha256(b"".join(case.centres.tobytes() for case in cases)).hexdigest()
    first, second = (Checkpoint(folder / name, digest) for name in CHECKPOINTS)
    with progress.part("Training the finder", 0.08, 0.25):
        fit_finder(finder, cases, Schedule(max(round(FINDER_SHARE * steps), 1), LEARNING_RATE, seed=steps), first)
    with progress.part("Training the reader", 0.25, 0.97):
        fit_reader(reader, cases, Schedule(steps, LEARNING_RATE, seed=steps), second)


def _held_out(sources: Sequence[Source], names: Iterable[str] | None) -> set[str]:
    if names is None:
        patients = sorted({each.patient for each in sources if each.image})
        return set(patients[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY] or patients[2:][-1:])
    if unknown := [name for name in names if patient_of(name) not in {each.patient for each in sources}]:
        raise InputError(unknown[0], "no case has this name", f"hold out one such as {sources[0].name}")
    return set(map(patient_of, names))


def _read_centres(path: PathLike | None) -> dict[str, Centres]:
    if path is None:
        return {}
    with blaming(path, "this is no file of centres", 'write it as {"scan": {"L1": [x, y, z]}}'):
        return {
            scan: {name: np.asarray_chkfinite(spine[name], float).reshape(3) for name in sorted(spine, key=NAMES.index)}
            for scan, spine in json.loads(Path(path).read_bytes()).items()
        }


def _shape(spines: Sequence[Centres], earlier: SpineModel | None, source: PathLike) -> SpineShape:
    """A few spines, or ones that leave a part unseen, keep the earlier model's shape."""
    unseen = set(USUAL[:-1]) - {name for spine in spines for run in usual_runs(list(spine)) for name in run[:-1]}
    if earlier and (unseen or len(spines) < SPINES_FOR_SHAPE):
        return earlier.shape
    if unseen:
        cause = f"no case shows {min(unseen, key=USUAL.index)} with the level below it"
        raise InputError(source, cause, "add cases that do, or start from an earlier model")
    return SpineShape.train(spines)


def _scored(model: SpineModel, source: Source) -> Scores:
    segmentation, result = source.read_labels(), None
    if not (source.image and (case := case_of(segmentation.flattened().upright(), segmentation.structures))):
        return Scores()
    with suppress(InputError), progress.reporting(None):
        result = identify(source.image, model=model, device="cpu")
    return score(result, dict(zip(case.names, case.centres)), case.labels)
