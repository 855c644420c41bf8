"""Runs a program's tree over one task's rows, and keeps each job's faults its own."""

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
from engine.combine import CombineQuery, MergeQuery
from engine.counters import add
from engine.errors import FailureCode
from engine.frozen import frozen
from engine.ids import JobId
from engine.ops import (
    HELD_ROW,
    RECORD,
    ChannelWrite,
    Check,
    Code,
    Count,
    Join,
    Keep,
    Query,
    Screen,
    Write,
)
from engine.parse import MatchQuery, ParseQuery
from engine.planner.plan import Node, Origin
from engine.sql.arrow import HeldTexts
from engine.sql.connection import Connection, explain, one_row, scan
from engine.sql.expressions import Effects
from engine.sql.text import name, names
from engine.task import combiner, outputs, shuffle
from engine.task.code import CodeFailed, CodeRunner
from engine.task.combiner import merging
from engine.task.messages import (
    BadRecord,
    ChannelRows,
    Failure,
    JobResult,
    MergedRows,
    Offender,
    Tally,
    Unclaimed,
)
from engine.task.parsing import match_lines, split_lines

if TYPE_CHECKING:
    from engine.inputs import Place

_FAULTS = (duckdb.Error, pa.ArrowException, OSError, MemoryError, outputs.Unwritable)
_OF_A_LINE = frozenset({"line", RECORD})
_numbers = itertools.count()


@frozen
class Rows:
    """A table, and the queries over it that have been fused and are still to be run."""

    table: str
    pending: tuple[Node, ...] = ()
    #: If the rows are an input's lines, their texts.
    texts: Sequence[bytes] | None = None
    #: If they are a channel's, where they are.
    stored: ChannelRows | None = None
    #: What has been counted over the rows for their screens and checks, by its SQL.
    tallies: Mapping[str, int] = field(default_factory=dict)
    #: The text columns that are still as they were read. With any, the rows also have HELD_ROW.
    held: Mapping[str, HeldTexts] = field(default_factory=dict)

    def then(self, node: Node) -> "Rows":
        held = {}
        if isinstance(op := node.op, Query):
            held = {new: self.held[old] for new, old in op.copies.items() if old in self.held}
            node = replace(node, op=op.also_copying(HELD_ROW)) if held else node
        return Rows(self.table, (*self.pending, node), held=held)


