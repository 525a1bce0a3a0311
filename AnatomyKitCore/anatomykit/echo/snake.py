"""The open, anchored region snake (Landgren, Overgaard and Heyden 2013), for all frames at once.

A curve runs from the septal anchor over the apex to the lateral one, as points (x, y) in window pixels.
"""

import numpy as np
from scipy import ndimage

from anatomykit.echo.outlines import filled
from anatomykit.echo.window import sample

POINTS = 65
STEPS = 70
SPEED = 1.2
CORE, REACH, LOCAL = 15, 25, 41  # sides of filters, in pixels of about 1 mm


def arch(anchors: np.ndarray, apexes: np.ndarray) -> np.ndarray:
    """A first guess (frames, POINTS, 2): a bullet's outline."""
    angle = np.linspace(0, np.pi, POINTS)[:, None]
    base = anchors.mean(1, keepdims=True)
    across = np.sign(np.cos(angle)) * np.abs(np.cos(angle)) ** 0.8 * (1 + 0.45 * np.sin(angle))
    return _evenly(base + across * (anchors[:, :1] - base) + np.sin(angle) * (apexes[:, None] - base))


def evolve(curves: np.ndarray, region: np.ndarray, tension: float) -> np.ndarray:
    """Descend du/dt = tension u'' + W n with the ends fixed. `region` is W from -1 to 1, stored as 0 to 255."""
    second = np.eye(POINTS, k=1) + np.eye(POINTS, k=-1) - 2 * np.eye(POINTS)
    second[[0, -1]] = 0
    relax = np.linalg.inv(np.eye(POINTS) - SPEED * tension * second)
    freedom = np.minimum(np.minimum(np.arange(POINTS), np.arange(POINTS)[::-1]) / 3, 1)[:, None]
    upward = _outward(curves[:, -1:] - curves[:, :1])
    for step in range(STEPS):
        force = sample(region, curves)[..., None] / 127.5 - 1
        curves = relax @ (curves + SPEED * freedom * force * _outward(np.gradient(curves, axis=1)))
        curves -= upward * ((curves - curves[:, :1]) * upward).sum(2, keepdims=True).clip(max=0)  # stay above the valve
        if step % 7 == 6:
            curves = _evenly(curves)
    return curves


def statistical_region(picture: np.ndarray, guess: np.ndarray, sector: np.ndarray) -> np.ndarray:
    """W for one frame: a log-likelihood ratio of two Gaussians, for blood within the guess and for wall around it.

    Their means follow the picture, as gain changes with depth and the two walls differ.
    """
    grey = ndimage.gaussian_filter(np.sqrt(picture[::2, ::2], dtype=np.float32), 1.2)
    inside, seen = filled(guess / 2, grey.shape), sector[::2, ::2]
    core, reach = ndimage.minimum_filter(inside, CORE), ndimage.maximum_filter(inside, REACH) & seen

    def local_mean(where: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(grey * where, LOCAL) / (ndimage.uniform_filter(where * 1.0, LOCAL) + 1e-6)

    blood, wall = local_mean(core), local_mean(reach & ~inside)
    variance = np.mean(np.square(grey - blood)[inside]) + 0.05 if inside.any() else 1
    ratio = np.maximum(wall - blood, 0) * ((blood + wall) / 2 - grey) / variance
    return (127.5 + 127.5 * np.where(core, 1, np.where(reach, np.tanh(ratio), -1))).astype(np.uint8)


def _outward(tangents: np.ndarray) -> np.ndarray:
    return tangents[..., ::-1] * [1, -1] / (np.linalg.norm(tangents, axis=-1, keepdims=True) + 1e-9)


def _evenly(curves: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(np.diff(curves, axis=1, prepend=curves[:, :1]), axis=2).cumsum(1)
    start = 2 * np.arange(len(curves))[:, None]
    have, wanted = lengths / (lengths[:, -1:] + 1e-9) + start, np.linspace(0, 1, POINTS) + start
    return np.stack([np.interp(wanted, have.ravel(), curves[..., axis].ravel()) for axis in (0, 1)], 2)
