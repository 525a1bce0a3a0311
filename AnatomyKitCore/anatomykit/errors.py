"""The one error that users are meant to see."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot be used, told in one sentence: the file, the cause and the remedy."""

    def __init__(self, source: object, cause: str, remedy: str) -> None:
        super().__init__(str(source), cause, remedy)

    def __str__(self) -> str:
        return "{}: {}; {}.".format(*self.args)

    @property
    def reason(self) -> str:
        """Without the file's name and a parser's own words, either of which may name a patient."""
        _, cause, remedy = self.args
        cause = re.sub(r" \(.*\)$", "", cause) if self.__cause__ else cause
        return f"{cause}; {remedy}."


def check_choice(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"{kind} '{name}'", "there is none of that name", f"choose one of {', '.join(known)}")


@contextmanager
def blaming(source: object, cause: str, remedy: str) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        raise InputError(source, f"{cause} ({lines[-1].strip()[:120]})", remedy) from error
