"""The operations that steps compile to. The planner arranges them, and tasks run them.

A *transform* gives new rows to what follows it. A *tap* looks at rows, and lets them pass.
Operations are plain data, so they can be printed, hashed and sent to another process.
"""

import functools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from engine import limits
from engine.counters import Amount, Counters, add
from engine.digest import digest
from engine.frozen import frozen
from engine.ids import Channel
from engine.sql.expressions import Effects, Expression
from engine.sql.text import literal, name
from engine.sql.types import Schema, lookup

if TYPE_CHECKING:
    import pyarrow as pa

#: A hidden column that leads from a row back to its file and line.
RECORD = "__record"
#: A hidden column for a row's place among texts that a task holds outside of DuckDB.
HELD_ROW = "__held_row"

#: A hidden column that stands for those which a pivot finds in the data. See `Spread`.
CELLS = "__cells"
#: Where a step reads several sources apart, the number of the one that a row is from.
SOURCE = "__source"

Columns = frozenset[str]


def uses(expressions: Iterable[Expression | None]) -> Columns:
    return frozenset().union(*(e.uses for e in expressions if e))


def passing(columns: Iterable[str]) -> dict[str, Expression]:
    return {column: Expression.column(column) for column in sorted(columns)}


def cast_columns(wanted: Schema, present: Schema) -> dict[str, Expression]:
    cast = {}
    for column, type_ in wanted.items():
        found = column if column in present else lookup(column, present)
        sql = name(found) if found else "NULL"
        if not found or present[found] != type_:
            sql = f"CAST({sql} AS {type_})"
        cast[column] = Expression(sql, frozenset([found] if found else []), type_)
    return cast


def source_column(number: int, column: str) -> str:
    return f"{number}.{column}"


class Prunable(Protocol):
    """A part of a step, before it is known which of its columns anything uses."""

    def pruned(self, needed: Columns) -> "Sequence[Op]":
        """Operations that give at least these columns, with the same values whatever is needed."""


def prune(parts: Sequence[Prunable], needed: Columns) -> "tuple[list[Op], Columns]":
    """Works backwards through a chain. Gives its operations, and the columns that it reads."""
    chain: list[Op] = []
    for part in reversed(parts):
        for op in reversed(part.pruned(needed)):
            needed = needed | op.reads if isinstance(op, Tap) else op.reads
            chain.insert(0, op)
    return chain, needed


@frozen
class Select:
    """A transform in SQL. A needed column that it doesn't compute passes through it."""

    columns: Mapping[str, Expression] = field(default_factory=dict)
    where: Expression | None = None
    #: Layers of columns that only this Select sees. Each can use the layers before it.
    helpers: tuple[Mapping[str, Expression], ...] = ()
    #: GROUP BY, QUALIFY, ORDER BY and LIMIT. Without them, it works row by row.
    clauses: Expression | None = None
    #: Merged jobs compute Selects with equal keys once. Pruning gives one to each that can be.
    share: str | None = None

    @property
    def reads(self) -> Columns:
        wanted = uses((*self.columns.values(), self.where, self.clauses))
        for layer in reversed(self.helpers):
            wanted = (wanted - set(layer)) | uses(layer.values())
        return wanted

    @property
    def effects(self) -> Effects:
        helpers = (helper for layer in self.helpers for helper in layer.values())
        return Effects.of((*self.columns.values(), *helpers, self.where, self.clauses))

    @property
    def copies(self) -> dict[str, str]:
        """Its columns that are others, unchanged."""
        return {c: u for c, e in self.columns.items() for u in e.uses if e.sql in (u, name(u))}

    def pruned(self, needed: Columns) -> "list[Select]":
        own = {c: e for c, e in self.columns.items() if c in needed or Effects.RAISES in e.effects}
        if not (own or self.where or self.clauses):
            return []
        wanted, layers = uses((*own.values(), self.where, self.clauses)), []
        for layer in reversed(self.helpers):
            layers.append({column: e for column, e in layer.items() if column in wanted})
            wanted |= uses(layers[-1].values())
        select = replace(self, columns=passing(needed) | own, helpers=tuple(reversed(layers)))
        shareable = not self.clauses and Effects.VOLATILE not in select.effects
        return [replace(select, share=digest(self) if shareable else None)]

    def query(self) -> "Query":
        head, tail = f"SELECT {aliased(self.columns)} FROM ", ""
        for layer in filter(None, reversed(self.helpers)):
            head, tail = f"{head}(SELECT *, {aliased(layer)} FROM ", f"){tail}"
        tail += f" WHERE {self.where.sql}" if self.where else ""
        tail += f" {self.clauses.sql}" if self.clauses else ""
        return Query(head, tail, self.reads, self.effects, {} if self.clauses else self.copies)

    def merged(self, other: "Select") -> Self:
        """One Select that gives the columns of both, which have the same `share`."""
        helpers = tuple(map(_merged, self.helpers, other.helpers))
        return replace(self, columns=_merged(self.columns, other.columns), helpers=helpers)


