"""The demo: a simulated child with a scarred kidney."""

from pathlib import Path

import numpy as np

from anatomykit.image import Image, Segmentation
from anatomykit.kidney.analysis import analyze
from anatomykit.kidney.simulation import Cameras, Patient, bean_shapes, simulate
from anatomykit.kidney.summary import summary_lines
from anatomykit.results.folder import write_analysis

SEED = 3
CAMERA = Cameras(fwhm_mm=((7.5, 8.5),), counts=((200e3, 300e3),))


def demo_patient() -> Patient:
    return simulate(bean_shapes(4), "scarred", np.random.default_rng(SEED), CAMERA)


def run(output: Path) -> list[str]:
    """Writes the result, and beside it the two views and the true marks."""
    patient = demo_patient()
    scan = patient.scan()
    result = analyze(scan)
    extras: dict[str, Image | Segmentation] = {
        "posterior.nii.gz": scan.to_input(patient.posterior),
        "anterior.nii.gz": scan.to_input(patient.anterior),
        "truth.seg.nrrd": patient.marks().segmentation(scan),
    }
    write_analysis(output, "kidney", result.summary, result.segmentation, result.report(), extras=extras)
    defects = ", ".join(f"{side} {defect.kind}" for side, each in patient.defects.items() for defect in each)
    return [
        f"Simulated: left function {patient.left_percent:.1f} %; defects: {defects}.",
        *summary_lines(result.summary),
    ]
