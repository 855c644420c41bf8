"""An output as one file: its stored parts joined, or converted while it is being sent."""

import os
import re
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import duckdb

from engine.errors import OutputError
from engine.inputs.streams import is_utf8
from engine.ops import Spelling
from engine.output_formats import SEPARATORS, parquet_may_refuse, stored
from engine.results import xlsx
from engine.results.parts import NUMBER, TIME, Parts, opened, select, unpacked
from engine.sql.connection import Connection, explain
from engine.sql.text import literal, name, names

Chunks = Generator[bytes, None, None]

CHUNK = 2**18
SAFE = "spreadsheet_"  # starts the name of a text format without formulas
# What a spreadsheet may run. In much of the world it also starts a new cell at a semicolon.
FORMULA = r"^(\s*[=+@＝＋－＠-]|[\t\r\n])|(;)([=+@-])"
DEFUSED = r"\2'\1\3"
SIGNED_NUMBER = r" *[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?"


class Piece(NamedTuple):
    """`size` bytes of a file from `start`, which `amend` makes into the `length` that are sent."""

    path: Path
    start: int
    size: int
    length: int
    amend: Callable[[bytes], bytes] = bytes

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return self.amend(file.read(self.size))


def pieces_of(path: Path) -> list[Piece]:
    end = path.stat().st_size
    sizes = ((start, min(CHUNK, end - start)) for start in range(0, end, CHUNK))
    return [Piece(path, start, size, size) for start, size in sizes]


def pieces(output: Parts, format: str) -> list[Piece] | None:
    """The stored files, joined, or None if the format must be `converted`. Checks that it fits."""
    stamps = tuple((s.st_size, s.st_mtime_ns) for s in (p.path.stat() for p in output.parts))
    return _pieces(output, format, stamps)


@lru_cache(16)
def _pieces(output: Parts, format: str, _stamps: object) -> list[Piece] | None:
    if format == "xlsx" and output.workbook:
        return pieces_of(output.workbook)
    check_fits(output, format)
    if output.spelling.compression and output.format != "parquet":
        return None
    joinable = format != "parquet" or len(output.parts) == 1
    if format != "lines" and (format != output.format or not joinable or output.partition_by):
        return None
    if format not in SEPARATORS:
        return [piece for part in output.parts for piece in pieces_of(part.path)]
    pieces, quotes, mark = [], 0, _null_row_marker(output, format)
    for path, start, chunk in _joined(output):
        amend = partial(mark, quotes)
        length = len(amend(chunk))
        pieces.append(
            Piece(path, start, len(chunk), length, bytes if length == len(chunk) else amend)
        )
        quotes += chunk.count(b'"')
    return pieces


def check_fits(output: Parts, format: str) -> None:
    if format == "lines" and output.format != "lines":
        raise OutputError("Only an output written as lines can be downloaded as lines.")
    if output.format == "lines" != format and not all(map(is_utf8, _unpacked(output))):
        raise OutputError("Some of these lines are not UTF-8 text. Download them as lines.")
    if format == "xlsx":
        xlsx.check_fits(output)
    doubtful = [c for c in output.columns if format == "parquet" and parquet_may_refuse(c[1])]
    if doubtful:
        counts = ", ".join(f"count({stored(*column, format)})" for column in doubtful)
        with opened(output) as (connection, _):
            try:
                connection.execute(f"SELECT {counts} FROM {_named(connection, output)}").fetchall()
            except duckdb.InvalidInputException as error:
                raise OutputError(explain(error)) from None


@contextmanager
def as_parquet(output: Parts) -> Iterator[list[Path]]:
    """Files that keep the columns' types, and take back those that were in folder names."""
    if output.format == "parquet" and not output.partition_by:
        yield [part.path for part in output.parts]
        return
    check_fits(output, "parquet")
    with opened(output) as (connection, scratch):
        _write(connection, output, "parquet", file := scratch / f"{output.folder.name}.parquet")
        yield [file]


def _write(connection: Connection, output: Parts, format: str, target: Path) -> None:
    """Write all the rows to `target`, which `connection` must be allowed to reach."""
    from engine.output_formats.writing import write_rows  # loads Arrow

    if format == "xlsx":
        xlsx.write({"Sheet1": output}, target)
        return
    if format == "lines":
        with target.open("wb") as file:
            file.writelines(_unpacked(output))
        return
    rows, columns = _named(connection, output), dict(output.columns)
    if format.startswith(SAFE):
        format, (rows, columns) = format.removeprefix(SAFE), _without_formulas(rows, columns)
    options = ["USE_TMP_FILE false", *["COMPRESSION zstd"] * (format == "parquet")]
    write_rows(connection, rows, columns, format, target, _spelling(output, format), *options)


def _spelling(output: Parts, format: str) -> Spelling:
    """A download in the output's own format has its separator and decimal mark."""
    return replace(output.spelling, compression=None) if format == output.format else Spelling()


def _unpacked(output: Parts) -> Iterator[bytes]:
    for part in output.parts:
        with unpacked(part.path) as file:
            yield from _chunks(file, output.format)


def _named(connection: Connection, output: Parts) -> str:
    return f"({select(connection, output)}) AS result({names(dict(output.columns))})"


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


def _null_row_marker(output: Parts, format: str) -> Callable[[int, bytes], bytes]:
    """Readers skip a row of only nulls as blank, so it gets a "". Among numbers that is null.

    The function takes whole lines, after the number of quotes that came before them.
    """
    separator = _spelling(output, format).separator or SEPARATORS[format]
    typed = (bool(NUMBER.fullmatch(kind) or TIME.fullmatch(kind)) for _, kind in output.columns)
    fields = [b""] * len(output.columns)
    blank = separator.encode().join(fields)
    fields[next((index for index, is_typed in enumerate(typed) if is_typed), 0)] = b'""'
    marked = b"\n" + separator.encode().join(fields)
    null_row = re.compile(b"\n" + re.escape(blank) + b"(?=\n)")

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


def _joined(output: Parts) -> Iterator[tuple[Path, int, bytes]]:
    """The parts' chunks, under one header, each after its file and its place in that."""
    header_lines = 1 + "".join(output.stored).count("\n") if output.format in ("csv", "tsv") else 0
    for index, part in enumerate(output.parts):
        with part.path.open("rb") as file:
            for _ in range(header_lines if index else 0):
                file.readline()
            for chunk in _chunks(file, output.format):
                yield part.path, file.tell() - len(chunk), chunk


def converted(output: Parts, format: str) -> Chunks:
    """The writer fills a pipe, so it keeps pace with the client, and stops when that leaves."""
    with opened(output) as (connection, scratch), ThreadPoolExecutor(1) as thread:
        pipe = scratch / "pipe"
        os.mkfifo(pipe)
        with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            os.set_blocking(reader.fileno(), True)
            holder = pipe.open("wb")  # with no writer yet, the pipe would read as ended
            writing = thread.submit(_write, connection, output, format, pipe)
            writing.add_done_callback(lambda _: holder.close())
            plain, quotes = format.removeprefix(SAFE), 0
            mark = _null_row_marker(output, plain) if plain in SEPARATORS else None
            start = b"" if plain == format else "\ufeff".encode()  # Excel's sign of UTF-8
            for chunk in _chunks(reader, format):
                yield start + (mark(quotes, chunk) if mark else chunk)
                start, quotes = b"", quotes + chunk.count(b'"')
        writing.result()