def _merged(
    first: Mapping[str, Expression], second: Mapping[str, Expression]
) -> dict[str, Expression]:
    return {**first, **{c: first.get(c, e).shared_with(e) for c, e in second.items()}}


def aliased(columns: Mapping[str, Expression]) -> str:
    """A select list. SQL has no rows without columns, so there is always one."""
    listed = ", ".join(f"{e.sql} AS {name(column)}" for column, e in columns.items())
    return listed or "NULL AS __row"


@frozen
class Query:
    """A transform as text: `head`, the incoming rows, then `tail`."""

    head: str
    tail: str
    reads: Columns
    effects: Effects
    #: The `copies` of a Select that works row by row.
    copies: Mapping[str, str] = field(default_factory=dict, compare=False)

    def over(self, rows: str) -> str:
        return f"({self.head}{rows}{self.tail})"

    def also_copying(self, column: str) -> "Query":
        assert self.copies
        return replace(self, head=self.head.replace("SELECT ", f"SELECT {name(column)}, ", 1))

    def pruned(self, needed: Columns) -> "list[Query]":
        return [self]


@frozen
class Join:
    """A transform: `head`, the incoming rows, `middle`, the other side's rows, then `tail`."""

    head: str
    middle: str
    tail: str
    reads: Columns
    effects: Effects = Effects.NONE
    #: It gives every pair of rows.
    pairs_all: bool = False

    def over(self, rows: str, side: str) -> str:
        return f"({self.head}{rows}{self.middle}{side}{self.tail})"

    def pruned(self, needed: Columns) -> "list[Join]":
        return [self]


class CodeError(Exception):
    """A user's code failed. The message is complete but for the job and the step."""


@frozen
class CodeContext:
    """What a task offers to the code that it runs."""

    #: An empty Arrow table with the types that the code must give.
    template: "pa.Table"
    task: int
    #: The input file that the task reads, if it reads one, and its range of bytes.
    file: str | None = None
    span: tuple[int, int] | None = None
    #: In a trial, names for a tuple's values. The code then gives one empty batch, with the types
    #: that its rows turned out to have.
    trial: tuple[str, ...] | None = None
    #: A folder that the code may make.
    folder: Path = Path()
    secrets: Mapping[str, str] = field(default_factory=dict)
    counters: Counters = field(default_factory=dict)
    #: The code adds a stamp of each module that it imported, by its path.
    modules: dict[str, list[int] | None] = field(default_factory=dict)

    def count(self, group: str, name: str, amount: Amount) -> None:
        if (group, name) not in self.counters:
            if not isinstance(name, str) or not 0 < len(name) <= 200:
                raise CodeError("a counter's name is text of 1 to 200 characters.")
            if sum(g != "engine" for g, _ in self.counters) >= limits.COUNTERS_A_JOB:
                raise CodeError(limits.TOO_MANY_COUNTERS)
        add(self.counters, (group, name), amount)


