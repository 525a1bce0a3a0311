"""The grid that a stack of DICOM planes lies on."""

from collections.abc import Sequence

import numpy as np

from anatomykit.errors import InputError
from anatomykit.image.dicom.headers import Plane
from anatomykit.image.grid import Grid

SAME_PLANE_MM = 0.02
TOLERANCE = 0.2  # of the step between slices: positions are often rounded to 0.1 mm


def same_sampling(first: Plane, second: Plane) -> bool:
    ours, theirs = first.orientation + first.spacing, second.orientation + second.spacing
    return ours == theirs or max(abs(a - b) for a, b in zip(ours, theirs)) < 1e-3


def even_sampling(planes: Sequence[Plane], source: object) -> np.ndarray:
    """The steps from one row to the next, and from one column to the next, that all the planes share: (2, 3)."""
    plane = planes[0]
    if not all(same_sampling(plane, other) for other in planes):
        raise InputError(source, "its frames differ in orientation or pixel size", "export one stack of slices")
    steps = np.reshape(plane.orientation, (2, 3))[::-1] * np.reshape(plane.spacing, (2, 1))
    if not np.linalg.norm(np.cross(*steps)) > 0.5 * abs(np.prod(plane.spacing)) > 0:
        raise InputError(source, "its header gives the voxels no size or direction", "export it again")
    return steps


def normal_of(steps: np.ndarray) -> np.ndarray:
    normal = np.cross(steps[1], steps[0])
    return normal / np.linalg.norm(normal)


def stack(
    positions: np.ndarray, steps: np.ndarray, shape: tuple[int, ...], thickness: float, source: object
) -> tuple[Grid, np.ndarray]:
    """The grid through these first pixels, and each one's slice. Slices may be empty or repeated.

    `thickness` is the step between slices only where it fits the positions. A tilted gantry shears the grid.
    """
    normal = normal_of(steps)
    heights = positions @ normal
    gaps = np.diff(np.sort(heights))
    gaps = gaps[gaps > SAME_PLANE_MM]
    first, last = positions[heights.argmin()], positions[heights.argmax()]
    slices, step = np.zeros(len(positions), int), normal * (thickness or 1.0)
    if len(gaps):
        usual = gaps[gaps < 1.5 * gaps.min()].mean()
        if 0 < 1.5 * thickness < usual and np.allclose(
            gaps, np.round(gaps / thickness) * thickness, atol=0.1 * thickness
        ):
            usual = thickness
        step = (last - first) / np.round(gaps / usual).sum()
        slices = np.round((heights - heights.min()) / (step @ normal)).astype(int)
    if not np.linalg.norm(first + slices[:, None] * step - positions, axis=1).max() <= TOLERANCE * (step @ normal):
        spacings = f" ({gaps.min():.3g} to {gaps.max():.3g} mm apart)" if len(gaps) and np.ptp(gaps) > 0.01 else ""
        cause = f"its slices do not form an even stack{spacings}"
        raise InputError(source, cause, "export one evenly spaced reconstruction, or resample it in Slicer")
    affine = np.eye(4)
    affine[:3] = np.column_stack([step, *steps, first])
    return Grid((int(slices.max()) + 1, *shape), affine), slices
