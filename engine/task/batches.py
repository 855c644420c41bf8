"""Takes a query's rows from DuckDB in batches that are large enough to be quick, but never huge."""

import contextlib
from collections.abc import Iterator

import duckdb
import pyarrow as pa

from engine.sql.arrow import buffered
from engine.sql.types import is_nested

Batches = Iterator[pa.RecordBatch]

_ROWS = 32_768
_LEAST_ROWS, _JOINED_BYTES = 2048, 1 << 19


@contextlib.contextmanager
def streamed(query: duckdb.DuckDBPyRelation) -> Iterator[tuple[pa.Schema, Batches]]:
    """A join or an explode can repeat a long value in every row.

    So values of no fixed size come in DuckDB's smallest batches, which are joined while small.
    """
    may_be_long = any(t in ("VARCHAR", "BLOB") or is_nested(t) for t in map(str, query.types))
    with query.to_arrow_reader(_LEAST_ROWS if may_be_long else _ROWS) as reader:
        buffers = buffered(iter(reader), _JOINED_BYTES if may_be_long else 0)
        yield reader.schema, (pa.concat_batches(some) if some[1:] else some[0] for some in buffers)
