"""Simulated DMSA scans of children, with known outlines, defects and split function."""

from anatomykit.kidney.simulation.camera import OTHER_CAMERAS, TRAINING_CAMERAS, Cameras
from anatomykit.kidney.simulation.patient import Condition, Patient, cohort, simulate
from anatomykit.kidney.simulation.sets import held_out_set, training_set
from anatomykit.kidney.simulation.shapes import bean_shapes, read_shapes

__all__ = [
    "OTHER_CAMERAS",
    "TRAINING_CAMERAS",
    "Cameras",
    "Condition",
    "Patient",
    "bean_shapes",
    "cohort",
    "held_out_set",
    "read_shapes",
    "simulate",
    "training_set",
]
