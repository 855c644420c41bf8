"""What every part of the coordinator shares during a run."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from engine import limits
from engine.coordinator.log import RunLog
from engine.coordinator.reuse.memory import Memory
from engine.events import Event, Warned
from engine.executors.base import Executor
from engine.ids import JobId
from engine.inputs import Place, Source, Widen
from engine.report import Delivery
from engine.task.messages import Failure, Resources
from engine.workflow.model import Checked


class Replan(Exception):
    """A late value doesn't fit an input's guessed type."""

    def __init__(self, input_: str, widen: Widen, place: Place) -> None:
        self.input, self.widen, self.place = input_, widen, place


class Reopened(Exception):
    """The end of a streamed file has changed how its input is read."""

    def __init__(self, input_: str, source: Source) -> None:
        self.input, self.source = input_, source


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
    #: By input, the warnings that came up while it was read.
    notes: dict[str, list[str]] = field(default_factory=dict)
    bytes_read: int = 0
    bytes_reused: int = 0
    bytes_unmerged: int = 0

    def __post_init__(self) -> None:
        #: Each slot has its next task waiting, in case the coordinator is busy with a commit.
        self.slots = asyncio.Semaphore(2 * self.executor.slots)

    def note(self, input_: str, text: str) -> None:
        self.notes.setdefault(input_, []).append(text)
        self.warn(text)

    def warn(self, text: str) -> None:
        if text not in self.warnings and len(self.warnings) < limits.WARNINGS:
            self.warnings.append(text)
            self.emit(Warned(text))
