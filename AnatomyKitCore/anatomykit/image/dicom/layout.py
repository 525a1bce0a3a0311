"""Most slices of a series have their elements at the same bytes as an earlier slice, so they need no parsing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from pydicom.dataelem import RawDataElement

HEAD_BYTES = 8  # before a value: its tag, type and length, or for pixels the last two


class Layout(NamedTuple):
    """For each element: its keyword, where its value starts and ends, and the bytes before it."""

    places: tuple[tuple[str, int, int, bytes], ...]
    size: int

    @classmethod
    def of(cls, elements: Mapping[str, RawDataElement], start: bytes) -> Layout:
        """`start` is the file up to its pixels."""
        places = tuple(
            (
                keyword,
                each.value_tell,
                each.value_tell + each.length,
                start[each.value_tell - HEAD_BYTES : each.value_tell],
            )
            for keyword, each in elements.items()
        )
        return cls(places[::-1], len(start))

    def values_in(self, start: bytes) -> dict[str, bytes] | None:
        """None unless every element is where it was."""
        if not all(start[first - HEAD_BYTES : first] == head for _, first, _, head in self.places):
            return None
        return {keyword: start[first:last] for keyword, first, last, _ in self.places if first < last <= self.size}
