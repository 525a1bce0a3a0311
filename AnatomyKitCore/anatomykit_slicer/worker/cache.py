"""The worker's memory of slow work, found by content."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

from anatomykit.image import Image

Value = TypeVar("Value")


def fingerprint(image: Image) -> Hashable:
    voxels = hashlib.sha1(np.ascontiguousarray(image.array).data, usedforsecurity=False).digest()
    return voxels, image.array.dtype.str, image.grid.shape, image.grid.affine.tobytes()


class Latest(Generic[Value]):
    """Keeps one value, and lets it go before computing the next, so that two never fill the memory."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Value] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._kept:
            self._kept.clear()
            self._kept[key] = compute()
        return self._kept[key]
