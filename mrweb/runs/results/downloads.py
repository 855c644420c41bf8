"""An output as one file, sent while it is being made."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from django.core.exceptions import ValidationError

from engine.sql.connection import Connection
from engine.sql.text import literal, name
from mrweb.runs.results import xlsx
from mrweb.runs.results.parts import NUMBER, Result, opened, select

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
COPY_OPTIONS = {
    "csv": "FORMAT csv, HEADER",
    "tsv": "FORMAT csv, HEADER, DELIMITER '\t'",
    "jsonl": "FORMAT json",
    "parquet": "FORMAT parquet, COMPRESSION zstd",
    "spreadsheet_csv": "FORMAT csv, HEADER",
}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def download(result: Result, format: str) -> Iterator[bytes]:
    """The file's bytes. What the format can't hold is refused here, before any are sent."""
    if format == "lines" and result.format != "lines":
        raise ValidationError("Only an output written as lines can be downloaded as lines.")
    if format == "xlsx":
        xlsx.check_fits(result)
    joinable = format != "parquet" or len(result.parts) == 1
    as_stored = format == result.format and joinable and not result.partition_by
    return _joined(result) if as_stored or format == "lines" else _converted(result, format)


def write(connection: Connection, result: Result, format: str, target: Path) -> None:
    """Write all the rows to `target`, which `connection` must be allowed to reach."""
    if format == "xlsx":
        xlsx.write(connection, result, target)
        return
    values = (_value(index, *column, format) for index, column in enumerate(result.columns))
    connection.execute(
        f"COPY (SELECT {', '.join(values)} FROM ({select(connection, result)})) "
        f"TO {literal(str(target))} ({COPY_OPTIONS[format]}, USE_TMP_FILE false)"
    )


def _value(index: int, column: str, kind: str, format: str) -> str:
    value = f"c{index}"
    if format == "parquet":  # it would round a HUGEINT to a double, and has no negative INTERVAL
        held = re.sub(r"\bINTERVAL\b", "VARCHAR", re.sub(r"\bU?HUGEINT\b", "DECIMAL(38,0)", kind))
        value = f"CAST({value} AS {held})"
    if format == "spreadsheet_csv":
        column = "'" + column if column.startswith(FORMULA_STARTS) else column
        if not NUMBER.fullmatch(kind):
            text = f"CAST({value} AS VARCHAR)"
            value = f"if(left({text}, 1) IN {literal(FORMULA_STARTS)}, '''' || {text}, {text})"
    return f"{value} AS {name(column)}"


def _joined(result: Result) -> Iterator[bytes]:
    header_lines = 1 + "".join(result.stored).count("\n") if result.format in ("csv", "tsv") else 0
    for index, part in enumerate(result.parts):
        with part.path.open("rb") as file:
            for _ in range(header_lines if index else 0):
                file.readline()
            yield from iter(partial(file.read, CHUNK), b"")


def _converted(result: Result, format: str) -> Iterator[bytes]:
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
            while chunk := reader.read(CHUNK):
                yield mark + chunk
                mark = b""
        writing.result()
