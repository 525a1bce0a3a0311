"""Training examples that vary as hearts, scanners and their settings do."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from anatomykit.echo.learned.network import (
    ATRIUM,
    BACKGROUND,
    CAVITY,
    FOUR_CHAMBER,
    MIRRORED_FOUR_CHAMBER,
    MYOCARDIUM,
    NOT_APICAL,
    SIDE,
)
from anatomykit.echo.learned.tracings import Tracing

UNKNOWN_VIEW = -100
FINE = (np.stack(np.meshgrid(*[np.arange(2 * SIDE, dtype=np.float32)] * 2), -1) + 0.5) / SIDE - 1
X, Y = np.moveaxis(FINE[::2, ::2] + 0.5 / SIDE, -1, 0)


class Example(NamedTuple):
    grey: np.ndarray  # (1, SIDE, SIDE)
    shares: np.ndarray  # of each tissue in each pixel (4, SIDE, SIDE)
    traced: np.ndarray  # which tissues the tracing tells apart (4,)
    hinges: np.ndarray
    view: int


def example(tracing: Tracing, random: np.random.Generator) -> Example:
    """Most are close-ups, as the network outlines; the others are whole sectors, as it first sees a cine."""
    kind = random.choice(["apical", "mirrored", "sideways", "inverted"], p=[0.85, 0.08, 0.045, 0.025])
    turn = {"sideways": random.choice([-1, 1]) * random.uniform(1.0, 2.1), "inverted": np.pi}.get(kind, 0)
    mirrored = kind == "mirrored" or (turn != 0 and random.random() < 0.5)
    whole = random.random() < (0.13 if kind == "apical" else 0.5)
    grey, shares, hinges = _warped(tracing, turn, mirrored, whole, random)
    if random.random() < 0.08:
        grey = _painted(grey, shares, 0 if tracing.view != FOUR_CHAMBER or turn else 1 if mirrored else -1, random)
    if kind == "sideways" or (not turn and random.random() < 0.15):
        grey = grey * (np.abs(X - random.normal(0, 0.1)) < random.uniform(0.6, 1.1) * (Y + random.uniform(0.8, 1.4)))
    if random.random() < 0.12:
        grey = grey * (hinges[:, 1].max() + random.uniform(-0.03, 0.3) > Y)
    view = UNKNOWN_VIEW if tracing.view is None else tracing.view + mirrored * MIRRORED_FOUR_CHAMBER
    traced = np.bincount(tracing.labels.ravel(), minlength=4) > 0
    grey = _other_scanner(_obscured(grey, shares, random), random)
    return Example(grey[None].astype(np.float32), shares, traced, hinges, NOT_APICAL if turn else view)


def _warped(
    tracing: Tracing, turn: float, mirrored: bool, whole: bool, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cavity = np.argwhere(tracing.labels[::2, ::2] == CAVITY)[:, ::-1] * 2 * tracing.pixel
    base = tracing.hinges.mean(0)
    apex = cavity[np.linalg.norm(cavity - base, axis=1).argmax()]
    length = np.linalg.norm(apex - base)
    half = length * (random.uniform(0.95, 1.6) if whole else random.uniform(0.66, 0.95))
    centre = (apex + base) / 2 + half * (random.normal([0, 0.15], 0.13) if whole else random.normal([0, 0.04], 0.05))
    angle, width = turn + random.normal(0, 0.14), np.exp(random.normal(-0.02, 0.09))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = half * rotation * [-width if mirrored else width, 1]
    points = FINE @ matrix.T.astype(np.float32) + centre.astype(np.float32)
    if random.random() < 0.35:  # bend the septum either way
        middle = 0.55 * tracing.hinges[0] + 0.45 * apex - [0.1 * length, 0]
        reach = np.square((points - middle.astype(np.float32)) / np.float32(0.17 * length))
        points[..., 0] += random.uniform(-0.13, 0.09) * length * np.exp(-(reach[..., 0] / 1.5 + reach[..., 1]) / 2)
    grid = torch.from_numpy(((points / tracing.pixel + 0.5) * 2 / tracing.grey.shape[::-1] - 1).astype(np.float32))
    planes = np.stack([tracing.grey / tracing.grey.max(), *(tracing.labels == tissue for tissue in (1, 2, 3))])
    sampled = functional.grid_sample(torch.from_numpy(planes.astype(np.float32))[None], grid[None], align_corners=False)
    grey, *tissues = functional.avg_pool2d(sampled, 2)[0].numpy()
    hinges = np.linalg.solve(matrix, (tracing.hinges - centre).T).T[:: -1 if mirrored else 1]
    return grey.clip(0), np.stack([1 - np.sum(tissues, 0), *tissues]), hinges.astype(np.float32)


def _noise(grain: float | tuple[float, float], random: np.random.Generator) -> np.ndarray:
    noise = ndimage.gaussian_filter(random.standard_normal((SIDE, SIDE), np.float32), grain)
    return noise / noise.std()


def _blob(x: float, y: float, width: float, height: float) -> np.ndarray:
    return np.exp(-np.square((X - x) / width) - np.square((Y - y) / height))


def _painted(grey: np.ndarray, shares: np.ndarray, right_heart_side: int, random: np.random.Generator) -> np.ndarray:
    """Speckle on flat tissues, so that the network also follows plain edges, as a phantom has them."""
    blood = shares[CAVITY] + shares[ATRIUM]
    shift = right_heart_side * (shares[CAVITY] + shares[MYOCARDIUM] / 2).sum(1).max() * random.uniform(0.7, 1)
    right_heart = ndimage.shift(blood, (random.uniform(0, 8), shift), order=0) * shares[BACKGROUND]
    blood = blood + right_heart * abs(right_heart_side)
    wall = np.maximum(shares[MYOCARDIUM], (1 - blood) * ndimage.maximum_filter(blood, random.integers(3, 14)))
    dark = random.uniform(0.02, 0.2)
    flat = dark * blood + 0.7 * wall + random.uniform(dark, 0.6) * (1 - blood - wall)
    speckle = np.exp(random.uniform(0.05, 0.35) * _noise((0.5, random.uniform(0.5, 1.5)), random))
    return (flat * speckle * (grey > 0)).clip(0, 1)


def _obscured(grey: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Uneven gain, dropout, blood blanked by colour flow, a cannula at the apex, and drawn lines."""
    grey = grey * np.exp(random.normal(0, 0.2) * X + random.normal(0, 0.25) * Y)
    if random.random() < 0.3:
        grey = grey * (
            1 - random.uniform(0.3, 0.9) * _blob(*random.uniform(-0.6, 0.6, 2), *random.uniform(0.1, 0.4, 2))
        )
    if random.random() < 0.1:
        flow = _blob(*random.normal([0, 0.3], 0.2), *random.uniform(0.15, 0.6, 2)) + 0.1 * _noise(3, random) > 0.4
        grey = grey * (1 - flow * (shares[CAVITY] + shares[ATRIUM]))
    if random.random() < 0.06 and (cavity := shares[CAVITY] > 0.5).any():
        top = Y[cavity].argmin()
        grey = np.maximum(grey, _blob(X[cavity][top], Y[cavity][top] + 0.05, 0.1, random.uniform(0.08, 0.2)))
    if random.random() < 0.1:
        angle = random.uniform(0, np.pi)
        grey = np.where(np.abs(X * np.cos(angle) + Y * np.sin(angle) - random.normal(0, 0.5)) < 0.008, 0.7, grey)
    return grey.clip(0, 1.1)


def _other_scanner(grey: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if random.random() < 0.25:
        grey = ndimage.gaussian_filter(grey, random.uniform(0.3, 1.1, 2))
    if random.random() < 0.4:
        grey = grey * np.exp(random.uniform(0, 0.2) * _noise((0.5, random.uniform(0.5, 1.5)), random))
    if random.random() < 0.35:  # a narrow dynamic range, which turns blood and faint walls black
        blood = np.average(grey, weights=_blob(0, 0, 0.15, 0.3))
        grey = (grey - random.uniform(0.3, 1.2) * min(blood, 0.4 * grey.max())).clip(0)
    return grey.clip(0) ** np.exp(random.normal(0.1, 0.3))
