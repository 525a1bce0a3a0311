import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from anatomykit.echo import snake
from anatomykit.echo.beats import find_beats
from anatomykit.echo.outlines import Discs, filled, outline_of
from anatomykit.echo.tracking import track
from anatomykit.echo.wall import ROWS, Wall
from anatomykit.echo.window import SIZE, Window

HALF_TURN = np.linspace(0, np.pi, 200)


@given(st.floats(15, 40), st.floats(70, 110), st.floats(-np.pi, np.pi))
def test_discs_give_half_an_ellipsoids_volume_at_any_angle(radius, length, angle):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    outline = np.c_[radius * np.cos(HALF_TURN), length * np.sin(HALF_TURN)] @ turn + 128
    discs = Discs.of(outline, np.array([128, 128]))
    assert discs.volume() == pytest.approx(2 / 3 * np.pi * radius**2 * length, rel=0.005)
    assert discs.volume(Discs(discs.base * 2, discs.apex * 2, discs.widths), 0.5) == pytest.approx(discs.volume() / 2)
    mask = filled(outline, (256, 256))
    assert mask.sum() == pytest.approx(np.pi * radius * length / 2, rel=0.03)
    assert (filled(outline_of(mask), mask.shape) != mask).sum() < 0.03 * mask.sum()


@given(st.floats(0.4, 1.5), st.sampled_from([1, -1]), st.sampled_from([1, -1]), st.floats(90, 110))
def test_a_window_shows_a_spot_where_it_maps_it(step, across, down, centre):
    frame = np.zeros((200, 200), np.uint8)
    frame[78:83, 118:123] = 255
    frame = ndimage.gaussian_filter(frame, 1.5)  # a sharp spot would alias at the coarser steps
    window = Window(np.array([centre, 95]), step * np.array([across, 1.2 * down]))
    seen = np.array(ndimage.center_of_mass(window.picture(frame))[::-1])
    assert window.to_frame(seen) == pytest.approx([120, 80], abs=0.15)
    assert window.from_frame(window.to_frame(seen)) == pytest.approx(seen)


@given(st.floats(-4.9, 4.9), st.floats(-30, 30))
def test_the_measure_and_bulge_of_a_parabola(bulge, slant):
    along = np.linspace(0, 1, ROWS)[None]
    middle = slant * along - 4 * bulge * along * (1 - along)
    wall = Wall(100 * along, middle - 5, middle + 5)
    assert wall.measure()[0] == pytest.approx(2 / 3 * bulge / 5, abs=0.002)
    assert wall.bulge()[0] == pytest.approx(bulge * 100 / np.hypot(100, slant), abs=1e-6)
    assert wall.measure(20)[0] == pytest.approx(1)


def test_the_snake_finds_a_region_and_does_not_leak_past_its_anchors():
    y, x = np.mgrid[:SIZE, :SIZE]
    region = np.hypot((x - 128) / 45, np.minimum(y - 150, 0) / 110) < 1
    anchors = np.array([[[83.0, 200], [173, 200]]])
    (curve,) = snake.evolve(snake.arch(anchors, np.array([[120, 60]])), 255.0 * region[None], 0.15)
    assert curve[[0, -1]] == pytest.approx(anchors[0], abs=1e-3)
    assert (filled(curve, region.shape) != (region & (y < 200))).sum() < 0.03 * region[:200].sum()


def test_the_tracker_follows_texture_against_a_prior_that_stands_still():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).random((SIZE, SIZE)), 2)
    moves = np.sin(np.arange(25) / 12 * np.pi)[:, None] * [4.5, 8.3]
    pictures = np.array(
        [ndimage.shift(255 * (texture - texture.min()) / np.ptp(texture), move[::-1]) for move in moves]
    )
    true = np.array([[100.0, 90], [150, 170]]) + moves[:, None]
    found = track(pictures.clip(0, 255).astype(np.uint8), {0: true[0], 12: true[12]}, np.zeros_like(true))
    assert np.abs(found - true).max() < 0.6 and found[12] == pytest.approx(true[12])


@pytest.mark.parametrize(
    ("first", "last", "beats"),
    [
        (0, 60, [(0, 10), (20, 30), (40, 50)]),
        (5, 45, [(15, 25)]),
        (0, 10, [(0, 10)]),
        (0, 5, []),
        (5, 10, []),
        (10, 20, []),
        (0, 0, []),
    ],
)
def test_only_whole_beats_are_found(first, last, beats):
    frames = np.arange(first, last + 1)
    assert find_beats(80 + 30 * np.cos(frames * np.pi / 10), frames * 0.035) == beats


def test_two_stills_are_a_beat_only_if_the_second_is_smaller():
    assert [find_beats(np.array(pair), None) for pair in ([100.0, 50], [50.0, 100], [100.0, 99])] == [[(0, 1)], [], []]
