"""An output as one file: its stored parts joined, or converted while it is being sent."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO

import duckdb
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from engine.inputs.streams import is_utf8
from engine.sql.connection import Connection, explain
from engine.sql.text import literal, name, names
from engine.task.output_formats import SEPARATORS, copy, parquet_may_refuse, stored
from mrweb import turns
from mrweb.runs.results import conversions, ranges, xlsx
from mrweb.runs.results.conversions import Chunks
from mrweb.runs.results.parts import NUMBER, TIME, Result, opened, select
from mrweb.runs.results.ranges import CHUNK, Piece

SAFE = "spreadsheet_"  # starts the name of a text format without formulas
# Each format's file extension and media type.
FORMATS = {
    "csv": ("csv", "text/csv; charset=utf-8"),
    "tsv": ("tsv", "text/tab-separated-values; charset=utf-8"),
    "jsonl": ("jsonl", "application/jsonl"),
    "parquet": ("parquet", "application/vnd.apache.parquet"),
    "xlsx": ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "spreadsheet_csv": ("csv", "text/csv; charset=utf-8"),
    "spreadsheet_tsv": ("tsv", "text/tab-separated-values; charset=utf-8"),
    "lines": ("txt", "text/plain; charset=utf-8"),
}
# What a spreadsheet may run. In much of the world it also starts a new cell at a semicolon.
FORMULA = r"^(\s*[=+@＝＋－＠-]|[\t\r\n])|(;)([=+@-])"
DEFUSED = r"\2'\1\3"
SIGNED_NUMBER = r" *[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?"


def respond(request: HttpRequest, result: Result, format: str) -> HttpResponseBase:
    """What the format can't hold is refused here, before any bytes are sent."""
    stamps = tuple((s.st_size, s.st_mtime_ns) for s in (p.path.stat() for p in result.parts))
    lock = _planning(result, format)
    with turns.given_up():
        lock.acquire()
    try:
        pieces = _plan(result, format, stamps)
    finally:
        lock.release()
    media_type = FORMATS[format][1]
    if pieces is not None:
        return ranges.respond(request, pieces, media_type)
    chunks = conversions.bounded((result, format), partial(_converted, result, format))
    return StreamingHttpResponse(chunks, media_type, headers={"Accept-Ranges": "none"})


@lru_cache
def _planning(result: Result, format: str) -> threading.Lock:
    """A plan may read the whole output, so a crowd waits for one of them to make it."""
    return threading.Lock()


@lru_cache(16)
def _plan(result: Result, format: str, _stamps: object) -> list[Piece] | None:
    """The pieces of a download that is the stored files, joined. None if it must be converted."""
    check_fits(result, format)
    joinable = format != "parquet" or len(result.parts) == 1
    if format != "lines" and (format != result.format or not joinable or result.partition_by):
        return None
    if format not in SEPARATORS:
        return [piece for part in result.parts for piece in ranges.pieces_of(part.path)]
    pieces, quotes, mark = [], 0, _null_row_marker(result, format)
    for path, start, chunk in _joined(result):
        amend = partial(mark, quotes)
        length = len(amend(chunk))
        pieces.append(
            Piece(path, start, len(chunk), length, bytes if length == len(chunk) else amend)
        )
        quotes += chunk.count(b'"')
    return pieces


def check_fits(result: Result, format: str) -> None:
    if format == "lines" and result.format != "lines":
        raise ValidationError("Only an output written as lines can be downloaded as lines.")
    if result.format == "lines" != format and not all(is_utf8(c) for *_, c in _joined(result)):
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
    if format.startswith(SAFE):
        format, (rows, columns) = format.removeprefix(SAFE), _without_formulas(rows, columns)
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
            number = f"regexp_full_match({text}, {literal(SIGNED_NUMBER)})"
            defused = f"regexp_replace({text}, {literal(FORMULA)}, {literal(DEFUSED)}, 'g')"
            runnable = f"regexp_matches({text}, {literal(FORMULA)}) AND NOT {number}"
            value = f"if({runnable}, {defused}, {text})"
        column = column if re.fullmatch(SIGNED_NUMBER, column) else re.sub(FORMULA, DEFUSED, column)
        values.append(f"{value} AS {name(column)}")
        kinds[column] = kind
    return f"(SELECT {', '.join(values)} FROM {rows})", kinds


def _null_row_marker(result: Result, format: str) -> Callable[[int, bytes], bytes]:
    """Readers skip a row of only nulls as blank, so it gets a "". Among numbers that is null.

    The function takes whole lines, after the number of quotes that came before them.
    """
    separator = SEPARATORS[format]
    typed = (bool(NUMBER.fullmatch(kind) or TIME.fullmatch(kind)) for _, kind in result.columns)
    fields = [b""] * len(result.columns)
    blank = separator.encode().join(fields)
    fields[next((index for index, is_typed in enumerate(typed) if is_typed), 0)] = b'""'
    marked = b"\n" + separator.encode().join(fields)
    null_row = re.compile(b"\n" + blank + b"(?=\n)")

    def mark(quotes: int, chunk: bytes) -> bytes:
        if not null_row.search(text := b"\n" + chunk):
            return chunk
        pieces = text.split(b'"')
        outside = slice(quotes % 2, None, 2)
        pieces[outside] = [null_row.sub(marked, piece) for piece in pieces[outside]]
        return b'"'.join(pieces)[1:]

    return mark


def _chunks(file: BinaryIO, format: str) -> Iterator[bytes]:
    """Those of a text end with its lines."""
    while chunk := file.read(CHUNK):
        yield chunk if format in ("parquet", "xlsx") else chunk + file.readline()


def _joined(result: Result) -> Iterator[tuple[Path, int, bytes]]:
    """The parts' chunks, under one header, each after its file and its place in that."""
    header_lines = 1 + "".join(result.stored).count("\n") if result.format in ("csv", "tsv") else 0
    for index, part in enumerate(result.parts):
        with part.path.open("rb") as file:
            for _ in range(header_lines if index else 0):
                file.readline()
            for chunk in _chunks(file, result.format):
                yield part.path, file.tell() - len(chunk), chunk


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
            plain, quotes = format.removeprefix(SAFE), 0
            mark = _null_row_marker(result, plain) if plain in SEPARATORS else None
            start = b"" if plain == format else "\ufeff".encode()  # Excel's sign of UTF-8
            for chunk in _chunks(reader, format):
                yield start + (mark(quotes, chunk) if mark else chunk)
                start, quotes = b"", quotes + chunk.count(b'"')
        writing.result()
