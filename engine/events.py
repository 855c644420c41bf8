"""What a run tells its listener."""

from typing import Literal

from engine.frozen import frozen
from engine.report import Amounts, Delivery, JobReport, PlanSummary


@frozen
class Planned:
    """The plan's summary. It comes again when a widened type makes for a new plan."""

    plan: PlanSummary


@frozen
class JobChanged:
    job: str
    report: JobReport


@frozen
class Progress:
    #: Bytes of input.
    done: int
    total: int
    #: How far each job is, from 0 to 1.
    jobs: dict[str, float]
    counters: dict[str, dict[str, Amounts]]


@frozen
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


@frozen
class RoundEnded:
    job: str
    round: int
    counters: Amounts


@frozen
class Logged:
    job: str
    text: str


@frozen
class Warned:
    text: str


@frozen
class Delivering:
    """How all the deliveries stand."""

    deliveries: list[Delivery]


Event = Planned | JobChanged | Progress | TaskEnded | RoundEnded | Logged | Warned | Delivering
