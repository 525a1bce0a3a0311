"""Progress of long work. The library reports; a progress bar or Slicer's worker listens."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("progress listener", default=None)


@contextmanager
def reporting(listener: Listener | None) -> Iterator[None]:
    """Within this block, call `listener(stage, share of the whole job done)`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, done: float) -> None:
    if listener := _listener.get():
        listener(stage, done)


@contextmanager
def part(stage: str | None, start: float, end: float) -> Iterator[None]:
    """Run a step that fills the job from `start` to `end`; what it reports is scaled into that span.

    With no `stage`, the step's own names for its stages show.
    """
    outer = _listener.get()
    if stage:
        report(stage, start)
    with reporting(outer and (lambda inner, done: outer(stage or inner, start + done * (end - start)))):
        yield


def track(items: Collection[Item], stage: str, start: float = 0.0, end: float = 1.0) -> Iterator[Item]:
    for count, item in enumerate(items):
        report(stage, start + (end - start) * count / len(items))
        yield item
    report(stage, end)
