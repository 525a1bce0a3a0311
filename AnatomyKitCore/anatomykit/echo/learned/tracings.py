"""Traced frames to train on."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from anatomykit import progress
from anatomykit.echo.learned.network import ATRIUM, CAVITY, FOUR_CHAMBER, MYOCARDIUM, TWO_CHAMBER
from anatomykit.errors import InputError
from anatomykit.image.files import PathLike, read_image, read_segmentation, split_name

VIEW_IN_NAME = re.compile(r"(?<![a-z0-9])a?([24])ch?(?![a-z0-9])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Tracing:
    """One frame (rows, columns), apex up and septum on the left. Points and `pixel` are (x, y) in millimetres."""

    patient: str
    grey: np.ndarray
    labels: np.ndarray
    pixel: np.ndarray
    view: int | None
    hinges: np.ndarray


def traced_hinges(labels: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    """The ends of the cavity's edge that no myocardium lines or, without myocardium, the cavity's lower corners."""
    cavity = labels == CAVITY
    points = np.argwhere(cavity)[:, ::-1] * pixel
    centre = points.mean(0)
    bare = np.argwhere(cavity & ndimage.binary_dilation(~cavity & (labels != MYOCARDIUM)))[:, ::-1] * pixel
    bare = bare[bare[:, 1] > centre[1] + points[:, 1].std()]
    if (labels == MYOCARDIUM).any() and len(bare) > 1:
        return bare[[bare[:, 0].argmin(), bare[:, 0].argmax()]] + [0, pixel[1] / 2]
    down = np.linalg.eigh(np.cov(points.T))[1][:, 1]
    down *= np.sign(down[1])
    right = np.array([down[1], -down[0]])
    return points[[(points @ (down - 0.7 * right)).argmax(), (points @ (down + 0.7 * right)).argmax()]]


def read_tracings(folder: PathLike) -> list[Tracing]:
    """Every traced frame of `X_image.*` with `X_labels.*`. X starts with the patient and may name the view."""
    paths = (path for path in sorted(Path(folder).glob("[!.]*")) if split_name(path)[1])
    files = {re.sub("(?i)_(image|labels)$", lambda role: role[0].lower(), split_name(path)[0]): path for path in paths}
    names = [stem.removesuffix("_image") for stem in files if stem.endswith("_image")]
    tracings = []
    for name in progress.track(names, "Reading tracings"):
        if f"{name}_labels" not in files:
            raise InputError(
                files[f"{name}_image"], "it has no tracing", "add its _labels file, or move the image away"
            )
        tracings += _read_pair(name, files[f"{name}_image"], files[f"{name}_labels"])
    if not tracings:
        raise InputError(folder, "it holds no traced frame", "give a folder of X_image and X_labels files")
    return tracings


def _read_pair(name: str, image_path: Path, labels_path: Path) -> list[Tracing]:
    image = read_image(image_path)
    labels = read_segmentation(labels_path).flattened().nearest_on(image.grid).array
    if labels.max() > ATRIUM or not (labels == CAVITY).any():
        raise InputError(labels_path, "its labels are not those expected", "use 1 cavity, 2 myocardium and 3 atrium")
    pixel = image.grid.spacing[:0:-1]
    named = VIEW_IN_NAME.search(name)
    view = {"4": FOUR_CHAMBER, "2": TWO_CHAMBER}[named[1]] if named else None
    return [
        Tracing(name.split("_")[0], grey, traced.astype(np.uint8), pixel, view, traced_hinges(traced, pixel))
        for grey, traced in zip(image.array, labels)
        if (traced == CAVITY).sum() > 2
    ]
