"""Small fully connected networks. scikit-learn trains them; running one takes numpy alone."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

BATCH = 256
SCHEDULE = ((3e-3, 0.5), (8e-4, 0.3), (1.5e-4, 0.2))  # learning rate, share of the epochs


def standard_scale(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and spread of each column; a constant column has a spread of 1."""
    spread = features.std(0)
    return features.mean(0), np.where(spread > 1e-6, spread, 1)


@dataclass(frozen=True)
class Perceptron:
    """Layers with rectified units between them, and one output. The last row of a layer is its bias."""

    layers: tuple[np.ndarray, ...]

    @classmethod
    def train(
        cls, features: np.ndarray, targets: np.ndarray, hidden: tuple[int, ...], epochs: int, decay: float = 1e-4
    ) -> Perceptron:
        """Boolean `targets` give a network whose output is their log odds; others, one that predicts them."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        mean, spread = standard_scale(features)
        scaled = ((features - mean) / spread).astype(np.float32, copy=False)
        kind: Any = MLPClassifier if targets.dtype == bool else MLPRegressor
        network = kind(hidden_layer_sizes=hidden, alpha=decay, batch_size=min(BATCH, len(scaled)), warm_start=True)
        network.set_params(random_state=np.random.RandomState(0), n_iter_no_change=epochs + len(SCHEDULE))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the budget is a count of epochs
            for rate, share in SCHEDULE:
                network.set_params(learning_rate_init=rate, max_iter=max(round(share * epochs), 1))
                network.fit(scaled, targets if targets.dtype == bool else targets.astype(np.float32))
        layers = [np.vstack(pair) for pair in zip(network.coefs_, network.intercepts_)]
        layers[0][:-1] /= spread[:, None]
        layers[0][-1] -= mean @ layers[0][:-1]
        return cls(tuple(layer.astype(np.float32) for layer in layers))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """One value for each row of `features`."""
        values = features.astype(np.float32, copy=False)
        for layer in self.layers[:-1]:
            values = np.maximum(values @ layer[:-1] + layer[-1], 0)
        return (values @ self.layers[-1][:-1] + self.layers[-1][-1])[:, 0].astype(float)

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"layer{n}": layer for n, layer in enumerate(self.layers)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Perceptron:
        return cls(tuple(arrays[f"layer{n}"] for n in range(len(arrays))))
