"""What a run tells its listener."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Planned:
    """The plan's summary. It comes again when a widened type makes for a new plan."""

    plan: dict[str, Any]


@dataclass(frozen=True)
class JobChanged:
    job: str
    #: The job's entry in run.json.
    report: dict[str, Any]


@dataclass(frozen=True)
class Progress:
    #: Bytes of input.
    done: int
    total: int
    #: How far each job is, from 0 to 1.
    jobs: dict[str, float]
    counters: dict[str, dict[str, dict[str, Any]]]


@dataclass(frozen=True)
class TaskEnded:
    stage: int
    task: int
    jobs: tuple[str, ...]
    round: int | None
    attempt: int
    worker: str
    started: float
    ended: float
    bytes: int
    outcome: Literal["succeeded", "failed", "lost"]


@dataclass(frozen=True)
class RoundEnded:
    job: str
    round: int
    counters: dict[str, Any]


@dataclass(frozen=True)
class Logged:
    job: str
    text: str


@dataclass(frozen=True)
class Warned:
    text: str


Event = Planned | JobChanged | Progress | TaskEnded | RoundEnded | Logged | Warned