class Runner(Protocol):
    def __call__(
        self, batches: "Iterator[pa.RecordBatch]", context: CodeContext
    ) -> "Iterator[pa.RecordBatch]": ...


@frozen
class Code:
    """A transform of Arrow batches in Python."""

    run: Runner
    incoming: Schema
    outgoing: Schema
    #: The same rows always give the same rows, and nothing else happens.
    pure: bool
    #: Users' code runs in a process of its own, and gets Arrow's usual types. Ours runs in the
    #: task's, and gets DuckDB's extension types, which lose nothing.
    is_users: bool = True
    #: The files and folders that the code may read even in the sandbox, and the secrets it gets.
    files: tuple[Path, ...] = ()
    secrets: tuple[str, ...] = ()
    #: The code must see each input file in a task of its own.
    file_by_file: bool = False

    @property
    def reads(self) -> Columns:
        return frozenset(self.incoming)

    @property
    def effects(self) -> Effects:
        return Effects.NONE if self.pure else Effects.VOLATILE

    def pruned(self, needed: Columns) -> "list[Code]":
        return [self]


@frozen
class Screen:
    """A tap that counts and reports the rows that `split` or `regex` is about to leave out."""

    #: SQL for null or, for a bad record, a JSON list: its text, why, and whether a type is why.
    bad: str
    dropped: str
    #: Null, or the number of fields in a line that no job takes. It follows from the other jobs,
    #: and only gives a warning, so it is no part of a digest.
    unclaimed: str | None = field(compare=False)
    record: str
    reads: Columns
    effects = Effects.NONE

    @property
    def counts(self) -> tuple[str, str, str]:
        """SQL for the numbers of bad, dropped and unclaimed rows."""
        dropped = f"count(*) FILTER ({self.dropped})"
        return f"count({self.bad})", dropped, f"count({self.unclaimed or 'NULL'})"


@frozen
class Count:
    """A tap that adds to a counter."""

    name: str
    #: Gives one row with one column: the amount.
    total: Query

    @property
    def reads(self) -> Columns:
        return self.total.reads

    @property
    def effects(self) -> Effects:
        return self.total.effects

    def pruned(self, needed: Columns) -> "list[Count]":
        return [self]


@frozen
class Check:
    """A tap that counts rows and those that offend, and keeps the first of the offenders."""

    name: str
    offends: Expression
    #: The rows that are looked at.
    where: Expression | None
    #: The columns that are kept of an offending row.
    shown: Schema
    #: SQL for a key that says which offenders are first, where the rows have no order of their own.
    order: str | None
    #: The rows can still be traced to their lines.
    traced: bool = False

    @property
    def reads(self) -> Columns:
        return uses((self.offends, self.where)).union(self.shown, [RECORD] if self.traced else [])

    @property
    def effects(self) -> Effects:
        return Effects.of((self.offends, self.where))

    @property
    def condition(self) -> str:
        if self.where is None:
            return self.offends.sql
        return f"CASE WHEN {self.where.sql} THEN {self.offends.sql} END"

    @property
    def counts(self) -> tuple[str, str]:
        """SQL for the numbers of rows and of offenders."""
        rows = f"count_if({self.where.sql})" if self.where else "count(*)"
        return f"coalesce({rows}, 0)", f"coalesce(count_if({self.condition}), 0)"

    def pruned(self, needed: Columns) -> "list[Check]":
        return [self]


@frozen
class Spread:
    """How CELLS becomes columns, once a task has all the rows and so knows which there are.

    CELLS is a map. Each key is "=" and a value as text or, for null, nothing.
    """

    key_type: str
    #: The value of a cell that no row fell in, with the type of all the cells.
    empty: Expression

    def cell(self, key: str) -> Expression:
        is_there, value = f"map_contains({CELLS}, {literal(key)})", f"{CELLS}[{literal(key)}]"
        sql = f"CASE WHEN {is_there} THEN {value} ELSE {self.empty.sql} END"
        return Expression(sql, frozenset({CELLS}), self.empty.type)


