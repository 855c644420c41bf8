"""Runs a program's tree over one task's rows, and keeps each job's faults its own."""

import functools
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from engine import faults, limits
from engine.errors import FailureCode
from engine.ids import JobId
from engine.ops import (
    RECORD,
    ChannelWrite,
    Code,
    CodeContext,
    CodeError,
    Count,
    Join,
    Keep,
    Query,
    Screen,
    Write,
)
from engine.parse import ParseQuery
from engine.planner.plan import Node, Origin
from engine.sql.arrow import buffered
from engine.sql.connection import Connection, explain, one_row
from engine.sql.expressions import Effects
from engine.sql.text import names
from engine.task import outputs, shuffle
from engine.task.code import Batches, through_code
from engine.task.messages import Amount, BadRecord, Failure, JobResult, Unclaimed, add

if TYPE_CHECKING:
    from engine.inputs import Place

#: Told whose code is about to run, or None when it has returned.
Marker = Callable[[Origin | None], None]
_FAULTS = (duckdb.Error, pa.ArrowException, OSError, MemoryError, outputs.Unwritable)
#: Code runs on until it has given this much, as each pause waits twice for the supervisor.
_MARKED_BYTES = 1 << 20
_OF_A_LINE = frozenset({"line", RECORD})
_numbers = itertools.count()


@dataclass(frozen=True)
class Rows:
    """A table, and the queries over it that have been fused and are still to be run."""

    table: str
    pending: tuple[Node, ...] = ()
    #: The same rows in Arrow, if they are an input's lines.
    lines: pa.ChunkedArray | None = None
    #: What has been counted over the rows for their screens, by its SQL.
    tallies: Mapping[str, int] = field(default_factory=dict)


class _CodeFailed(Exception):
    def __init__(self, node: Node, message: str, code: FailureCode | None = None) -> None:
        self.node, self.message = node, message


