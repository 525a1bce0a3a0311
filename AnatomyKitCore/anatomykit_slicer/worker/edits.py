"""Telling a user's edits from AnatomyKit's own labels, over any number of refinements."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from anatomykit import InputError
from anatomykit.errors import blaming
from anatomykit.image import Grid, Segmentation, Structure
from anatomykit.image.combining import choose, differences
from anatomykit_slicer.worker.drawing import Drawing

Solver = Callable[[Segmentation, Segmentation], Segmentation]


@dataclass(frozen=True)
class History:
    """`shown` is the latest result. `unedited` is the same, except that edited voxels have what they had before."""

    shown: Segmentation
    unedited: Segmentation

    def before(self, edited: Segmentation) -> Segmentation:
        """Labels that differ from `edited` wherever the user has painted or erased, now or in an earlier round."""
        return choose(differences(self.shown, edited), self.shown, self.unedited)

    def to_text(self) -> str:
        """Run lengths in an npz file, as base64. Scenes keep this, so it changes only with the record's version."""
        arrays = {"shape": np.array(self.shown.grid.shape), **_runs("shown", self.shown)}
        if self.unedited is not self.shown:
            arrays |= _runs("unedited", self.unedited)
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **arrays)  # type: ignore[arg-type]
        return base64.b64encode(buffer.getvalue()).decode()

    @classmethod
    def from_text(cls, text: str, grid: Grid, structures: tuple[Structure, ...], source: str) -> History:
        with blaming(source, "its record of the unedited labels is damaged", "press Apply for a new result"):
            arrays = dict(np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False))
            labels = [0, *(structure.label for structure in structures)]
            if tuple(arrays["shape"]) != grid.shape:
                raise InputError(source, "its volume has been cropped or resampled", "press Apply for a new result")

            def read(name: str) -> Segmentation:
                values = arrays[f"{name}_values"] * np.isin(arrays[f"{name}_values"], labels)
                layers = np.repeat(values, arrays[f"{name}_lengths"]).reshape(-1, *grid.shape)
                return Segmentation(tuple(layers), grid, structures, source)

            shown = read("shown")
            return cls(shown, read("unedited") if "unedited_values" in arrays else shown)


def refined(drawing: Drawing, grid: Grid, history: str, solve: Solver) -> History:
    """Solve again around the user's edits. Whatever `solve` gives, no edited voxel changes.

    Segments that the user deleted stay deleted, and nothing grows into one that the user added.
    """
    after = drawing.only(from_result=True).on(grid)
    past = History.from_text(history, grid, after.structures, drawing.source)
    before = past.before(after)
    held = differences(before, after)
    if not held.any():
        raise InputError(drawing.source, "it has no edits to refine from", "press Edit and correct a few slices first")
    own = drawing.only(from_result=False).on(grid).flattened().array != 0
    shown = choose(held | own, after, solve(before, after))
    return History(shown, choose(held, before, shown))


def _runs(name: str, segmentation: Segmentation) -> dict[str, np.ndarray]:
    values, lengths = [], []
    for layer in segmentation.layers:
        flat = layer.ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        values.append(flat[starts])
        lengths.append(np.diff(starts, append=flat.size).astype(np.uint32))
    return {f"{name}_values": np.concatenate(values), f"{name}_lengths": np.concatenate(lengths)}
