"""Linear and quadratic discriminants of two classes. scikit-learn trains them; running one takes numpy alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from anatomykit.learning.perceptron import standard_scale

SHRINKAGE = 0.05


@dataclass(frozen=True)
class Discriminant:
    """Log odds as the quadratic `form` (f + 1, f + 1) of the features with a 1 appended."""

    form: np.ndarray

    @classmethod
    def train(cls, features: np.ndarray, positive: np.ndarray, quadratic: bool) -> Discriminant:
        from sklearn.covariance import ShrunkCovariance
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        mean, spread = standard_scale(features.astype(float))
        scaled = (features - mean) / spread
        form = np.zeros((len(mean) + 1,) * 2)
        if quadratic:
            for sign, members in ((1, scaled[positive]), (-1, scaled[~positive])):
                gaussian = ShrunkCovariance(shrinkage=SHRINKAGE).fit(members)
                centring = np.column_stack([np.eye(len(mean)), -gaussian.location_])
                form -= sign * centring.T @ gaussian.precision_ @ centring / 2
                form[-1, -1] += sign * (np.log(len(members)) + np.linalg.slogdet(gaussian.precision_)[1] / 2)
        else:
            linear = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=SHRINKAGE).fit(scaled, positive)
            form[-1] = np.append(linear.coef_[0], linear.intercept_)
        scaling = np.diag(np.append(1 / spread, 1))
        scaling[:-1, -1] = -mean / spread
        return cls(scaling.T @ form @ scaling)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The log odds of each row of `features`."""
        extended = np.column_stack([features, np.ones(len(features))])
        return (extended @ self.form * extended).sum(1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"form": self.form}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Discriminant:
        return cls(arrays["form"])
