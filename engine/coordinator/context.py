"""What every part of the coordinator shares during a run."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from engine import limits
from engine.coordinator.log import RunLog
from engine.coordinator.reuse.memory import Memory
from engine.events import Event, Warned
from engine.executors.base import Executor
from engine.ids import JobId
from engine.inputs import Place, Source, Widen
from engine.report import Delivery
from engine.task.messages import Failure, Resources
from engine.workflow.model import Checked, CheckedJob


@dataclass(eq=False)
class InputChange(Exception):
    """Some files have shown that an input must be read in another way."""

    input: str
    #: One of the jobs that were reading them.
    job: CheckedJob
    files: frozenset[str]


@dataclass(eq=False)
class Replan(InputChange):
    """A late value doesn't fit a guessed type."""

    widen: Widen
    place: Place


@dataclass(eq=False)
class Reopened(InputChange):
    """A streamed file ends in rows that are not data."""

    source: Source


class Note(NamedTuple):
    """A warning that came up while an input was read, which a job that is reused repeats."""

    text: str
    input: str
    #: If any, it is only for jobs that read one of them.
    columns: frozenset[str] = frozenset()


@dataclass
class RunContext:
    checked: Checked
    executor: Executor
    resources: Resources
    split_size: int | None
    emit: Callable[[Event], None]
    log: RunLog
    memory: Memory
    deliveries: list[Delivery] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: For each stage that has begun, the bytes that are done and the bytes in all.
    progress: dict[int, tuple[int, int]] = field(default_factory=dict)
    #: By stage and by its input's id: the bytes and the pace file of each task not yet taken in.
    begun: dict[int, dict[int, tuple[int, Path]]] = field(default_factory=dict)
    #: The jobs whose answer depends on an ambiguity.
    stops: dict[JobId, Failure] = field(default_factory=dict)
    notes: dict[JobId, list[Note]] = field(default_factory=dict)
    bytes_read: int = 0
    #: By what they were reused for, so that a scan which starts again doesn't count twice.
    bytes_reused: dict[object, int] = field(default_factory=dict)
    bytes_unmerged: int = 0

    def __post_init__(self) -> None:
        #: Each slot has its next task waiting, in case the coordinator is busy with a commit.
        self.slots = asyncio.Semaphore(2 * self.executor.slots)

    def note(self, jobs: Iterable[JobId], note: Note) -> None:
        for job in jobs:
            self.notes.setdefault(job.outermost, []).append(note)
        self.warn(note.text)

    def warn(self, text: str) -> None:
        if text not in self.warnings and len(self.warnings) < limits.WARNINGS:
            self.warnings.append(text)
            self.emit(Warned(text))
