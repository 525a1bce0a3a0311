"""Static nuclear-medicine DICOM (PS3.3 C.8.4): one frame for each detector, with its view."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pydicom
from pydicom.dataset import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut

from anatomykit.errors import InputError
from anatomykit.image.dicom.finding import is_dicom
from anatomykit.image.grid import Grid
from anatomykit.image.image import DicomFrames, Image
from anatomykit.image.limits import check_size
from anatomykit.image.picture import grey
from anatomykit.image.planar import Projection, flat_grid

REMEDY = "give the static posterior view of a DMSA scan, and the anterior one if there is one"
SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
TECHNETIUM_KEV = 140.5
MAX_FRAMES = 16
ALIGNED = np.cos(np.radians(15))
OTHER_STUDIES = {
    "TOMO": "SPECT",
    "DYNAMIC": "a dynamic study",
    "GATED": "a gated study",
    "WHOLE BODY": "a whole-body sweep, such as a bone scan",
    "TRANSMISSION": "a transmission scan",
}
OTHER_TRACERS = {
    r"\b(H?MDP|HDP|DPD|BONE)\b|DRONATE": "a bone scan",
    r"\bMAG ?3\b|MERTIATIDE|\bDTPA\b|PENTETATE": "a renogram",
}
VIEW_CODES = {"399001007": "posterior", "G-5216": "posterior", "399321004": "anterior", "G-5215": "anterior"}
VIEW_WORDS = {
    "pinhole": r"PIN ?HOLE",
    "oblique": r"OBL|\b([LR][AP]O|O[AP][DG])\b",
    "lateral": r"\b[LR]?LAT(ERAL)?\b",
    "posterior": r"\bPOST(ERIOR)?\b",
    "anterior": r"\bANT(ERIOR)?\b",
}


def read_folder(folder: Path) -> list[Projection]:
    """The frames of every static scan in a folder, such as one examination's; other files are passed over."""
    frames, refusals = [], []
    for path in sorted(folder.iterdir()):
        if is_dicom(path):
            if cause := _other_study(pydicom.dcmread(path, force=True, stop_before_pixels=True)):
                refusals.append(cause)
            else:
                frames += read(path)
    if not frames:
        cause = f"it holds only {refusals[0]}" if refusals else "it holds no DICOM file"
        raise InputError(folder, cause, REMEDY)
    return [frame for frame in frames if frame.counts] or frames


def read(path: Path) -> list[Projection]:
    if not is_dicom(path):
        raise InputError(path, "this is not a known image format", "use DICOM, PNG, JPEG, NIfTI or NRRD")
    dataset = pydicom.dcmread(path, force=True, defer_size="1 MB")
    if cause := _other_study(dataset):
        raise InputError(path, f"this is {cause}", REMEDY)
    count = _frame_count(dataset)
    check_size(path, (count, dataset.Rows, dataset.Columns), 8)
    windows, detectors = (
        np.broadcast_to(dataset.get(name) or 1, count) for name in ("EnergyWindowVector", "DetectorVector")
    )
    items = dataset.get("DetectorInformationSequence") or []
    captured = str(dataset.get("SOPClassUID", "")).startswith(SECONDARY_CAPTURE)
    counts = not captured and dataset.SamplesPerPixel == 1 and dataset.get("LossyImageCompression") != "01"
    spacing = [] if captured else [float(side) for side in dataset.get("PixelSpacing") or [] if float(side) > 0]
    study = hashlib.sha256(f"{dataset.get('PatientID')}/{dataset.get('StudyInstanceUID')}".encode()).hexdigest()
    pixels, photopeak = _pixels(dataset, count, path), _photopeak(dataset)
    wanted = np.flatnonzero(windows == (photopeak if photopeak in windows else windows[0]))
    shared = len(items) > 1 and len({str(item.get("ImageOrientationPatient")) for item in items}) == 1
    frames = []
    for n in wanted:
        detector = items[detectors[n] - 1] if 0 < detectors[n] <= len(items) else Dataset()
        axes = _axes(detector, dataset, alone=len(wanted) == 1)
        if shared and axes is not None and abs(np.cross(*axes)[1]) >= ALIGNED:
            axes = None  # opposed detectors cannot face the same way: it was filled in once for the whole file
        view = _view(detector, dataset, axes, alone=len(wanted) == 1)
        grid = _grid(pixels[n].shape, spacing or [1, 1], axes, detector)
        image = Image(pixels[n][None], grid, str(path), DicomFrames(((str(path), int(n)),), grid))
        frames.append(Projection(image, view, counts, bool(spacing) and spacing != [1, 1], study))
    return frames


