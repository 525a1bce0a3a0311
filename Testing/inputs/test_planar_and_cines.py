"""What users bring to the kidney and echo applications, from the file to the numbers."""

import io
import json
import os
import subprocess
import sys
from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import PIL.Image
import pydicom
import pytest
from click.testing import CliRunner
from echo.dicom_files import FRAMES, region, write_dicom
from inputs.exports import SECRETS, identity, new_uid
from kidney.dicom_files import write_nm
from pydicom import uid
from pydicom.encaps import encapsulate
from strategies import reoriented

from anatomykit import InputError, compare, echo, kidney
from anatomykit.cli import main
from anatomykit.echo.learned.tracings import read_tracings
from anatomykit.echo.phantom import simulate
from anatomykit.image import Image, write_image
from anatomykit.image.cine import Cine
from anatomykit.image.cine_files import read_cine
from anatomykit.image.grid import scale_and_shift
from anatomykit.kidney.demo import demo_patient
from anatomykit.registration.affine import rotation

EF = "ejection_fraction_percent"


def command(*words):
    result = CliRunner().invoke(main, list(map(str, words)))
    return result.exit_code, result.output


def assert_anonymous(folder, printed):
    texts = [printed, *((folder / name).read_text("utf-8") for name in ("result.json", "report.html"))]
    assert not [secret for secret in (SECRETS[0], *SECRETS[2:]) for text in texts if secret in text]


@pytest.fixture(scope="module")
def stills():
    """End-diastole and end-systole."""
    cine = simulate(frames=3, frames_per_beat=5, pixel=0.7).cine
    return Cine.of_frames(cine.frames[[0, 2]], cine.pixel)


@pytest.fixture(scope="module")
def plain(stills):
    return echo.segment_lv(stills)


@pytest.fixture(scope="module")
def child():
    return demo_patient()


@pytest.mark.parametrize("words", [("lv", "segment"), ("septum", "measure")])
def test_an_ultrasound_file_gives_a_dicom_segmentation_of_its_frames(stills, plain, tmp_path, words):
    regions = [region((0, 0, stills.frames.shape[2] - 1, stills.frames.shape[1] - 1), (0.07, 0.07))]
    tags = identity(Modality="US", SOPInstanceUID=new_uid(), SequenceOfUltrasoundRegions=regions)
    path, out = write_dicom(tmp_path / "IM1", stills.frames, **tags), tmp_path / "Ergebnis ä 心"
    status, printed = command(*words, path, "-o", out, "--dicom")
    assert status == 0
    assert_anonymous(out, printed)
    assert [row["dice"] for row in compare(out / "segmentation.dcm", out / "labels.nii.gz")] == [1]
    frames = pydicom.dcmread(out / "segmentation.dcm").PerFrameFunctionalGroupsSequence
    assert [each.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber for each in frames] == [1, 2]
    if "lv" in words:
        assert json.loads((out / "result.json").read_bytes())[EF] == pytest.approx(plain.summary[EF])


def test_a_scintigram_gives_a_dicom_segmentation_of_its_posterior_frame(child, tmp_path):
    tags = identity(Modality="NM", ImageType=["ORIGINAL", "PRIMARY", "STATIC"])
    path, out = write_nm(tmp_path / "IM1", child.anterior[:, ::-1], child.posterior, **tags), tmp_path / "out"
    status, printed = command("kidney", "analyze", path, "-o", out, "--dicom")
    assert status == 0
    assert_anonymous(out, printed)
    assert [row["dice"] for row in compare(out / "segmentation.seg.nrrd", out / "segmentation.dcm")] == [1, 1, 1]
    frames = pydicom.dcmread(out / "segmentation.dcm").PerFrameFunctionalGroupsSequence
    assert {each.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber for each in frames} == {2}
    again = kidney.analyze(path, labels=out / "segmentation.dcm").summary["split_function_percent"]
    assert again == pytest.approx(json.loads((out / "result.json").read_bytes())["split_function_percent"])


