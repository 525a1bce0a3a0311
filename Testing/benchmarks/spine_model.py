"""Rebuild the shipped spine model: `python Testing/benchmarks/spine_model.py DATA WORK`. It ends up in WORK/model.

A first model learns from the labelled scans and label maps. It labels nine body CTs, each with one level pinned, and
training goes on with those added. Repeat the command to resume it.
"""

import json
import shutil
import sys
from pathlib import Path

from anatomykit import spine
from anatomykit.cli.common import progress_bar
from anatomykit.image import write_segmentation

FIRST_STEPS, STEPS = 1500, 4400
HELD_OUT = ("verse005", "verse007")
# Model-labelled: the vertebra of the first or last rib, picked in projections of the ribs. LPS millimetres.
PINS = {
    "4dlung113": ("T12", (-2, 158, -1081)),
    "acrinflt001b": ("T12", (-15, 62, -526)),
    "cmbcrc01068": ("T1", (-8, 7, -11)),
    "hcc015": ("T12", (-3, 34, -137)),
    "lidc0001": ("T1", (-5, 10, -25)),
    "lidc0314": ("T1", (-11, 173, -435)),
    "lung1_003": ("T1", (-1, -33, -70)),
    "radiogenomics_r01001": ("T12", (-14, -96, -261)),
    "tcgalusc2605": ("T12", (17, 51, -217)),
}
CREDIT = (
    "VerSe (Sekuboyina et al. 2021), CC BY-SA 4.0; TotalSegmentator (Wasserthal et al. 2023), CC BY 4.0; model-labelled "
    "vertebra shapes (Meng et al. 2022), CC BY-NC-SA 4.0; nine CTs from The Cancer Imaging Archive (4D-Lung, "
    "ACRIN-FLT-Breast, CMB-CRC, HCC-TACE-Seg, LIDC-IDRI, NSCLC-Radiogenomics and TCGA-LUSC, commonly cited as CC BY, and "
    "NSCLC-Radiomics, as CC BY-NC 3.0; our copies state no licence), model-labelled by a first model. The weights keep "
    "these terms: non-commercial use, shared alike."
)


def label_bodies(data, model, folder):
    folder.mkdir(exist_ok=True)
    for name, pin in PINS.items():
        image = shutil.copyfile(data / f"body_ct/{name}_image.nii.gz", folder / f"{name}_image.nii.gz")
        result = spine.identify(image, model=model, hints=spine.Hints([pin]))
        write_segmentation(result.segmentation, folder / f"{name}_labels.nii.gz")
        print(name, *result.centres, flush=True)


def main(data, work):
    work.mkdir(parents=True, exist_ok=True)
    # Only 2019's points are the centres of the bodies.
    centres = json.loads((data / "spine/centroids_lps_mm.json").read_bytes())["verse2019"]
    (work / "centres.json").write_text(json.dumps(centres))
    shared = {"hold_out": HELD_OUT, "centres": work / "centres.json", "credit": CREDIT, "device": "cpu"}
    if not (work / "first/manifest.json").exists():
        spine.train(data / "spine", work / "first", steps=FIRST_STEPS, start=None, **shared)
    label_bodies(data, work / "first", work / "bodies")
    model = spine.train([data / "spine", work / "bodies"], work / "model", steps=STEPS, start=work / "first", **shared)
    print(json.dumps(model.card, indent=1))


if __name__ == "__main__":
    with progress_bar():
        main(Path(sys.argv[1]), Path(sys.argv[2]))