def _frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def _other_study(dataset: Dataset) -> str | None:
    """What the file is, if it is not a static scintigram that could be of DMSA."""
    if dataset.get("Modality") not in ("NM", "OT", "SC") or "Rows" not in dataset:
        return "another kind of DICOM object than a scintigram"
    kind = str(dataset.get("ImageType", "")).upper()
    if found := next((study for word, study in OTHER_STUDIES.items() if word in kind), None):
        return found
    if _frame_count(dataset) > MAX_FRAMES:
        return f"a series of {_frame_count(dataset)} frames, as in a dynamic study or SPECT"
    names = [dataset.get("SeriesDescription"), dataset.get("ProtocolName")]
    for tracer in dataset.get("RadiopharmaceuticalInformationSequence") or []:
        names += [tracer.get("Radiopharmaceutical")]
        names += [code.get("CodeMeaning") for code in tracer.get("RadiopharmaceuticalCodeSequence") or []]
    words = _words(*names)
    if re.search("DMSA|SUCCIMER", words):
        return None
    return next((study for pattern, study in OTHER_TRACERS.items() if re.search(pattern, words)), None)


def _words(*texts: object) -> str:
    return re.sub(r"[\W_]+", " ", " ".join(str(text) for text in texts if text).upper())


def _pixels(dataset: Dataset, count: int, path: Path) -> np.ndarray:
    stored = dataset.pixel_array
    if dataset.SamplesPerPixel == 3:
        stored = np.array([grey(frame, path) for frame in stored.reshape(count, dataset.Rows, dataset.Columns, 3)])
    elif dataset.PhotometricInterpretation == "PALETTE COLOR" and dataset.SOPClassUID.startswith(SECONDARY_CAPTURE):
        colours = apply_color_lut(stored, dataset)
        stored = grey((colours >> 8 * (colours.itemsize - 1)).astype(np.uint8), path)
    return apply_modality_lut(stored, dataset).reshape(count, dataset.Rows, dataset.Columns)


def _photopeak(dataset: Dataset) -> int | None:
    """The number of the energy window that holds technetium's peak; the others record scatter."""
    for number, window in enumerate(dataset.get("EnergyWindowInformationSequence") or [], 1):
        for span in window.get("EnergyWindowRangeSequence") or []:
            if (span.get("EnergyWindowLowerLimit") or 0) < TECHNETIUM_KEV < (span.get("EnergyWindowUpperLimit") or 0):
                return number
    return None


def _axes(detector: Dataset, dataset: Dataset, alone: bool) -> np.ndarray | None:
    """The LPS directions along a row and down a column. An axial plane is a placeholder: no camera looks from there."""
    cosines = detector.get("ImageOrientationPatient") or (alone and dataset.get("ImageOrientationPatient"))
    if not cosines and alone and (letters := dataset.get("PatientOrientation")):
        directions = dict(zip("LPHRAF", np.vstack([np.eye(3), -np.eye(3)])))
        cosines = [part for word in letters for part in sum((directions[letter] for letter in word), np.zeros(3))]
    axes = np.array(cosines or np.zeros(6), float).reshape(2, 3)
    if np.linalg.norm(np.cross(*axes)) < 0.5:
        return None
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return axes if abs(np.cross(*axes)[2]) < ALIGNED else None


def _view(detector: Dataset, dataset: Dataset, axes: np.ndarray | None, alone: bool) -> str | None:
    """Any sign that a frame is not a plain anterior or posterior one outweighs the signs that it is."""
    if detector.get("CollimatorType") == "PINH":
        return "pinhole"
    codes = detector.get("ViewCodeSequence") or []
    coded = _named_views(*(VIEW_CODES.get(code.get("CodeValue"), code.get("CodeMeaning")) for code in codes))
    described = _named_views(dataset.get("ImageID")) or _named_views(dataset.get("SeriesDescription"))
    if not alone and described & {"posterior", "anterior"}:
        described = set()  # it does not say which frame is which
    facing = None if axes is None else np.cross(*axes)[1]
    angle = detector.get("StartAngle")
    if other := sorted((coded | described) - {"posterior", "anterior"}):
        return other[0]
    if facing is not None and abs(facing) < ALIGNED:
        return "oblique"
    if not coded and angle is not None and abs(np.cos(np.radians(float(angle)))) < ALIGNED:
        return "oblique"
    for named in (coded, described):
        if len(named) == 1:
            return named.pop()
    return None if facing is None else "anterior" if facing > 0 else "posterior"


def _named_views(*texts: object) -> set[str]:
    return {view for view, pattern in VIEW_WORDS.items() if re.search(pattern, _words(*texts))}


def _grid(shape: tuple[int, ...], spacing: list[float], axes: np.ndarray | None, detector: Dataset) -> Grid:
    if axes is None:
        return flat_grid(shape, *spacing)
    matrix = np.eye(4)
    matrix[:3, :3] = np.column_stack([axes[0] * spacing[1], axes[1] * spacing[0], np.cross(*axes)])
    matrix[:3, 3] = detector.get("ImagePositionPatient") or 0
    return Grid.from_ijk((1, *shape), matrix)