@pytest.mark.parametrize("words", [("lv", "segment"), ("septum", "measure"), ("kidney", "analyze", "--view=posterior")])
@pytest.mark.parametrize(
    ("name", "option", "message"),
    [
        ("whole.nii", "--dicom", "not read from DICOM"),
        ("cut.nii", "--", "truncated"),
        ("huge.nii", "--", "past the limit"),
        ("blank.nii", "--", "blank|no ultrasound sector|no left ventricle"),
    ],
)
def test_unusable_files_get_one_sentence_and_no_folder(stills, tmp_path, words, name, option, message):
    frame = stills.image.crop((slice(1), slice(200), slice(210)))
    write_image(frame, tmp_path / "whole.nii")
    write_image(replace(frame, array=0 * frame.array), tmp_path / "blank.nii")
    whole = (tmp_path / "whole.nii").read_bytes()
    (tmp_path / "cut.nii").write_bytes(whole[:-9])
    (tmp_path / "huge.nii").write_bytes(
        whole.replace(np.int16([210, 200, 1]).tobytes(), np.int16([10**4] * 3).tobytes())
    )
    status, printed = command(*words, "-o", tmp_path / "out", option, tmp_path / name)
    assert (status, len(printed.splitlines())) == (2, 1) and name in printed
    assert any(each in printed for each in message.split("|")), printed
    assert not (tmp_path / "out").exists()


def with_nan(array, scale):
    changed = array.astype(np.float32) * scale
    changed[..., :2, :2] = np.nan
    return changed


CINE_CHANGES = {
    "oblique and a metre away": lambda image: Image(
        image.array, image.grid.moved(scale_and_shift(shift=1000) @ rotation(0, 40))
    ),
    "a thousandth of the scale, with NaN": lambda image: replace(image, array=with_nan(image.array, 1e-3)),
    "16 bits": lambda image: replace(image, array=image.array.astype(np.uint16) * 200),
}


@pytest.mark.parametrize("change", CINE_CHANGES)
def test_a_cines_place_and_scale_change_nothing(stills, plain, tmp_path, change):
    write_image(image := CINE_CHANGES[change](stills.image), tmp_path / "CINE.NII.GZ")
    result = echo.segment_lv(tmp_path / "CINE.NII.GZ")
    assert result.segmentation.grid.matches(image.grid)
    for key in (EF, "end_diastolic_volume_ml"):
        assert result.summary[key] == pytest.approx(plain.summary[key], abs=1.5)


def test_a_single_frame_may_lie_in_any_plane_of_its_file(stills):
    frame = stills.image.crop((slice(1), slice(None), slice(None)))
    upright, turned = (echo.segment_lv(each).segmentation for each in (frame, reoriented(frame, (1, 0, 2), (1, 1, 1))))
    assert turned.grid.shape[1] == 1 and compare(turned, upright)[0]["dice"] == 1


@pytest.mark.parametrize(("scale", "shape"), [(1e-3, ()), (1000, (1,))])
def test_a_scintigrams_scale_nan_and_a_fourth_axis_keep_the_split(child, tmp_path, scale, shape):
    counts = with_nan(child.posterior, scale).T
    nibabel.Nifti1Image(counts.reshape(*counts.shape, 1, *shape), np.diag([-2.0, -2, 1, 1])).to_filename(
        tmp_path / "a.nii"
    )
    summary = kidney.analyze(tmp_path / "a.nii", view="posterior").summary
    expected = kidney.analyze(child.scan(False)).summary
    assert summary["split_function_percent"] == pytest.approx(expected["split_function_percent"], abs=0.7)
    assert [each["side"] for each in summary["lesions"]] == [each["side"] for each in expected["lesions"]]


def jpeg(frame):
    PIL.Image.fromarray(frame).convert("RGB").save(stream := io.BytesIO(), "JPEG", quality=100, subsampling=1)
    return stream.getvalue()


def palette():
    table = (257 * np.arange(255, -1, -1)).astype("<u2").tobytes()
    parts = {"Descriptor": [256, 0, 16], "Data": table}
    return {f"{colour}PaletteColorLookupTable{key}": parts[key] for colour in ("Red", "Green", "Blue") for key in parts}