@dataclass
class Evaluation:
    connection: Connection
    folder: Path
    #: The jobs to work for, each with the most bad records that it may meet.
    budgets: Mapping[JobId, int]
    results: dict[JobId, JobResult]
    task_bytes: int
    code: CodeRunner
    fuse: bool = True
    #: SQL for the rows of a join's other side.
    side: str = ""
    #: As `Task.merged`.
    merged: MergedRows | bool = False
    #: Finds the files and lines of records, by their numbers.
    locate: "Callable[[Sequence[int]], list[Place]] | None" = None
    #: Jobs caught in a fault of a shared step, which may not be theirs.
    to_redo: set[JobId] = field(default_factory=set)

    def visit(self, nodes: Sequence[Node], rows: Rows) -> None:
        live = [node for node in nodes if self._origins(node)]
        with ExitStack() as cleanup:
            if rows.pending and self._must_materialize(rows.pending[-1], live):
                try:
                    rows = self._materialize(rows, cleanup)
                except _FAULTS as error:
                    self._fail(*self._culprit(rows.pending[-1], rows, error))
                    return
            if (
                len(screens := [node.op for node in live if isinstance(node.op, Screen | Check)])
                > 1
            ):
                with suppress(*_FAULTS):  # it will come again, for the job whose fault it is
                    rows = replace(rows, tallies=self._tally(screens, rows))
            for node in live:
                try:
                    if self._origins(node):
                        self._run(node, rows)
                except CodeFailed as failed:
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
        return Rows(table, held=rows.held)

    def _run(self, node: Node, rows: Rows) -> None:
        op, origin = node.op, node.origins[0]
        path = self.folder / str(next(_numbers))
        match op:
            case ParseQuery() if rows.texts and op.reads <= _OF_A_LINE:
                self.visit(node.children, self._parse(node, op, rows.texts))
            case MatchQuery() if rows.texts and op.reads <= _OF_A_LINE and "line" in rows.held:
                self.visit(node.children, self._match(node, op, rows))
            case CombineQuery() if [type(child.op) for child in node.children] == [ChannelWrite]:
                self._combine(node, op, rows, path)
            case MergeQuery() if rows.stored:
                self.visit(node.children, self._merge(node, op, rows, path))
            case Query() | Join():
                self.visit(node.children, rows.then(node))
            case Code():
                self._code(node, op, rows)
            case Screen():
                self._screen(op, rows, origin)
            case Check():
                self._check(op, rows, origin)
            case Count():
                (total,) = one_row(self.connection, f"FROM {op.total.over(self.sql(rows))}")
                add(self.results[origin.job].counters, ("user", op.name), total or 0)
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

    def _parse(self, node: Node, parse: ParseQuery, texts: Sequence[bytes]) -> Rows:
        table, held, rest = split_lines(self.connection, texts, parse)
        rows = Rows(table, held=held).then(replace(node, op=rest))
        # Jobs share a pending query through a table, which costs more than a cheap query does.
        is_cheap = rest is parse.after_values and parse.casts_nothing
        return Rows(self.sql(rows), held=rows.held) if is_cheap else rows

    def _match(self, node: Node, match: MatchQuery, rows: Rows) -> Rows:
        if table := match_lines(self.connection, rows.held["line"], match):
            return Rows(table).then(replace(node, op=match.after_finding))
        return rows.then(node)

    def _combine(self, node: Node, op: CombineQuery, rows: Rows, path: Path) -> None:
        (last,) = node.children
        assert isinstance(last.op, ChannelWrite)
        origin, how = last.origins[0], last.op.partitioning
        try:
            file = combiner.write(
                self.connection, self.sql(rows), rows.held, op, how, path, self.task_bytes
            )
        except _FAULTS as error:
            self._fail(*self._culprit(last, rows.then(node), error))
        else:
            self.results[origin.job].stored.append((last.op.channel, origin.branch, file))

    def _merge(self, node: Node, op: MergeQuery, rows: Rows, path: Path) -> Rows:
        assert rows.stored
        table, kept = merging.merged(rows.stored, op, self.merged, path, 2 * self.task_bytes)
        self.results[node.origins[0].job].merged = kept
        if table is None:
            return rows.then(node)
        return Rows(scan(self.connection, table)).then(replace(node, op=op.after_groups))

    def _tally(self, screens: Sequence[Screen | Check], rows: Rows) -> dict[str, int]:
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

    def _check(self, check: Check, rows: Rows, origin: Origin) -> None:
        counted = rows.tallies or self._tally([check], rows)
        seen, offending = (counted[count] for count in check.counts)
        tally = Tally(seen, offending)
        if tally.offending:
            texts = "".join(f", CAST({name(column)} AS VARCHAR)" for column in check.shown)
            found = self.connection.execute(
                f"SELECT {RECORD if check.traced else 'NULL'}, {check.order or 'NULL'}{texts} "
                f"FROM {self.sql(rows)} WHERE {check.condition} "
                f"{'ORDER BY 2' if check.order else ''} LIMIT {limits.OFFENDERS}"
            ).fetchall()
            places = self._places([record for record, *_ in found])
            tally.first = [
                Offender(origin.branch if key is None else key, place, tuple(values))
                for place, (_, key, *values) in zip(places, found, strict=True)
            ]
        self.results[origin.job].checks.setdefault(check.name, Tally()).include(tally)

    def _places(self, records: list[int | None]) -> "Sequence[Place | None]":
        if self.locate is None or records[0] is None:
            return [None] * len(records)
        return self.locate([record for record in records if record is not None])

    def _first(
        self, screen: Screen, value: str, rows: Rows, limit: int
    ) -> "list[tuple[Place | None, Any]]":
        query = f"SELECT {screen.record}, {value} FROM {self.sql(rows)} WHERE {value} IS NOT NULL"
        found = self.connection.execute(f"{query} LIMIT {limit}").fetchall()
        places = self._places([record for record, _ in found])
        return [(place, value) for place, (_, value) in zip(places, found, strict=True)]

    def _code(self, node: Node, op: Code, rows: Rows) -> None:
        """Users' code passes its batches straight to any that follows it."""
        chain = [(node, op)]
        while self.fuse and op.is_users and len(node.children) == 1:
            (child,) = node.children
            if not (isinstance(child.op, Code) and child.op.is_users):
                break
            chain.append((node := child, child.op))
        result = self.results[node.origins[0].job]
        with ExitStack() as cleanup:
            table = self.code.run(self.connection, self.sql(rows), chain, result, cleanup)
            self.visit(node.children, Rows(table))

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
