"""The active shape model of the whole kidney.

The strongest edge along a normal would follow a scar inwards. So a network reads the profiles at a landmark and at its
neighbours, and says how far along the normal the border of the whole kidney lies.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from anatomykit import progress
from anatomykit.kidney import contour
from anatomykit.kidney.blobs import Blob
from anatomykit.kidney.closeup import Closeup
from anatomykit.kidney.contour import LANDMARKS, mirrored
from anatomykit.learning.perceptron import Perceptron
from anatomykit.shape import PointModel, active_shape_search

DEPTHS = np.array([-0.3, -0.22, -0.16, -0.11, -0.07, -0.035, 0, 0.035, 0.07, 0.11, 0.16, 0.23])  # of the size
NEIGHBOURS = np.add.outer(np.arange(LANDMARKS), [-10, -7, -4, -2, 0, 2, 4, 7, 10, LANDMARKS // 2]) % LANDMARKS
PLACE = np.column_stack(
    [wave(turns * np.arange(LANDMARKS) * 2 * np.pi / LANDMARKS) for wave in (np.cos, np.sin) for turns in (1, 2)]
)
JITTER = (1.0, 0.3)  # for each network, how far its training outlines are disturbed
STEPS_PER_NETWORK = 2
LANDMARK_NOISE = 0.02
LANDMARKS_PER_TRY = 16
TRIES_PER_KIDNEY, MOST_TRIES = 40, 20_000


@dataclass(frozen=True)
class MarkedKidney:
    """The `blob` from which the search starts, and the `ring` at which it should end."""

    closeup: Closeup
    blob: Blob
    side: str
    ring: np.ndarray


@dataclass(frozen=True)
class OutlineModel:
    """`shapes` is of left kidneys, and `networks` run from coarse to fine.

    `margins` move each landmark outwards at the end, by a share of the size, to where a clinic draws its outlines.
    """

    shapes: PointModel
    networks: tuple[Perceptron, ...]
    margins: np.ndarray

    def fit(self, closeup: Closeup, blob: Blob, side: str) -> np.ndarray:
        ring = self._search(closeup, side, _start(blob, side), self.networks)
        return ring + contour.size(ring) * self.margins[:, None] * contour.normals(ring)

    def adapted(self, kidneys: Sequence[MarkedKidney]) -> OutlineModel:
        """With the shapes and margins of these kidneys. The networks stay: they need more scans than a clinic has."""
        model = OutlineModel(_shapes(kidneys), self.networks, np.zeros(LANDMARKS))
        misses = [_distances(model.fit(kidney.closeup, kidney.blob, kidney.side), kidney.ring) for kidney in kidneys]
        return replace(model, margins=0.1 * ndimage.gaussian_filter1d(np.median(misses, 0), 2, mode="wrap"))

    @classmethod
    def train(cls, kidneys: Sequence[MarkedKidney]) -> OutlineModel:
        """Each network learns from disturbed copies of the outlines that those before it reach."""
        rng = np.random.default_rng(0)
        model = cls(_shapes(kidneys), (), np.zeros(LANDMARKS))
        rings = [_start(kidney.blob, kidney.side) for kidney in kidneys]
        tries = min(TRIES_PER_KIDNEY * len(kidneys), MOST_TRIES)
        for jitter in progress.track(JITTER, "Learning outlines"):
            rings = [model._search(k.closeup, k.side, ring, model.networks[-1:]) for k, ring in zip(kidneys, rings)]
            features, targets = [], []
            for n in (np.arange(tries) % len(kidneys)).tolist():
                ring, chosen = _disturbed(rings[n], jitter * rng.random(), rng), rng.permutation(LANDMARKS)
                features.append(_features(kidneys[n].closeup, ring, kidneys[n].side)[chosen[:LANDMARKS_PER_TRY]])
                targets.append(_distances(ring, kidneys[n].ring)[chosen[:LANDMARKS_PER_TRY]])
            network = Perceptron.train(np.vstack(features), np.concatenate(targets), (96, 48), epochs=12, decay=0.02)
            model = replace(model, networks=(*model.networks, network))
        return model

    def _search(self, closeup: Closeup, side: str, ring: np.ndarray, networks: Sequence[Perceptron]) -> np.ndarray:
        steps = [partial(_step, network, closeup, side) for network in networks for _ in range(STEPS_PER_NETWORK)]
        return mirrored(active_shape_search(self.shapes, mirrored(ring, side), steps, LANDMARK_NOISE), side)


def _shapes(kidneys: Sequence[MarkedKidney]) -> PointModel:
    return PointModel.train(np.array([mirrored(kidney.ring, kidney.side) for kidney in kidneys]), explained=0.997)


def _start(blob: Blob, side: str) -> np.ndarray:
    return contour.landmarks(blob.ring(1.05), side)


def _step(network: Perceptron, closeup: Closeup, side: str, points: np.ndarray) -> tuple[np.ndarray, None]:
    ring = mirrored(points, side)
    moves = np.clip(network(_features(closeup, ring, side)), -2, 2) * 0.1 * contour.size(ring)
    return mirrored(contour.landmarks(ring + moves[:, None] * contour.normals(ring), side), side), None


def _features(closeup: Closeup, ring: np.ndarray, side: str) -> np.ndarray:
    """For each landmark: profiles, how the outline bends there, its place on the ring, and the noise."""
    normals, size = contour.normals(ring), contour.size(ring)
    profiles = np.arcsinh(closeup.across(ring, DEPTHS) / 0.4)
    bends = np.einsum("nkd,nd->nk", ring[NEIGHBOURS] - ring[:, None], normals) / size
    parts = [profiles[NEIGHBOURS].reshape(LANDMARKS, -1), bends, PLACE, mirrored(normals, side)]
    return np.column_stack([*parts, np.full(LANDMARKS, min(closeup.noise, 0.1))]).astype(np.float32)


def _distances(ring: np.ndarray, target: np.ndarray) -> np.ndarray:
    """How far each landmark must move along its normal, in tenths of the size."""
    steps = contour.evenly(contour.closed(target), 4 * LANDMARKS) - ring[:, None]
    nearest = steps[np.arange(LANDMARKS), np.einsum("nkd,nkd->nk", steps, steps).argmin(1)]
    return np.clip((nearest * contour.normals(ring)).sum(1) / (0.1 * contour.size(ring)), -2, 2)


def _disturbed(ring: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    centre = ring.mean(0)
    matrix = np.eye(2) * (1 + amount * rng.normal(0, 0.1)) + amount * rng.normal(0, 0.08, (2, 2))
    waves = PLACE @ rng.normal(0, 0.025, (PLACE.shape[1], 2)) + rng.normal(0, 0.05, 2)
    return centre + (ring - centre) @ matrix + amount * contour.size(ring) * waves
