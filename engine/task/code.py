"""Feeds rows to code as Arrow batches, and puts what it gives in a table."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from engine.ops import Code
from engine.sql.arrow import buffered
from engine.sql.connection import Connection, scan
from engine.sql.text import name, names
from engine.sql.types import Schema, empty_relation

_BATCH_ROWS = 16_384
_INSERT_BYTES = 4 << 20

Batches = Iterator[pa.RecordBatch]
#: Runs one operation, given its incoming batches and an empty table of its outgoing types.
BatchFunction = Callable[[Batches, pa.Table], Batches]


def through_code(
    connection: Connection,
    rows: str,
    chain: Sequence[tuple[Code, BatchFunction]],
    cleanup: ExitStack,
) -> str:
    """Streams rows through neighbouring operations, into a table that lasts until `cleanup`."""
    first, last = chain[0][0], chain[-1][0]
    # A connection streams one result at a time, and temporary tables are each one's own.
    writer = cleanup.enter_context(connection.cursor())
    table = f"code_{uuid.uuid4().hex}"
    writer.execute(f"CREATE TABLE {table} AS FROM {empty_relation(last.outgoing)}")
    cleanup.callback(writer.execute, f"DROP TABLE {table}")
    writer.execute(f"SET GLOBAL arrow_lossless_conversion = {not first.plain_types}")
    try:
        templates = [_template(writer, op.outgoing) for op, _ in chain]
        query = connection.sql(f"SELECT {names(first.incoming)} FROM {rows}")
        with query.to_arrow_reader(_BATCH_ROWS) as reader:
            batches: Batches = iter(reader)
            for (_, function), template in zip(chain, templates, strict=True):
                batches = function(batches, template)
            for some in buffered(batches, _INSERT_BYTES):
                view = scan(writer, pa.Table.from_batches(some))
                writer.execute(f"INSERT INTO {table} SELECT {names(last.outgoing)} FROM {view}")
                writer.unregister(view)
    finally:
        writer.execute("SET GLOBAL arrow_lossless_conversion = true")
    return table


def _template(connection: Connection, columns: Schema) -> Any:
    # Code gives an enum's value as text.
    plain = {c: "VARCHAR" if type_.startswith("ENUM") else type_ for c, type_ in columns.items()}
    listed = ", ".join(map(name, plain))
    return connection.sql(f"SELECT {listed} FROM {empty_relation(plain)}").to_arrow_table()
