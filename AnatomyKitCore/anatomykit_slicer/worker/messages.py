"""How Slicer and its worker talk: files in a folder that only the user can open.

Arrays cross as raw bytes beside the pickle, so the two sides may run different versions of numpy. Both directions
are generators that pause after each chunk, which lets Slicer's window stay alive.
"""

import io
import pickle
from collections.abc import Generator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")

REQUEST = "request"
REPLY = "reply"
EVENTS = "events.jsonl"  # {"pid"} once, then {"stage", "done"} as the work goes on
WANTED = "wanted"  # the worker ends when this file goes
CHUNK_BYTES = 4 * 2**20


def send(path: Path, value: object) -> Generator[None, None, None]:
    """`path` appears only when the whole message is there."""
    arrays: list[np.ndarray] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, item: object) -> int | None:
            if not isinstance(item, np.ndarray | np.generic):
                return None
            arrays.append(np.asarray(item))
            return len(arrays) - 1

    body = io.BytesIO()
    Pickler(body).dump(value)
    unfinished = path.with_suffix(".unfinished")
    with unfinished.open("wb") as stream:
        pickle.dump(([(array.shape, array.dtype.str) for array in arrays], body.getvalue()), stream)
        for array in arrays:
            for chunk in _chunks(array):
                stream.write(np.ascontiguousarray(chunk).data)
                yield
    unfinished.replace(path)


def receive(path: Path) -> Generator[None, None, Any]:
    """Read a message and delete it."""
    try:
        with path.open("rb") as stream:
            layouts, body = pickle.load(stream)
            arrays = [np.empty(shape, kind) for shape, kind in layouts]
            for array in arrays:
                for chunk in _chunks(array):
                    stream.readinto(chunk.data)
                    yield
    finally:
        path.unlink()

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return arrays[number][()]

    return Unpickler(io.BytesIO(body)).load()


def finish(steps: Generator[Any, None, Value]) -> Value:
    """Run a generator to its end without pausing, and give what it returns."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def _chunks(array: np.ndarray) -> list[np.ndarray]:
    array = np.atleast_1d(array)
    rows = max(1, CHUNK_BYTES * len(array) // max(array.nbytes, 1))
    return [array[start : start + rows] for start in range(0, len(array), rows)] if array.size else []
