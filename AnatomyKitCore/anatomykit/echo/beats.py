"""End-diastole and end-systole of each beat, from the cavity's size over time."""

from typing import NamedTuple

import numpy as np
import scipy

LEAST_CONTRACTION = 0.04  # of the largest volume
PROMINENCE = 0.45  # of the curve's range
EDGE_TOLERANCE = 0.12
STEEP = 0.7  # of the beat's fastest emptying
SYSTOLE_SECONDS = (0.1, 0.25)  # shorter than any, and long enough to be a whole one


class Beat(NamedTuple):
    end_diastole: int
    end_systole: int


def find_beats(volumes: np.ndarray, times: np.ndarray | None) -> list[Beat]:
    """A beat at the clip's edge counts only if the clip holds all of its emptying."""
    span = np.ptp(volumes)
    padded = np.pad(volumes, 1, constant_values=volumes.min() - span)
    peaks = scipy.signal.find_peaks(padded, prominence=PROMINENCE * span)[0] - 1
    beats = []
    for start, stop in zip(peaks.tolist(), [*peaks[1:].tolist(), len(volumes)]):
        end = start + int(volumes[start:stop].argmin())
        if volumes[start] - volumes[end] > max(PROMINENCE * span, LEAST_CONTRACTION * volumes[start]):
            beats.append(Beat(start, end))
    if len(volumes) == 2:
        return beats
    if times is not None:
        beats = [beat for beat in beats if np.ptp(times[list(beat)]) >= SYSTOLE_SECONDS[0]]
    return [beat for beat in beats if _is_whole(beat, beats, volumes, times)]


def _is_whole(beat: Beat, beats: list[Beat], volumes: np.ndarray, times: np.ndarray | None) -> bool:
    long_enough = times is not None and np.ptp(times[list(beat)]) >= SYSTOLE_SECONDS[1]
    last = len(volumes) - 1
    backwards = [Beat(last - each.end_systole, last - each.end_diastole) for each in reversed(beats)]
    cut_at_start = beat.end_diastole == 0 and _starts_late(volumes, beats, long_enough)
    return not (cut_at_start or (beat.end_systole == last and _starts_late(-volumes[::-1], backwards, long_enough)))


def _starts_late(volumes: np.ndarray, beats: list[Beat], long_enough: bool) -> bool:
    """The first frame is below later peaks or, if there is none to compare with, emptying is at full speed in it."""
    (_, end), *others = beats
    peak = np.median([volumes[each.end_diastole] for each in others]) if others else volumes[end:].max()
    emptying = -np.diff(volumes[: end + 1])
    at_rest = emptying[0] < (1 - STEEP) * emptying.max()
    if abs(volumes[0] - peak) <= EDGE_TOLERANCE * np.ptp(volumes) * (2 if at_rest else 1):
        return False
    return bool(volumes[0] < peak or (emptying[0] > STEEP * emptying.max() and not long_enough))
