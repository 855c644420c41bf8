"""The operations that steps compile to. The planner arranges them, and the runtime runs them.

A transform gives new rows to what follows it. A tap looks at rows, and lets them pass.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from engine.sql.expressions import Expression
from engine.sql.types import Schema

if TYPE_CHECKING:
    import pyarrow as pa

#: A hidden column that leads from a row back to its file and line.
RECORD = "__record"

Columns = frozenset[str]


def uses(expressions: Iterable[Expression | None]) -> Columns:
    return frozenset().union(*(e.uses for e in expressions if e))


@dataclass(frozen=True)
class Select:
    """A row-by-row transform. Those of merged jobs become one where `share` is equal."""

    share: str
    columns: Mapping[str, Expression]
    where: Expression | None = None
    #: Layers of helper columns. Each can use the layers before it.
    lets: tuple[Mapping[str, Expression], ...] = ()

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
