"""Our DICOM reading and writing against independent programs, on a simulated CT or on a scan with its labels.

    python Testing/benchmarks/dicom_peers.py [IMAGE LABELS]

Needs dcm2niix, dciodvfy (dicom3tools), dcmcjpeg (dcmtk), plastimatch and dcmqi's programs on the PATH.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import print_header, print_row

from anatomykit import compare
from anatomykit.atlas.phantom import make_phantom
from anatomykit.image import Grid, Image, read_image, read_segmentation, write_image
from anatomykit.image.cine_files import read_cine
from anatomykit.image.planar import read_projections
from anatomykit.image.segmentation import Segmentation
from anatomykit.registration.affine import rotation
from anatomykit.results.dicom_seg import write_seg

sys.path.insert(0, str(Path(__file__).parents[1]))
from echo.dicom_files import write_dicom
from inputs.exports import identity, new_uid, write_enhanced, write_series
from kidney.dicom_files import write_nm


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="latin-1")
    return done.stdout + done.stderr


def against_dcm2niix(name, folder):
    (out := folder.with_name(f"{folder.name}.out")).mkdir()
    run("dcm2niix", "-b", "n", "-f", "scan", "-o", out, folder)
    ours = read_image(folder)
    theirs = read_image(out / "scan.nii").oriented_like(ours.grid)
    place = f"corners within {np.abs(ours.grid.corners - theirs.grid.corners).max():.4f} mm"
    if (upright := out / "scan_Tilt_1.nii").exists():  # only this resampled copy has the true shape, at another origin
        spreads = [each.grid.to_world(np.argwhere(each.array > -500)).std(0) for each in (ours, read_image(upright))]
        place = f"the body's spread along each axis within {np.abs(spreads[0] - spreads[1]).max():.2f} mm"
    print_row(name, "dcm2niix", f"{(ours.array != theirs.array).sum()} voxels differ, {place}")


def errors_of(path):
    errors = sorted({line for line in run("dciodvfy", path).splitlines() if line.startswith("Error")})
    return "; ".join(errors) or "no errors"


def identical(first, second):
    scores = [row["dice"] for row in compare(first, second)]
    return f"{scores.count(1)} of {len(scores)} structures identical"


def check_reading(image, root):
    tilted = image.grid.affine.copy()
    tilted[:3, 1] = rotation(0, 15)[:3, :3] @ tilted[:3, 1]
    write_series(image, root / "axial")
    write_series(Image(image.array, image.grid.moved(rotation(0, 25) @ rotation(2, 70))), root / "oblique")
    write_series(Image(image.array, Grid(image.grid.shape, tilted)), root / "tilted", GantryDetectorTilt=-15)
    write_enhanced(image, root / "enhanced" / "IM1", slices=list(range(len(image.array))), drift=0)
    (root / "JPEG lossless").mkdir()
    for path in (root / "axial").iterdir():
        run("dcmcjpeg", path, root / "JPEG lossless" / path.name)
    for name in ("axial", "oblique", "tilted", "enhanced", "JPEG lossless"):
        against_dcm2niix(f"Read a series: {name}", root / name)


def check_writing(labels, root):
    for name in ("axial", "enhanced"):
        write_seg(labels, read_image(root / name).dicom, path := root / f"{name}.dcm")
        print_row(f"Write a SEG: {name}", "dciodvfy", errors_of(path))
        (out := root / f"{name}.dcmqi").mkdir()
        run("segimage2itkimage", "--inputDICOM", path, "--outputDirectory", out, "--mergeSegments")
        numbered = np.searchsorted([0, *labels.places], labels.flattened().array).astype(np.uint8)
        print_row(f"Write a SEG: {name}", "dcmqi", identical(out / "1.nrrd", Image(numbered, labels.grid)))
    cine = read_cine(write_dicom(root / "us", SOPInstanceUID=new_uid(), **identity(Modality="US"))).image
    views = read_projections(write_nm(root / "nm", *cine.array[:2], **identity(Modality="NM", ImageType="STATIC")))
    for name, image in (("ultrasound", cine), ("scintigram", views[1].image)):
        write_seg(Segmentation.from_labels(Image(image.array // 100, image.grid)), image.dicom, root / "flat.dcm")
        print_row(f"Write a SEG: {name}", "dciodvfy", errors_of(root / "flat.dcm"))


def check_labels(labels, root):
    write_image(labels.flattened(), plain := root / "labels.nrrd")
    code = {"CodeValue": "85756007", "CodingSchemeDesignator": "SCT", "CodeMeaning": "Tissue"}
    codes = {f"SegmentedProperty{part}CodeSequence": code for part in ("Category", "Type")}
    segments = [
        {"labelID": each.label, "SegmentLabel": each.name, "SegmentAlgorithmType": "MANUAL", **codes}
        for each in labels.structures
    ]
    (root / "meta.json").write_text(json.dumps({"segmentAttributes": [segments]}))
    inputs = "--inputImageList", plain, "--inputDICOMDirectory", root / "axial", "--inputMetadata", root / "meta.json"
    run("itkimage2segimage", *inputs, "--outputDICOM", root / "dcmqi.dcm")
    print_row("Read a SEG", "dcmqi", identical(root / "dcmqi.dcm", labels))
    inputs = "--input-prefix", root / "masks", "--referenced-ct", root / "axial"
    for each in labels.structures:
        write_image(Image(labels.mask(each.label).astype(np.uint8), labels.grid), root / "masks" / f"{each.name}.nrrd")
    run("plastimatch", "convert", *inputs, "--output-dicom", root / "rt")
    print_row("Read an RTSTRUCT", "plastimatch", identical(root / "rt", labels))


def main():
    image, labels = make_phantom(0, spacing=2.5)
    if len(sys.argv) == 3:
        image = read_image(sys.argv[1]).upright()
        image, labels = Image(image.array.clip(-1024, 3071), image.grid), read_segmentation(sys.argv[2]).on(image.grid)
    print_header("What", "Against", "Result")
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "masks").mkdir()
        check_reading(image, Path(name))
        check_writing(labels, Path(name))
        check_labels(labels, Path(name))


if __name__ == "__main__":
    main()
