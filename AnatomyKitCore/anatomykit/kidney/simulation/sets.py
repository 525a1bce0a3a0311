"""The sets that the shipped model is trained and tested on. They share no shape, blur level or count level."""

from collections.abc import Iterator, Sequence

import numpy as np

from anatomykit.kidney.simulation.camera import OTHER_CAMERAS, TRAINING_CAMERAS
from anatomykit.kidney.simulation.patient import Patient, cohort
from anatomykit.kidney.simulation.variation import varied, varied_shapes

TEST_PATIENTS = 600
HELD_OUT_EVERY = 3


def training_set(shapes: Sequence[np.ndarray], count: int) -> Iterator[Patient]:
    rng = np.random.default_rng(0)
    shapes = varied_shapes([shape for n, shape in enumerate(shapes) if n % HELD_OUT_EVERY], rng)
    return (varied(patient, rng) for patient in cohort(shapes, count, 1, TRAINING_CAMERAS))


def held_out_set(shapes: Sequence[np.ndarray], count: int = TEST_PATIENTS) -> Iterator[Patient]:
    """Frozen: nothing may be tuned on it, and a change to the simulator makes a new set."""
    return cohort(shapes[::HELD_OUT_EVERY], count, 2, OTHER_CAMERAS)