ENCODINGS = {
    "YBR": lambda path: write_dicom(path, np.stack([FRAMES, *[np.full_like(FRAMES, 128)] * 2], -1), "YBR_FULL"),
    "palette": lambda path: write_dicom(path, 255 - FRAMES, "PALETTE COLOR", **palette()),
    "inverted": lambda path: write_dicom(path, 255 - FRAMES, "MONOCHROME1"),
    "JPEG-LS": lambda path: write_dicom(path, compress=uid.JPEGLSLossless),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_ultrasound_encoding_gives_the_same_frames(tmp_path, encoding):
    assert np.array_equal(read_cine(ENCODINGS[encoding](tmp_path / "IM1")).frames, FRAMES)


def test_lossy_jpeg_in_ybr_422_gives_nearly_the_same_frames(tmp_path):
    dataset = pydicom.dcmread(write_dicom(tmp_path / "IM1", np.stack([FRAMES] * 3, -1), "YBR_FULL"))
    dataset.PhotometricInterpretation, dataset.PixelData = "YBR_FULL_422", encapsulate(list(map(jpeg, FRAMES)))
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.save_as(tmp_path / "IM1")
    assert np.abs(read_cine(tmp_path / "IM1").frames.astype(int) - FRAMES).max() <= 2


@pytest.mark.parametrize("count", [1, 3])
def test_colour_nrrd_and_nifti_give_their_grey_frames(tmp_path, count):
    frames = FRAMES[:count]
    colours, spatial = np.stack([frames] * 3, -1), 2 + (count > 1)
    axes = np.vstack([np.full(spatial, np.nan), np.diag([0.3, 0.4, 1][:spatial])])
    header = {"kinds": ["RGB-color", *["domain"] * spatial], "space dimension": spatial, "space directions": axes}
    nrrd.write(str(tmp_path / "a.nrrd"), colours.squeeze(), header, index_order="C")
    packed = colours.view([(name, "u1") for name in "RGB"])[..., 0]
    nibabel.Nifti1Image(packed.T, np.diag([0.3, 0.4, 1, 1])).to_filename(tmp_path / "a.nii")
    for cine in map(read_cine, tmp_path.iterdir()):
        assert np.array_equal(cine.frames, frames) and cine.pixel == pytest.approx([0.3, 0.4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"septal": [10,5, 80,2], "lateral": [60,5, 82,0]}', "not 2 numbers with decimal points"),
        ('{"septal": [10, null], "lateral": [60, 82]}', "not 2 numbers"),
        ('{"markups": [{"controlPoints": [{"position": [1, 2, 0]}]}]}', "the number of points is 1"),
        ("name;x;y\nseptal;10;80\nlateral;60;82", r"give two points as Slicer's \.mrk\.json"),
    ],
)
def test_unclear_anchor_files_are_refused_with_the_cause(plain, tmp_path, text, message):
    (tmp_path / "anchors.json").write_text(text)
    with pytest.raises(InputError, match=message):
        echo.anchors.first_frame_pins(tmp_path / "anchors.json", plain.ANCHORS, plain.evidence)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_anchor_files_are_read_as_editors_save_them(plain, tmp_path, encoding):
    (tmp_path / "a.json").write_text('{\r\n"Lateral ": ["70", 14],\r\n\r\n"SEPTAL": [7, 1.4e1]}', encoding)
    pins = echo.anchors.first_frame_pins(tmp_path / "a.json", plain.ANCHORS, plain.evidence)
    assert pins[0] == pytest.approx(np.array([[10, 20], [100, 20]]))


def test_tracings_are_found_in_any_letter_case_among_litter(stills, plain, tmp_path):
    write_image(stills.image, tmp_path / "Pä_4CH_Image.NII")
    write_image(plain.segmentation.flattened(), tmp_path / "Pä_4CH_LABELS.nrrd")
    (tmp_path / "._Pä_4CH_Image.NII").write_bytes(b"\0")
    assert [each.patient for each in read_tracings(tmp_path)] == ["Pä", "Pä"]


def test_a_command_needs_no_fork_no_utf8_console_and_no_plain_temporary_folder(tmp_path):
    (temporary := tmp_path / "tmp ä 腎").mkdir()
    code = "import os; vars(os).pop('fork', None); from anatomykit.cli import main; main()"
    changed = {"PYTHONIOENCODING": "ascii", "TMPDIR": str(temporary), "TEMP": str(temporary), "PATH": ""}
    subprocess.run(
        [sys.executable, "-c", code, "demo", "kidney", "-o", "腎"], cwd=tmp_path, env=os.environ | changed, check=True
    )
    assert json.loads((tmp_path / "腎" / "result.json").read_bytes())["abnormal"]
