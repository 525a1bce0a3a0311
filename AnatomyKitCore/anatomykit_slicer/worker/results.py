"""Writing a result, which needs packages that Slicer does not bundle."""

from typing import Protocol


class Writable(Protocol):
    def write(self, folder: str, /) -> None: ...


def write(result: Writable, folder: str) -> None:
    result.write(folder)