@frozen
class Spelling:
    """What an output's files have of their own, besides their format."""

    separator: str | None = None
    decimal: str = "."
    compression: str | None = None


@frozen
class Write:
    """A tap that writes a part of an output."""

    output: str
    format: str
    columns: Mapping[str, Expression]
    where: Expression | None = None
    partition_by: tuple[str, ...] = ()
    keep_empty_parts: bool = False
    spelling: Spelling = Spelling()
    #: The workbook that gets these rows as a sheet when the run ends.
    workbook: str | None = None
    spread: Spread | None = None

    @property
    def reads(self) -> Columns:
        return uses((*self.columns.values(), self.where))

    @property
    def effects(self) -> Effects:
        return Effects.of((*self.columns.values(), self.where))

    def pruned(self, needed: Columns) -> "list[Write]":
        return [self]

    @property
    def schema(self) -> Schema:
        return {column: expression.type for column, expression in self.columns.items()}


@frozen
class Partitioning:
    """How rows are divided among tasks: by the hash of `key`, by its range, or just by size."""

    #: SQL. For a range it gives a sort key, by which the rows are already sorted.
    key: str | None = None
    by_range: bool = False
    #: All rows go to one task.
    single: bool = False
    #: The columns in `key`.
    uses: Columns = frozenset()
    #: The number of partitions, which the planner chooses.
    count: int = 1
    #: Within a partition, rows with one key are put near each other.
    clustered: bool = False
    #: `key` is a hash already, and its remainder is the partition's number.
    key_is_hash: bool = False

    @property
    def hashed_by(self) -> str | None:
        return self.key if self.count > 1 and not self.by_range else None


@frozen
class ChannelWrite:
    """A tap that writes rows to scratch files, for a later stage."""

    channel: Channel
    columns: Mapping[str, Expression]
    where: Expression | None = None
    partitioning: Partitioning = Partitioning()
    effects = Effects.NONE

    @property
    def reads(self) -> Columns:
        return uses((*self.columns.values(), self.where))


@frozen
class Keep:
    """A tap that puts the first rows in a temporary table, for a preview."""

    table: str
    reads: Columns
    limit: int
    effects = Effects.NONE


@frozen
class Side:
    """The other side of a join."""

    columns: Schema
    partitioning: Partitioning
    may_broadcast: bool


@frozen
class Shuffle:
    """Requires that what follows sees all the rows of a key in one task. A stage ends here.

    A column whose type is empty, such as an aggregate's inner state, comes back as it went.
    """

    columns: Schema
    partitioning: Partitioning
    side: Side | None = None
    effects = Effects.NONE

    @property
    def reads(self) -> Columns:
        return frozenset(self.columns)

    def pruned(self, needed: Columns) -> "list[Shuffle]":
        return [replace(self, columns=only(self.columns, needed | self.partitioning.uses))]


@frozen
class Fork:
    """A tap that sends a copy of the rows through a shuffle, to operations of their own.

    The rows themselves pass on as they came, so they keep their order and their lines.
    """

    shuffle: Shuffle
    ops: "tuple[Op, ...]"

    @property
    def reads(self) -> Columns:
        return self.shuffle.reads

    @property
    def effects(self) -> Effects:
        return functools.reduce(operator.or_, (op.effects for op in self.ops), Effects.NONE)

    def pruned(self, needed: Columns) -> "list[Fork]":
        return [self]


def only(columns: Schema, wanted: Columns) -> Schema:
    return {column: type_ for column, type_ in columns.items() if column in wanted}


Tap = Screen | Count | Check | Write | ChannelWrite | Keep | Fork
Op = Select | Query | Join | Code | Shuffle | Tap
