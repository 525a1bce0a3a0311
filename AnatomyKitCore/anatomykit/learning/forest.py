"""A random forest (Breiman 2001), grown by scikit-learn and kept as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from anatomykit.device import each
from anatomykit.learning.model_files import Arrays

DEEPEST = 40
CHUNK = 8192


@dataclass(frozen=True, eq=False)
class Forest:
    """All trees' nodes in one list. Node n leads to `children[n, x[feature[n]] > threshold[n]]`; a leaf, to itself."""

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray

    @classmethod
    def fit(
        cls, features: np.ndarray, targets: np.ndarray, trees: int = 24, depth: int = 12, smallest_leaf: int = 10
    ) -> Forest:
        """Learn `targets` (n) from `features` (n, f). Targets of 0 and 1 give probabilities."""
        from sklearn.ensemble import RandomForestRegressor

        grown = RandomForestRegressor(
            trees,
            max_depth=min(depth, DEEPEST),
            min_samples_leaf=smallest_leaf,
            max_features="sqrt",
            max_samples=max(1, len(targets) // 2),
            n_jobs=torch.get_num_threads(),
            random_state=0,
        ).fit(features, targets)
        parts = [estimator.tree_ for estimator in grown.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in parts[:-1]])
        children = np.vstack([np.stack([t.children_left, t.children_right], 1) + r for t, r in zip(parts, roots)])
        feature = np.concatenate([tree.feature for tree in parts])
        children[feature < 0] = np.flatnonzero(feature < 0)[:, None]
        return cls(
            roots.astype(np.int32),
            children.astype(np.int32),
            feature.clip(min=0).astype(np.int32),
            np.concatenate([tree.threshold for tree in parts]).astype(np.float32),
            np.concatenate([tree.value[:, 0, 0] for tree in parts]).astype(np.float32),
        )

    def predict(self, features: Tensor) -> Tensor:
        """The trees' mean for each row of `features` (n, f)."""
        roots, children, feature, threshold, value = (
            torch.from_numpy(array).to(features.device).flatten() for array in self.arrays().values()
        )

        def descend(rows: Tensor) -> Tensor:
            starts = torch.arange(len(rows), dtype=torch.int32, device=rows.device).mul_(rows.shape[1])
            starts, nodes, flat = starts.repeat(len(roots)), roots.repeat_interleave(len(rows)), rows.flatten()
            for _ in range(DEEPEST):
                seen = flat.index_select(0, feature.index_select(0, nodes).add_(starts))
                branch = torch.add(seen > threshold.index_select(0, nodes), nodes, alpha=2)
                nodes, before = children.index_select(0, branch), nodes
                if torch.equal(nodes, before):
                    break
            return value.index_select(0, nodes).view(len(roots), len(rows)).mean(0)

        return torch.cat(list(each(descend, features.float().split(CHUNK))))

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, feature_count: int) -> Forest:
        """Raises ValueError or KeyError if they are no forest over this many features."""
        roots, children, feature = (arrays[key].astype(np.int32) for key in ("roots", "children", "feature"))
        threshold, value = (arrays[key].astype(np.float32) for key in ("threshold", "value"))
        count = len(value)
        shaped = children.shape == (count, 2) and feature.shape == threshold.shape == value.shape
        limits = ((roots, count), (children, count), (feature, feature_count))
        if not (shaped and np.isfinite(value).all() and all(0 <= a.min() <= a.max() < end for a, end in limits)):
            raise ValueError("its forest is not valid")
        return cls(roots, children, feature, threshold, value)
