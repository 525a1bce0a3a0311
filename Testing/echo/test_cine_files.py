import tempfile
from pathlib import Path

import av
import nibabel
import nrrd
import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from echo.dicom_files import FRAMES, region, write_dicom
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from anatomykit import InputError, echo
from anatomykit.echo.sector import find_sector
from anatomykit.image import Image, write_image
from anatomykit.image.cine import Cine, grey_frames
from anatomykit.image.cine_files import read_cine


@given(st.floats(0.011, 0.09), st.floats(0.011, 0.09), st.sampled_from([1, -1]), st.booleans())
def test_the_pixel_size_is_that_of_the_picture_region(width, height, sign, second):
    regions = [region(deltas=(sign * width, height)), region(spatial=0, units=0, deltas=(1, 1))]
    with tempfile.TemporaryDirectory() as folder:
        cine = read_cine(write_dicom(Path(folder) / "IM1", SequenceOfUltrasoundRegions=regions[:: -1 if second else 1]))
    assert cine.calibrated and cine.pixel == pytest.approx([10 * width, 10 * height])


@pytest.mark.parametrize("compress", [None, uid.RLELossless, uid.JPEG2000Lossless])
def test_compressed_colour_files_give_the_same_frames(tmp_path, compress):
    frames = FRAMES // 8
    path = write_dicom(tmp_path / "a.dcm", np.stack([frames] * 3, -1), "RGB", compress, FrameTimeVector=[0, 20, 40])
    cine = read_cine(path)
    assert np.array_equal(cine.frames, frames) and cine.times == pytest.approx([0, 0.02, 0.06]) and not cine.calibrated


def test_a_region_outside_the_frames_is_stale(tmp_path):
    cine = read_cine(write_dicom(tmp_path / "a.dcm", SequenceOfUltrasoundRegions=[region(box=(8, 3, 90, 70))]))
    assert not cine.calibrated and "resized" in cine.notes[0]
    assert cine.with_pixel_size(0.4).calibrated


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"SequenceOfUltrasoundRegions": [region(), region(spatial=2)]}, "M-mode"),
        ({"SequenceOfUltrasoundRegions": [region(), region(spatial=3)]}, "Doppler"),
        ({"SequenceOfUltrasoundRegions": [region((0, 0, 22, 39)), region((24, 0, 47, 39))]}, "side by side"),
        ({"Modality": "CT"}, "not an ultrasound"),
        ({"NumberOfFrames": 10**9}, "limit"),
        ({"NumberOfFrames": 9}, "damaged"),
    ],
)
def test_other_dicom_files_are_refused_by_name(tmp_path, tags, message):
    with pytest.raises(InputError, match=message):
        read_cine(write_dicom(tmp_path / "a.dcm", **tags))


@pytest.mark.parametrize(("name", "codec"), [("herz ä.AVI", "mjpeg"), ("心.mp4", "mpeg4")])
def test_video_gives_its_frames_and_times_but_no_pixel_size(tmp_path, heart, name, codec):
    frames = heart.cine.frames[:6, :224, :224]
    with av.open(tmp_path / name, "w") as file:
        stream = file.add_stream(codec, 25, width=224, height=224, bit_rate=10**7)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for frame in [*(av.VideoFrame.from_ndarray(each.copy(), "gray") for each in frames), None]:
            file.mux(stream.encode(frame))
    cine = read_cine(tmp_path / name)
    assert np.abs(cine.frames.astype(int) - frames).mean() < 3 and not cine.calibrated
    assert cine.times == pytest.approx(np.arange(6) / 25)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
@pytest.mark.parametrize("pixel", [(0.3, 0.4), (1, 1)])
def test_slices_are_frames_and_one_millimetre_is_a_placeholder(tmp_path, name, pixel):
    write_image(Image(FRAMES, grid := Cine.of_frames(FRAMES, pixel).grid), tmp_path / name)
    cine = read_cine(tmp_path / name)
    assert np.array_equal(cine.frames, FRAMES) and cine.grid.matches(grid) and cine.calibrated == (pixel != (1, 1))


def test_files_with_a_time_axis_or_without_orientation_are_read(tmp_path):
    file = nibabel.Nifti1Image(FRAMES.T[:, :, None] * 4.0, None)
    file.header.set_zooms((0.3, 0.4, 1, 20))
    file.header.set_xyzt_units("mm", "msec")
    file.to_filename(tmp_path / "a.nii")
    nrrd.write(str(tmp_path / "a.nrrd"), FRAMES.T, {"spacings": [0.3, 0.4, 1]})
    for name in ("a.nrrd", "a.nii"):
        cine = read_cine(tmp_path / name)
        assert np.array_equal(cine.frames, FRAMES) and cine.pixel == pytest.approx([0.3, 0.4])
    assert cine.times == pytest.approx([0, 0.02, 0.04])


def test_colour_flow_is_blood_but_a_tint_is_not():
    flow = np.full((40, 40, 3), 150, np.uint8)
    flow[:10] = 220, 40, 0
    assert next(grey_frames([flow]))[[0, -1], 0].tolist() == [0, 150]
    assert next(grey_frames([np.full((40, 40, 3), (200, 140, 60), np.uint8)])).min() > 100


def with_name(frames, name):
    """A banner that touches the sector, and a line beside it."""
    for frame in frames:
        picture = PIL.Image.fromarray(frame)
        draw = PIL.ImageDraw.Draw(picture)
        draw.rectangle((0, 0, picture.width, 13), fill=60)
        for place in ((4, 1), (picture.width - 70, 1), (4, 30)):
            draw.text(place, name, fill=255)
        yield np.asarray(picture)


@pytest.mark.parametrize("count", [1, 5])
def test_no_banner_is_in_the_sector_or_the_pictures(heart, count):
    one, other = (
        Cine.of_frames(np.array(list(with_name(heart.cine.frames[:count], name))), heart.cine.pixel)
        for name in ("DOE, JANE", "ROE, MARK")
    )
    sector = find_sector(one)
    assert sector[heart.cavity[0]].all() and not sector[(one.frames != other.frames).any(0)].any()
    assert np.array_equal(echo.analyse(one).pictures, echo.analyse(other).pictures)


@pytest.mark.parametrize(
    ("name", "count", "pixel"),
    [
        ("acuson_stress_15", 15, (0.3628, 0.3628)),
        ("hp_pediatric_01", 34, (0.2857, 0.2286)),
        ("mono_j2k_8frames", 8, (1, 4 / 3)),
        ("palette_rle_10frames", 10, (1, 1)),
        ("sonosite_ybr_30frames", 30, (1, 1)),
    ],
)
def test_scanners_files_are_read(real_data, name, count, pixel):
    cine = read_cine(real_data / "echo_dicom" / f"{name}.dcm")
    assert len(cine.times) == count and cine.pixel == pytest.approx(pixel, abs=1e-4)
    assert cine.calibrated == (pixel[0] != 1)
