"""What a run tells its listener."""

from dataclasses import dataclass
from typing import Literal

from engine.report import Amounts, Delivery, JobReport, PlanSummary


@dataclass(frozen=True)
class Planned:
    """The plan's summary. It comes again when a widened type makes for a new plan."""

    plan: PlanSummary


@dataclass(frozen=True)
class JobChanged:
    job: str
    report: JobReport


@dataclass(frozen=True)
class Progress:
    #: Bytes of input.
    done: int
    total: int
    #: How far each job is, from 0 to 1.
    jobs: dict[str, float]
    counters: dict[str, dict[str, Amounts]]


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
    counters: Amounts


@dataclass(frozen=True)
class Logged:
    job: str
    text: str


@dataclass(frozen=True)
class Warned:
    text: str


@dataclass(frozen=True)
class Delivering:
    """How all the deliveries stand."""

    deliveries: list[Delivery]


Event = Planned | JobChanged | Progress | TaskEnded | RoundEnded | Logged | Warned | Delivering
