"""What passes between a run and the processes that work for it. Images never do: each process reads its own."""

from dataclasses import dataclass, field

from anatomykit import __version__
from anatomykit.batch import TIME_LIMIT_SECONDS
from anatomykit.batch.cases import Case, Fingerprint

WAITING, READING, COMPUTING, WRITING = "waiting", "reading", "computing", "writing"


@dataclass(frozen=True)
class Setup:
    """What all cases of a run share. A `model` of None is the shipped one."""

    application: str
    model: str | None
    output: str
    device: str | None = None
    time_limit: float = TIME_LIMIT_SECONDS
    debug: bool = False
    version: str = field(default_factory=lambda: __version__)


@dataclass(frozen=True)
class Job:
    """If `edited`, the case's labels were corrected, and only have to be measured again."""

    case: Case
    edited: bool = False


@dataclass(frozen=True)
class Outcome:
    """A case has failed if there is a `reason`."""

    folder: str
    fingerprint: Fingerprint | None = None
    reason: str = ""
    worth_retrying: bool = False
