"""The demo: a simulated child with a scarred kidney."""

from pathlib import Path

import numpy as np

from anatomykit.image import write_image, write_segmentation
from anatomykit.kidney.analysis import analyze
from anatomykit.kidney.simulation import Cameras, Patient, bean_shapes, simulate
from anatomykit.kidney.summary import summary_lines
from anatomykit.results import folder

SEED = 3
CAMERA = Cameras(fwhm_mm=((7.5, 8.5),), counts=((200e3, 300e3),))


def demo_patient() -> Patient:
    return simulate(bean_shapes(4), "scarred", np.random.default_rng(SEED), CAMERA)


def run(output: Path) -> list[str]:
    """Writes the result, and beside it the two views and the true marks."""
    patient = demo_patient()
    scan = patient.scan()
    result = analyze(scan)
    with folder.staged(output, "kidney", result.summary) as stage:
        for name in (folder.LABELS, folder.SEGMENTATION):
            write_segmentation(result.segmentation, stage / name)
        (stage / folder.REPORT).write_text(result.report(), encoding="utf-8")
        write_image(scan.to_input(patient.posterior), stage / "posterior.nii.gz")
        write_image(scan.to_input(patient.anterior), stage / "anterior.nii.gz")
        write_segmentation(patient.marks().segmentation(scan), stage / "truth.seg.nrrd")
    defects = ", ".join(f"{side} {defect.kind}" for side, each in patient.defects.items() for defect in each)
    return [
        f"Simulated: left function {patient.left_percent:.1f} %; defects: {defects}.",
        *summary_lines(result.summary),
    ]
