"""Finding the sac near the fused distances' surface, from the scores of candidates in its local frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from anatomykit import progress
from anatomykit.atlas.pericardium import features
from anatomykit.atlas.pericardium.distances import Prior
from anatomykit.atlas.pericardium.features import STEP_MM, describe
from anatomykit.atlas.pericardium.network import OFFSETS, RayNetwork
from anatomykit.atlas.pericardium.search import broad_trend, cut_surface, fit_surface
from anatomykit.atlas.pericardium.surface import RAYS, Surface, directions
from anatomykit.image.volume import Volume
from anatomykit.learning.forest import Forest
from anatomykit.learning.model_files import Arrays

STAGE = "pericardium"  # its name in a model
FOREST_STEPS = np.arange(-24, 25, 2)
FOREST_FEATURES = features.COUNT + 6
FOREST_FLOOR, NETWORK_FLOOR = 0.2, 0.002  # added to every score, so that no candidate is ruled out
FOREST_STEP_COST = 0.2
# Each pass's cost of a step in the cut, and its preference per millimetre for inner candidates: strands and vessels
# that look like the sac lie outside it.
PASSES = ((0.6, 0.2), (0.6, 0.2), (0.3, 0.4), (0.3, 0.0), (0.3, 0.0))


@dataclass(frozen=True, eq=False)
class Detector:
    """Both take a scan in Hounsfield units. The network's surface is moved outwards by `margin_mm` at the end."""

    forest: Forest
    network: RayNetwork
    margin_mm: float = 0.0

    def arrays(self) -> dict[str, np.ndarray]:
        weights = {f"network_{key}": value.contiguous().numpy() for key, value in self.network.state_dict().items()}
        trees = {f"forest_{key}": array for key, array in self.forest.arrays().items()}
        return {**trees, **weights, "margin_mm": np.array([self.margin_mm])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Detector:
        def part(prefix: str) -> dict[str, np.ndarray]:
            return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}

        network = RayNetwork()
        network.load_state_dict({key: torch.tensor(array) for key, array in part("network_").items()})
        return cls(Forest.from_arrays(part("forest_"), FOREST_FEATURES), network, arrays["margin_mm"].item())

    def by_forest(self, scan: Volume, prior: Prior) -> Surface:
        rows = torch.from_numpy(forest_features(scan, prior)).flatten(0, 1)
        scores = _in_view(self.forest.predict(rows).view(RAYS, -1).double().numpy(), scan, prior.surface)
        offsets = STEP_MM * FOREST_STEPS
        start = offsets[cut_surface(-np.log(scores + FOREST_FLOOR), FOREST_STEP_COST)]
        return fit_surface(prior.surface, offsets, scores, start, prior.surface)

    def by_network(self, scan: Volume, prior: Prior) -> Surface:
        """Each pass looks from the last one's surface, along which the sac stands out further from the noise."""
        surface = prior.surface
        for number, (step_cost, inwards) in enumerate(progress.track(PASSES, "Following the sac")):
            scores = self.network.probabilities(scan, surface) * np.exp(-inwards * OFFSETS)
            scores = _in_view(scores / scores.sum(1, keepdims=True), scan, surface)
            costs = -np.log(ndimage.uniform_filter1d(scores, 3, 1)[:, ::2] + NETWORK_FLOOR)
            surface = fit_surface(surface, OFFSETS, scores, OFFSETS[::2][cut_surface(costs, step_cost)], prior.surface)
            if number == 0:
                surface = broad_trend(surface, prior.surface)
        return surface.moved(np.full(RAYS, self.margin_mm))


def forest_features(scan: Volume, prior: Prior) -> np.ndarray:
    """The scan's features, the candidate's distance in mm and in the atlases' spread, and its side of the heart."""
    offsets, spread = STEP_MM * FOREST_STEPS, prior.spread[:, None]
    known = np.broadcast_arrays(offsets, offsets / (spread + 1), spread, *directions().T[..., None])
    return np.concatenate([describe(scan, prior.surface, FOREST_STEPS), np.stack(known, -1)], -1, dtype=np.float32)


def _in_view(scores: np.ndarray, scan: Volume, surface: Surface) -> np.ndarray:
    """Out of view, all candidates are alike."""
    return np.where(scan.grid.contains(surface.points)[:, None], scores, 0.0)
