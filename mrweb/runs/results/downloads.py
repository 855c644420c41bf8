"""An output as one file, sent while it is being made."""

import os
import re
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import duckdb
from django.core.exceptions import ValidationError

from engine.inputs.streams import is_utf8
from engine.sql.connection import Connection, explain
from engine.sql.text import literal, name, names
from engine.task.output_formats import SEPARATORS, copy, parquet_may_refuse, stored
from mrweb.runs.results import xlsx
from mrweb.runs.results.parts import NUMBER, TIME, Result, opened, select

Chunks = Generator[bytes, None, None]

CHUNK = 2**18
# Each format's file extension and media type.
FORMATS = {
    "csv": ("csv", "text/csv; charset=utf-8"),
    "tsv": ("tsv", "text/tab-separated-values; charset=utf-8"),
    "jsonl": ("jsonl", "application/jsonl"),
    "parquet": ("parquet", "application/vnd.apache.parquet"),
    "xlsx": ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "spreadsheet_csv": ("csv", "text/csv; charset=utf-8"),
    "lines": ("txt", "text/plain; charset=utf-8"),
}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def download(result: Result, format: str) -> Iterator[bytes]:
    """The file's bytes. What the format can't hold is refused here, before any are sent."""
    check_fits(result, format)
    joinable = format != "parquet" or len(result.parts) == 1
    as_stored = format == result.format and joinable and not result.partition_by
    chunks = _joined(result) if as_stored or format == "lines" else _converted(result, format)
    separator = SEPARATORS.get(format.removeprefix("spreadsheet_"))
    return _marking_null_rows(chunks, result, separator) if separator else chunks


def check_fits(result: Result, format: str) -> None:
    if format == "lines" and result.format != "lines":
        raise ValidationError("Only an output written as lines can be downloaded as lines.")
    if result.format == "lines" != format and not all(map(is_utf8, _joined(result))):
        raise ValidationError("Some of these lines are not UTF-8 text. Download them as lines.")
    if format == "xlsx":
        xlsx.check_fits(result)
    doubtful = [c for c in result.columns if format == "parquet" and parquet_may_refuse(c[1])]
    if doubtful:
        counts = ", ".join(f"count({stored(*column, format)})" for column in doubtful)
        with opened(result) as (connection, _):
            try:
                connection.execute(f"SELECT {counts} FROM {_named(connection, result)}").fetchall()
            except duckdb.InvalidInputException as error:
                raise ValidationError(explain(error)) from None


def write(connection: Connection, result: Result, format: str, target: Path) -> None:
    """Write all the rows to `target`, which `connection` must be allowed to reach."""
    if format == "xlsx":
        xlsx.write(connection, result, target)
        return
    rows, columns = _named(connection, result), dict(result.columns)
    if format == "spreadsheet_csv":
        format, (rows, columns) = "csv", _without_formulas(rows, columns)
    options = ["USE_TMP_FILE false", *["COMPRESSION zstd"] * (format == "parquet")]
    connection.execute(copy(rows, columns, format, target, *options))


def _named(connection: Connection, result: Result) -> str:
    return f"({select(connection, result)}) AS result({names(dict(result.columns))})"


def _without_formulas(rows: str, columns: dict[str, str]) -> tuple[str, dict[str, str]]:
    values, kinds = [], {}
    for column, kind in columns.items():
        value = name(column)
        if not NUMBER.fullmatch(kind):
            text, kind = f"CAST({value} AS VARCHAR)", "VARCHAR"
            value = f"if(left({text}, 1) IN {literal(FORMULA_STARTS)}, '''' || {text}, {text})"
        column = "'" + column if column.startswith(FORMULA_STARTS) else column
        values.append(f"{value} AS {name(column)}")
        kinds[column] = kind
    return f"(SELECT {', '.join(values)} FROM {rows})", kinds


def _marking_null_rows(chunks: Chunks, result: Result, separator: str) -> Iterator[bytes]:
    """Readers skip a row of only nulls as blank, so it gets a "". Among numbers that is null."""
    typed = (bool(NUMBER.fullmatch(kind) or TIME.fullmatch(kind)) for _, kind in result.columns)
    fields = [b""] * len(result.columns)
    blank = separator.encode().join(fields)
    fields[next((index for index, is_typed in enumerate(typed) if is_typed), 0)] = b'""'
    marked = b"\n" + separator.encode().join(fields)
    null_row, quotes = re.compile(b"\n" + blank + b"(?=\n)"), 0
    with closing(chunks):
        for chunk in chunks:
            if null_row.search(text := b"\n" + chunk):
                pieces = text.split(b'"')
                outside = slice(quotes % 2, None, 2)
                pieces[outside] = [null_row.sub(marked, piece) for piece in pieces[outside]]
                chunk = b'"'.join(pieces)[1:]
            quotes += chunk.count(b'"')
            yield chunk


def _chunks(file: BinaryIO, format: str) -> Iterator[bytes]:
    """Those of a text end with its lines."""
    while chunk := file.read(CHUNK):
        yield chunk if format in ("parquet", "xlsx") else chunk + file.readline()


def _joined(result: Result) -> Chunks:
    header_lines = 1 + "".join(result.stored).count("\n") if result.format in ("csv", "tsv") else 0
    for index, part in enumerate(result.parts):
        with part.path.open("rb") as file:
            for _ in range(header_lines if index else 0):
                file.readline()
            yield from _chunks(file, result.format)


def _converted(result: Result, format: str) -> Chunks:
    """The writer fills a pipe, so it keeps pace with the client, and stops when that leaves."""
    with opened(result) as (connection, scratch), ThreadPoolExecutor(1) as thread:
        pipe = scratch / "pipe"
        os.mkfifo(pipe)
        with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            os.set_blocking(reader.fileno(), True)
            holder = pipe.open("wb")  # with no writer yet, the pipe would read as ended
            writing = thread.submit(write, connection, result, format, pipe)
            writing.add_done_callback(lambda _: holder.close())
            mark = (
                "\ufeff".encode() if format == "spreadsheet_csv" else b""
            )  # Excel's sign of UTF-8
            for chunk in _chunks(reader, format):
                yield mark + chunk
                mark = b""
        writing.result()
