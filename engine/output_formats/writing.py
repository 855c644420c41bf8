"""Writes rows to a file: CSV, TSV and lines by `delimited.c`, and the others by DuckDB."""

import ctypes
import gzip
import json
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from engine import compiled
from engine.inputs.source import PARQUET_TYPES_KEY
from engine.ops import Spelling
from engine.output_formats import SEPARATORS, stored
from engine.sql.connection import Connection, one_row
from engine.sql.text import literal, name
from engine.sql.types import Schema

#: Few, as rows may be wide.
_BATCH_ROWS = 2048
#: Arrow's own level for gzip, the highest, takes several times as long.
_GZIP_LEVEL = 6


class _Column(ctypes.Structure):
    _fields_ = compiled.numbers("valid text offsets has_marks")


class _Lines(ctypes.Structure):
    _fields_ = [
        ("columns", ctypes.POINTER(_Column)),
        *compiled.numbers("count separator"),
        ("marks", ctypes.c_char_p),
    ]


def write_rows(
    connection: Connection,
    rows: str,
    columns: Schema,
    format_: str,
    target: Path,
    spelling: Spelling,
    *options: str,
) -> int:
    """Writes these columns of the relation `rows`, and counts them. `options` are for COPY."""
    values = (f"{stored(c, type_, format_, spelling)} AS {name(c)}" for c, type_ in columns.items())
    query = f"SELECT {', '.join(values)} FROM {rows}"
    if format_ in ("parquet", "jsonl"):
        types = f"KV_METADATA {{{literal(PARQUET_TYPES_KEY)}: {literal(json.dumps(columns))}}}"
        own = ["FORMAT parquet", types] if format_ == "parquet" else ["FORMAT json"]
        own += [f"COMPRESSION {spelling.compression}"] if spelling.compression else []
        statement = f"COPY ({query}) TO {literal(target)} ({', '.join([*own, *options])})"
        return int(one_row(connection, statement)[0])

    separator = spelling.separator or SEPARATORS.get(format_, ",")
    # No header shows the separator of a lone column, so a reader might take any for it.
    separators = ",;|\t\x01" if len(columns) == 1 else separator
    marks = "" if format_ == "lines" else f'{separators}"#\r\n\x1a'
    lines = _Lines((_Column * len(columns))(), len(columns), ord(separator), marks.encode())
    count = 0
    with ExitStack() as cleanup:
        file = _opened(target, spelling.compression, cleanup)
        reader = cleanup.enter_context(connection.sql(query).to_arrow_reader(_BATCH_ROWS))
        if format_ != "lines":
            file.write(f"{separator.join(_header(c, separator) for c in columns)}\n".encode())
        for batch in reader:
            file.write(_joined(batch, lines))
            count += len(batch)
    return count


def _opened(target: Path, compression: str | None, cleanup: ExitStack) -> BinaryIO:
    file: BinaryIO = cleanup.enter_context(target.open("wb"))
    if compression == "gzip":
        return cleanup.enter_context(gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0))  # type: ignore[return-value]
    return cleanup.enter_context(pa.output_stream(file, compression)) if compression else file


def _header(column: str, separator: str) -> str:
    plain = column == column.strip() and set(column).isdisjoint(f'{separator}"#\r\n')
    return column if plain else name(column)


def _joined(batch: pa.RecordBatch, lines: _Lines) -> memoryview:
    room = 3 * len(batch) * batch.num_columns
    for number, array in enumerate(batch.columns):
        column, (valid, offsets, text) = lines.columns[number], array.buffers()
        column.valid = valid.address if array.null_count else 0
        column.offsets, column.text = offsets.address, text.address
        room += 2 * text.size
    out = pa.allocate_buffer(room)
    return memoryview(out)[: compiled.call("join", lines, len(batch), out.address)]
