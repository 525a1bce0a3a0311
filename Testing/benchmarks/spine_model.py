"""Rebuild the shipped spine model: `python Testing/benchmarks/spine_model.py DATA WORK`. It ends up in WORK/model.

A first model learns from the labelled scans and label maps. It labels 14 more CTs, each with one level pinned, and
training goes on with those added. Repeat the command to resume it.
"""

import json
import shutil
import sys
from pathlib import Path

from anatomykit import spine
from anatomykit.cli.common import progress_bar
from anatomykit.image import write_segmentation

FIRST_STEPS, STEPS = 1800, 7000
HELD_OUT = ("verse005", "verse007")
# Model-labelled: C2, or a vertebra at the first or last rib, picked in sections and projections. LPS millimetres.
PINS = {
    "body_ct/acrinflt001b": ("T12", (-15, 62, -526)),
    "body_ct/cmbcrc01068": ("T1", (-8, 7, -11)),
    "body_ct/hcc015": ("T12", (-3, 34, -137)),
    "body_ct/lidc0001": ("C7", (-5, 10, -25)),
    "body_ct/lidc0314": ("T1", (-11, 173, -435)),
    "body_ct/lung1_003": ("C7", (-1, -33, -70)),
    "body_ct/radiogenomics_r01001": ("T12", (-14, -96, -261)),
    "body_ct/tcgalusc2605": ("T12", (17, 51, -217)),
    "head_neck_ct/atlases/pt_1": ("C2", (246, 253, 162)),
    "head_neck_ct/atlases/pt_105": ("C2", (255, 251, 189)),
    "head_neck_ct/atlases/pt_109": ("C2", (279, 268, 193)),
    "head_neck_ct/atlases/pt_112": ("C2", (269, 256, 199)),
    "head_neck_ct/atlases/pt_113": ("C2", (292, 286, 284)),
    "head_neck_ct/atlases/pt_114": ("C2", (293, 288, 225)),
}
CREDIT = (
    "VerSe (Sekuboyina et al. 2021), CC BY-SA 4.0; TotalSegmentator (Wasserthal et al. 2023), CC BY 4.0; "
    "model-labelled vertebra shapes (Meng et al. 2022), CC BY-NC-SA 4.0. After the first model, and model-labelled by "
    "it: eight CTs from The Cancer Imaging Archive (ACRIN-FLT-Breast, CMB-CRC, HCC-TACE-Seg, LIDC-IDRI, "
    "NSCLC-Radiogenomics and TCGA-LUSC, commonly cited as CC BY, and NSCLC-Radiomics, as CC BY-NC 3.0; our copies "
    "state no licence) and six from OpenKBP (Babier et al. 2021), MIT. The weights keep these terms: non-commercial "
    "use, shared alike."
)


def label_bodies(data, model, folder):
    folder.mkdir(exist_ok=True)
    for path, pin in PINS.items():
        name = Path(path).name
        image = shutil.copyfile(data / f"{path}_image.nii.gz", folder / f"{name}_image.nii.gz")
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