@dataclass
class Evaluation:
    connection: Connection
    folder: Path
    #: The jobs to work for, each with the most bad records that it may meet.
    budgets: Mapping[JobId, int]
    results: dict[JobId, JobResult]
    task_bytes: int
    fuse: bool = True
    side: str = ""
    task: int = 0
    file: str | None = None
    span: tuple[int, int] | None = None
    locate: "Callable[[Sequence[int]], list[Place]] | None" = None
    mark: Marker = lambda origin: None
    #: In a trial of code, gets each row that it yields.
    on_rows: Callable[[object], None] | None = None
    #: Jobs caught in a fault of a shared step, which may not be theirs.
    to_redo: set[JobId] = field(default_factory=set)
    _running: Origin | None = None

    def visit(self, nodes: Sequence[Node], rows: Rows) -> None:
        live = [node for node in nodes if self._origins(node)]
        with ExitStack() as cleanup:
            if rows.pending and self._must_materialize(rows.pending[-1], live):
                try:
                    rows = self._materialize(rows, cleanup)
                except _FAULTS as error:
                    self._fail(*self._culprit(rows.pending[-1], rows, error))
                    return
            if len(screens := [node.op for node in live if isinstance(node.op, Screen)]) > 1:
                with suppress(*_FAULTS):  # it will come again, for the job whose fault it is
                    rows = replace(rows, tallies=self._tally(screens, rows))
            for node in live:
                try:
                    if self._origins(node):
                        self._run(node, rows)
                except _CodeFailed as failed:
                    self._fail(failed.node, failed.message)
                except _FAULTS as error:
                    self._fail(*self._culprit(node, rows, error))

    def _must_materialize(self, last: Node, following: Sequence[Node]) -> bool:
        """Within one query DuckDB may skip, repeat or reorder what has effects."""
        if last.op.effects or any(Effects.RAISES in node.op.effects for node in following):
            return True
        return len(following) > (1 if self.fuse else 0)

    def sql(self, rows: Rows) -> str:
        text = rows.table
        for op in (node.op for node in rows.pending):
            if isinstance(op, Join):
                text = op.over(text, self.side)
            elif isinstance(op, Query):
                text = op.over(text)
        return text

    def _origins(self, node: Node) -> list[Origin]:
        return [origin for origin in node.origins if self._is_live(origin.job)]

    def _is_live(self, job: JobId) -> bool:
        if job not in self.results or job in self.to_redo:
            return False
        result = self.results[job]
        return result.failure is None and len(result.bad_records) <= self.budgets[job]

    def _materialize(self, rows: Rows, cleanup: ExitStack) -> Rows:
        table = f"rows_{next(_numbers)}"
        self.connection.execute(f"CREATE TEMP TABLE {table} AS FROM {self.sql(rows)}")
        cleanup.callback(self.connection.execute, f"DROP TABLE {table}")
        return Rows(table)

    def _run(self, node: Node, rows: Rows) -> None:
        op, origin = node.op, node.origins[0]
        path = self.folder / str(next(_numbers))
        match op:
            case ParseQuery() if rows.lines and op.reads <= _OF_A_LINE:
                self.visit(node.children, self._parse(node, op, rows.lines))
            case Query() | Join():
                self.visit(node.children, Rows(rows.table, (*rows.pending, node)))
            case Code():
                self._code(node, rows)
            case Screen():
                self._screen(op, rows, origin)
            case Count():
                (total,) = one_row(self.connection, f"FROM {op.total.over(self.sql(rows))}")
                self._count(origin.job, "user", op.name, total or 0)
            case ChannelWrite():
                stored = shuffle.write(self.connection, self.sql(rows), op, path, self.task_bytes)
                self.results[origin.job].stored += [(op.channel, origin.branch, f) for f in stored]
            case Keep():
                first = f"SELECT {names(op.reads)} FROM {self.sql(rows)} LIMIT {op.limit}"
                self.connection.execute(f"CREATE TEMP TABLE {op.table} AS {first}")
            case Write():
                written = outputs.write(self.connection, self.sql(rows), op, path, self.task_bytes)
                self.results[origin.job].parts += [(op.output, origin.branch, p) for p in written]
                faults.reach("after_output")

    def _parse(self, node: Node, parse: ParseQuery, lines: pa.ChunkedArray) -> Rows:
        from engine.task.scanner import split_lines  # Arrow's functions are slow to load

        table, rest = split_lines(self.connection, lines, parse)
        rows = Rows(table, (replace(node, op=rest),))
        # Jobs share a pending query through a table, which costs more than a cheap query does.
        return (
            Rows(self.sql(rows)) if rest is parse.after_integers and parse.only_integers else rows
        )

    def _count(self, job: JobId, group: str, name: str, amount: Amount) -> None:
        counters = self.results[job].counters
        if (group, name) not in counters:
            if not isinstance(name, str) or not 0 < len(name) <= 200:
                raise CodeError("a counter's name is text of 1 to 200 characters.")
            if sum(g != "engine" for g, _ in counters) >= limits.COUNTERS_A_JOB:
                raise CodeError(limits.TOO_MANY_COUNTERS)
        add(counters, (group, name), amount)

    def _tally(self, screens: Sequence[Screen], rows: Rows) -> dict[str, int]:
        counts = list(dict.fromkeys(count for screen in screens for count in screen.counts))
        found = one_row(self.connection, f"SELECT {', '.join(counts)} FROM {self.sql(rows)}")
        return dict(zip(counts, found, strict=True))

    def _screen(self, screen: Screen, rows: Rows, origin: Origin) -> None:
        result = self.results[origin.job]
        tallies = rows.tallies or self._tally([screen], rows)
        bad, dropped, unclaimed = (tallies[count] for count in screen.counts)
        add(result.counters, ("engine", "dropped_records"), dropped)
        if bad:
            limit = self.budgets[origin.job] + 1
            for place, fault in self._first(screen, screen.bad, rows, limit):
                result.bad_records.append(BadRecord(origin, place, *json.loads(fault)))
        if unclaimed and screen.unclaimed:
            result.unclaimed = Unclaimed(
                unclaimed, *self._first(screen, screen.unclaimed, rows, 1)[0]
            )

    def _first(
        self, screen: Screen, value: str, rows: Rows, limit: int
    ) -> "list[tuple[Place | None, Any]]":
        query = f"SELECT {screen.record}, {value} FROM {self.sql(rows)} WHERE {value} IS NOT NULL"
        found = self.connection.execute(f"{query} LIMIT {limit}").fetchall()
        if self.locate is None or found[0][0] is None:
            return [(None, value) for _, value in found]
        places = self.locate([record for record, _ in found])
        return [(place, value) for place, (_, value) in zip(places, found, strict=True)]

    def _code(self, node: Node, rows: Rows) -> None:
        chain = [node]
        while (
            self.fuse and len(chain[-1].children) == 1 and _are_plain(node, chain[-1].children[0])
        ):
            chain.append(chain[-1].children[0])
        stages = [
            (n.op, functools.partial(self._watch, n)) for n in chain if isinstance(n.op, Code)
        ]
        with ExitStack() as cleanup:
            table = through_code(self.connection, self.sql(rows), stages, cleanup)
            self.visit(chain[-1].children, Rows(table))

    def _watch(self, node: Node, incoming: Batches, template: pa.Table) -> Batches:
        """Runs code, letting the supervisor know whose it is in case it never returns."""
        assert isinstance(node.op, Code)
        origin = node.origins[0]
        count = functools.partial(self._count, origin.job)
        folder = self.folder / f"code-{next(_numbers)}"
        modules = self.results[origin.job].modules
        context = CodeContext(
            count, template, folder, self.task, self.file, self.on_rows, self.span, modules
        )
        groups = buffered(node.op.run(incoming, context), _MARKED_BYTES)
        while True:
            outer, self._running = self._running, origin
            self.mark(origin)
            try:
                batches = next(groups, None)
            except CodeError as error:
                raise _CodeFailed(node, str(error)) from None
            finally:
                self._running = outer
                self.mark(outer)
            if batches is None:
                return
            yield from batches

    def _culprit(
        self, node: Node, rows: Rows, error: Exception
    ) -> tuple[Node, str, FailureCode | None]:
        """Runs fused queries one at a time, to find the step that failed."""
        if "No space left" in str(error) or "Disk quota" in str(error):
            return node, "the disk is full. Free some space, and resume the run.", None
        if isinstance(error, MemoryError) or "Out of Memory" in str(error):
            return node, "a task ran out of memory.", "out_of_memory"
        with ExitStack() as cleanup:
            table = rows.table
            for pending in rows.pending:
                try:
                    table = self._materialize(Rows(table, (pending,)), cleanup).table
                except _FAULTS as earlier:
                    return pending, explain(earlier), None
        return node, explain(error), None

    def _fail(self, node: Node, message: str, code: FailureCode | None = None) -> None:
        shared = len({origin.job for origin in node.origins}) > 1
        for origin in self._origins(node):
            if shared:
                self.to_redo.add(origin.job)
            else:
                self.results[origin.job].failure = Failure(origin, message, code=code)


def _are_plain(*nodes: Node) -> bool:
    return all(isinstance(node.op, Code) and node.op.plain_types for node in nodes)
