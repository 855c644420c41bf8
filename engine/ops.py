"""The operations that steps compile to. The planner arranges them, and the runtime runs them.

A transform gives new rows to what follows it. A tap looks at rows, and lets them pass.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from engine.sql.expressions import Expression
from engine.sql.types import Schema

if TYPE_CHECKING:
    import pyarrow as pa

#: A hidden column that leads from a row back to its file and line.
RECORD = "__record"

Columns = frozenset[str]


def uses(expressions: Iterable[Expression | None]) -> Columns:
    return frozenset().union(*(e.uses for e in expressions if e))


class Field(NamedTuple):
    #: Counted from 1.
    number: int
    #: It is null unless the line has this many fields.
    among: int | None


@dataclass(frozen=True)
class Cutting:
    """What all but the last of a Select's `lets` do, where that is to cut a text at one byte."""

    column: str
    separator: str
    #: The helper column for the number of fields, which is 0 for a blank line.
    shape: str
    #: The number of fields that each job takes; None for any.
    taken: frozenset[int | None]
    texts: Mapping[str, Field]
    #: Those of the last layer that read one of `texts` as an integer: the text, and the type.
    integers: Mapping[str, tuple[str, str]]
    #: The simpler SQL that some of the Select's columns have if no integer is at fault.
    simpler: Mapping[str, Expression]

    @property
    def counts(self) -> list[int]:
        """The numbers of fields whose lines can be kept apart, as no job needs their order."""
        return [] if None in self.taken else sorted(filter(None, self.taken))

    def texts_of(self, count: int | None) -> dict[str, Field]:
        """Those of the lines with one of the `counts`, or of all the other lines."""
        return {c: f for c, f in self.texts.items() if f.among == count or not self.counts}


@dataclass(frozen=True)
class Select:
    """A row-by-row transform. Those of merged jobs become one where `share` is equal."""

    share: str
    columns: Mapping[str, Expression]
    where: Expression | None = None
    #: Layers of helper columns. Each can use the layers before it.
    lets: tuple[Mapping[str, Expression], ...] = ()
    cutting: Cutting | None = None

    @property
    def reads(self) -> Columns:
        wanted = uses((*self.columns.values(), self.where))
        for layer in reversed(self.lets):
            wanted = (wanted - set(layer)) | uses(layer.values())
        return wanted


@dataclass(frozen=True)
class Query:
    """A transform: `head`, the incoming rows, then `tail`."""

    head: str
    tail: str
    reads: Columns
    shortcut: "Shortcut | None" = None


@dataclass(frozen=True)
class Shortcut:
    """What is left of a query once its cutting is done: with the integers, and without them."""

    cutting: Cutting
    plain: Query
    general: Query
    #: `plain` has no cast left to compute.
    is_cheap: bool


@dataclass(frozen=True)
class Join:
    """A transform: `head`, the incoming rows, `middle`, the other side's rows, then `tail`."""

    head: str
    middle: str
    tail: str
    reads: Columns


class CodeError(Exception):
    """A user's code failed. The message is complete but for the job and the step."""


@dataclass(frozen=True)
class CodeContext:
    """What a task offers to the code that it runs."""

    count: Callable[[str, str, float], None]  # group, name, amount
    #: An empty Arrow table with the types that the code must give.
    template: "pa.Table"
    folder: Path
    task: int
    #: The input file that the task reads, if it reads one.
    file: str | None
    #: In a trial, gets each yielded row as it is, and no batches are given.
    on_rows: Callable[[object], None] | None = None
    #: Where in `file` the task starts and ends.
    span: tuple[int, int] | None = None


class Runner(Protocol):
    def __call__(
        self, batches: "Iterator[pa.RecordBatch]", context: CodeContext
    ) -> "Iterator[pa.RecordBatch]": ...


@dataclass(frozen=True)
class Code:
    """A transform of Arrow batches in Python."""

    run: Runner
    incoming: Schema
    outgoing: Schema
    #: Gives Arrow's usual types, where DuckDB's own extension types would lose less.
    plain_types: bool = True
    #: The code must see each input file in a task of its own.
    file_by_file: bool = False

    @property
    def reads(self) -> Columns:
        return frozenset(self.incoming)


@dataclass(frozen=True)
class Screen:
    """A tap that accounts for the rows that a parse is about to leave out."""

    #: Null, or a JSON list: the record's text, the reason, and whether a type is at fault.
    fault: str
    dropped: str
    #: Null, or the number of fields in a line that no job takes.
    untaken: str | None
    record: str
    reads: Columns

    @property
    def counts(self) -> tuple[str, str, str]:
        """SQL for the numbers of bad, dropped and untaken rows."""
        dropped = f"count(*) FILTER ({self.dropped})"
        return f"count({self.fault})", dropped, f"count({self.untaken or 'NULL'})"


@dataclass(frozen=True)
class Count:
    """A tap that adds to a counter."""

    name: str
    amount: Expression
    where: Expression | None

    @property
    def reads(self) -> Columns:
        return uses((self.amount, self.where))


@dataclass(frozen=True)
class Write:
    """A tap that writes a part of an output."""

    output: str
    format: str
    columns: Mapping[str, Expression]
    where: Expression | None = None
    partition_by: tuple[str, ...] = ()
    keep_empty_parts: bool = False

    @property
    def reads(self) -> Columns:
        return uses((*self.columns.values(), self.where))

    @property
    def schema(self) -> Schema:
        return {column: expression.type for column, expression in self.columns.items()}


@dataclass(frozen=True)
class Partitioning:
    """How rows are shared out: by the hash of `key`, by its range, or just by size."""

    #: SQL. For a range it gives a sort key, by which the rows are already sorted.
    key: str | None = None
    by_range: bool = False
    #: All rows go to one task.
    single: bool = False


@dataclass(frozen=True)
class Store:
    """A tap that puts rows in the scratch folder, for a later stage."""

    channel: str
    columns: Mapping[str, Expression]
    where: Expression | None = None
    partitioning: Partitioning = field(default_factory=Partitioning)
    partitions: int = 1
    #: Within a partition, rows with one key are put near each other.
    clustered: bool = False

    @property
    def hashed_by(self) -> str | None:
        hashing = self.partitions > 1 and not self.partitioning.by_range
        return self.partitioning.key if hashing else None

    @property
    def reads(self) -> Columns:
        return uses((*self.columns.values(), self.where))


@dataclass(frozen=True)
class Side:
    """The other side of a join."""

    columns: Schema
    partitioning: Partitioning
    may_broadcast: bool


@dataclass(frozen=True)
class Exchange:
    """The shuffle itself. The planner cuts a chain here; an empty type comes back as it went."""

    columns: Schema
    partitioning: Partitioning
    side: Side | None = None

    @property
    def reads(self) -> Columns:
        return frozenset(self.columns)


Tap = Screen | Count | Write | Store
Op = Select | Query | Join | Code | Exchange | Tap
