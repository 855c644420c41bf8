"""Feeds rows to code as Arrow batches, and puts what it gives in a table."""

import functools
import uuid
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from engine.code.hosts import HostDied, Hosts
from engine.code.pacing import Pace
from engine.counters import Counters
from engine.ids import JobId
from engine.ops import Code, CodeContext, CodeError
from engine.planner.plan import Node, Origin
from engine.sql.arrow import buffered
from engine.sql.connection import Connection, scan
from engine.sql.text import name, names
from engine.sql.types import Schema, empty_relation
from engine.task.batches import Batches, streamed
from engine.task.messages import JobResult, Loss

_INSERT_BYTES = 4 << 20


class CodeFailed(Exception):
    def __init__(self, node: Node, message: str) -> None:
        self.node, self.message = node, message


class Lost(Exception):
    """Code crashed. The task gives no result, so that it can be tried again."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss


@dataclass
class CodeRunner:
    hosts: Hosts
    #: Told whose code the task is waiting for, in case it never returns; or None.
    mark: Callable[[Origin | None], None] = lambda origin: None
    log: Callable[[JobId, str], None] = lambda job, text: None
    #: For `CodeContext`.
    task: int = 0
    file: str | None = None
    span: tuple[int, int] | None = None
    trial: tuple[str, ...] | None = None
    #: What a trial found.
    tried: list[pa.RecordBatch] = field(default_factory=list)
    #: Where to say how far the task is, and the records of its split.
    pace_file: Path | None = None
    records: int = 0
    _pace: Pace = field(default_factory=Pace)
    _running: Origin | None = None

    def run(
        self,
        connection: Connection,
        rows: str,
        chain: Sequence[tuple[Node, Code]],
        result: JobResult,
        cleanup: ExitStack,
    ) -> str:
        """Streams rows through neighbouring operations, into a table that lasts until `cleanup`."""
        first, last = chain[0][1], chain[-1][1]
        # A connection streams one result at a time, and temporary tables are each one's own.
        writer = cleanup.enter_context(connection.cursor())
        table = f"code_{uuid.uuid4().hex}"
        writer.execute(f"CREATE TABLE {table} AS FROM {empty_relation(last.outgoing)}")
        cleanup.callback(writer.execute, f"DROP TABLE {table}")
        writer.execute(f"SET GLOBAL arrow_lossless_conversion = {not first.is_users}")
        try:
            templates = [_template(writer, op.outgoing) for _, op in chain]
            query = connection.sql(f"SELECT {names(first.incoming)} FROM {rows}")
            with streamed(query) as (_, batches):
                for (node, op), template in zip(chain, templates, strict=True):
                    context = CodeContext(
                        template,
                        self.task,
                        self.file,
                        self.span,
                        self.trial,
                        counters=result.counters,
                        modules=result.modules,
                    )
                    batches = cleanup.enter_context(
                        closing(self._batches(node, op, batches, context))
                    )
                for some in buffered(batches, _INSERT_BYTES):
                    view = scan(writer, pa.Table.from_batches(some))
                    writer.execute(f"INSERT INTO {table} SELECT {names(last.outgoing)} FROM {view}")
                    writer.unregister(view)
        finally:
            writer.execute("SET GLOBAL arrow_lossless_conversion = true")
        return table

    def _batches(
        self, node: Node, op: Code, incoming: Batches, context: CodeContext
    ) -> Generator[pa.RecordBatch, None, None]:
        if not op.is_users:
            yield from op.run(incoming, context)
            return
        origin = node.origins[0]
        log = functools.partial(self.log, origin.job)

        def tell(rows: int, counters: Counters) -> None:
            self._pace.counters.setdefault(str(origin.job), {}).update(counters)
            if self.records:
                self._pace.fraction = max(self._pace.fraction, min(0.95, rows / self.records))
            if self.pace_file:
                self._pace.write(self.pace_file)

        with closing(
            self.hosts.run((origin.job, origin.step), op, incoming, context, log, tell)
        ) as given:
            while True:
                outer, self._running = self._running, origin
                self.mark(origin)
                try:
                    batch = next(given, None)
                except CodeError as error:
                    raise CodeFailed(node, str(error)) from None
                except HostDied as error:
                    raise Lost(Loss(str(error), origin)) from None
                finally:
                    self._running = outer
                    self.mark(outer)
                if batch is None:
                    return
                if self.trial is None:
                    yield batch
                else:
                    self.tried.append(batch)


def _template(connection: Connection, columns: Schema) -> Any:
    # Code gives an enum's value as text.
    plain = {c: "VARCHAR" if type_.startswith("ENUM") else type_ for c, type_ in columns.items()}
    listed = ", ".join(map(name, plain))
    return connection.sql(f"SELECT {listed} FROM {empty_relation(plain)}").to_arrow_table()
