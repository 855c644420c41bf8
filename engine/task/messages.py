"""A task and its result: the values that pass between the coordinator and a task process."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine import limits
from engine.code.policy import CodePolicy
from engine.counters import Counters
from engine.errors import FailureCode
from engine.frozen import frozen
from engine.ids import Channel, JobId
from engine.planner.plan import Origin, Program
from engine.sql.types import Schema

if TYPE_CHECKING:
    from engine.inputs import Place, Split


@frozen
class ChannelFile:
    """Rows in the scratch folder, as an Arrow file."""

    path: Path
    size: int
    rows: int
    #: The bytes in each section. A section is a partition or, where there are none, one batch.
    sections: tuple[int, ...]
    #: For sorted rows, the first key of each section and then the last key of all. Each is a blob
    #: or, if it is short, an integer.
    keys: tuple[Any, ...] = ()
    #: For sorted rows, the sections in all the files that its task wrote of them.
    task_sections: int = 0
    #: For hash-partitioned rows: in each batch, each partition's first row, and then the end.
    starts: tuple[tuple[int, ...], ...] | None = None
    #: Stands for these very rows in the keys of later tasks, once the cache has them.
    token: str | None = None

    @property
    def whole(self) -> "ChannelRange":
        return ChannelRange(self.path, self.size, self.token, 0, len(self.sections), self.size)

    def with_token(self) -> "ChannelFile":
        return self if self.token else replace(self, token=uuid.uuid4().hex)


@frozen
class ChannelRange:
    """Some neighbouring sections of a stored file."""

    path: Path
    size: int
    token: str | None
    #: Batches.
    start: int
    stop: int
    bytes: int
    #: The rows of each batch, unless it is all of them.
    rows: tuple[tuple[int, int], ...] = ()
    #: Where in the file they start, if they lie in one stretch and the first is not among them.
    offset: int = 0


@frozen
class ChannelRows:
    """The stored rows that one task reads."""

    columns: Schema
    slices: tuple[ChannelRange, ...]
    where: str | None = None

    @property
    def bytes(self) -> int:
        return sum(piece.bytes for piece in self.slices)


@frozen
class ParsedRows:
    """Some columns of a split in a format that is slow to parse. It had no bad record."""

    columns: Schema
    file: ChannelFile
    records: int
    lines: int


@frozen
class MergedRows:
    """The partial results in a task's first slices, with one row for each key."""

    file: ChannelFile
    slices: int


@frozen
class Resources:
    scratch: Path
    memory: int
    seconds: float
    code: CodePolicy

    @property
    def task_bytes(self) -> int:
        """A task holds its input several times over: as bytes, as columns, and as it writes.

        From 32 MiB on, malloc would give a split's memory back to the system after each task.
        """
        return min(31 << 20, self.memory // 12)


@frozen
class Task:
    number: int
    rows: "Split | ChannelRows"
    side: ChannelRows | None
    #: The jobs to work for, each with the most bad records that it may meet.
    jobs: Mapping[JobId, int]
    program: Program
    alone: Mapping[JobId, Program]
    #: This attempt's own folder.
    folder: Path
    resources: Resources
    #: The split's rows from an earlier run; or True, to ask for them for a later one.
    parsed: ParsedRows | bool = False
    #: The same, for a task that merges.
    merged: MergedRows | bool = False

    @property
    def log(self) -> Path:
        """What its code prints, as it does so: JSON lines of a job and a text."""
        return self.folder.with_suffix(".log")

    @property
    def pace_file(self) -> Path:
        """How far its code has come. See `code/pacing.py`."""
        return self.folder.with_suffix(".pace")


@frozen
class Part:
    path: Path
    rows: int
    #: The folders that `partition_by` puts it in.
    within: str = ""
    #: The output's columns, if a pivot found them in the data.
    columns: Schema | None = None


@frozen
class BadRecord:
    origin: Origin
    place: "Place | None"
    text: str
    reason: str
    #: The record is whole, but a value doesn't fit its type.
    misfit: bool
    #: What to do, where the record is probably good and would be lost by setting it aside.
    remedy: str | None = None


@frozen
class Failure:
    origin: Origin
    message: str
    place: "Place | None" = None
    code: FailureCode | None = None

    @staticmethod
    def of(job: JobId, message: str, place: "Place | None" = None) -> "Failure":
        """A failure that belongs to no one step."""
        return Failure(Origin(job, 0), message, place)


@frozen
class Unclaimed:
    """Lines of a record type that no job takes, and the first of them."""

    count: int
    place: "Place | None"
    fields: int


@frozen
class Offender:
    """A row that a check didn't pass, as text."""

    #: A sort key or, where rows have an order of their own, the number of their branch.
    rank: Any
    place: "Place | None"
    values: tuple[str | None, ...]


@dataclass
class Tally:
    """What a check found."""

    rows: int = 0
    offending: int = 0
    first: list[Offender] = field(default_factory=list)

    def include(self, other: "Tally") -> None:
        self.rows, self.offending = self.rows + other.rows, self.offending + other.offending
        self.first = sorted(self.first + other.first, key=lambda o: o.rank)[: limits.OFFENDERS]


@dataclass
class JobResult:
    """One task's work for one job. Files are listed with the number of their branch."""

    counters: Counters = field(default_factory=dict)
    stored: list[tuple[Channel, int, ChannelFile]] = field(default_factory=list)
    parts: list[tuple[str, int, Part]] = field(default_factory=list)
    bad_records: list[BadRecord] = field(default_factory=list)
    checks: dict[str, Tally] = field(default_factory=dict)
    unclaimed: Unclaimed | None = None
    failure: Failure | None = None
    #: A stamp of each module that the job's Python imported, by its path.
    modules: dict[str, list[int] | None] = field(default_factory=dict)
    merged: MergedRows | None = None

    @property
    def size(self) -> int:
        parts = sum(part.path.stat().st_size for _, _, part in self.parts)
        return parts + sum(file.size for _, _, file in self.stored)


@dataclass
class TaskResult:
    jobs: dict[JobId, JobResult] = field(default_factory=dict)
    records: int = 0
    lines: int = 0
    #: The rows that were left out as not data, and the first that repeats the header.
    left_out: int = 0
    header_again: "Place | None" = None
    #: Why the split could not be read, which only the coordinator can act on.
    unread: Exception | None = None
    parsed: ParsedRows | None = None

    def include(self, other: "TaskResult") -> None:
        """Adds the result of the same task for other jobs."""
        self.jobs |= other.jobs
        self.records, self.lines = max(self.records, other.records), max(self.lines, other.lines)
        self.left_out = max(self.left_out, other.left_out)
        self.header_again = self.header_again or other.header_again
        self.unread, self.parsed = self.unread or other.unread, self.parsed or other.parsed


@frozen
class Loss:
    """An attempt that gave no result."""

    message: str
    #: Whose code was running.
    origin: Origin | None = None
    #: It broke a limit, and would again.
    final: bool = False
    code: FailureCode | None = None
