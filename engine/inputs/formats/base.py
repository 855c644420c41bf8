"""What every format is given, and what it gives back."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import duckdb

from engine.inputs import streams
from engine.inputs.errors import InputError, Place, Reject, shown
from engine.inputs.source import Column, InputFile, Piece, Recipe
from engine.sql.connection import Connection, scan

if TYPE_CHECKING:
    from engine.inputs.spec import InputSpec

#: How much of a file shows its encoding: more of the first few files than of the rest.
_FIRST_FILES = 8
_NOT_TEXT = {
    rb"PK\x03\x04": "it is a zip archive or a workbook. Unzip it, or set format: xlsx.",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY&SY": (
        "it is packed. End its name in .gz, .bz2, .zst or .xz, whichever it is."
    ),
    rb"PAR1\x15": "it is Parquet. Set format: parquet.",
    rb"\xd0\xcf\x11\xe0": "it is an Office file. If it is a workbook, set format: xlsx.",
}
#: UTF-16 and UTF-32 without a byte order mark pass for UTF-8 that is full of NUL.
_WIDE_TEXT = re.compile(rb"\x00?(?:[^\x00]\x00){4}|[^\n]*(?:\x00\n|\n\x00)")
_tables = itertools.count()


@dataclass
class Survey:
    files: list[InputFile] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    #: What was chosen for each file, as the document's keys.
    options: list[dict[str, object]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)

    def encoding(self, file: InputFile, spec: InputSpec, candidates: tuple[str, ...]) -> str:
        size = 2**20 if len(self.files) < _FIRST_FILES else 2**16
        encoding = spec.encoding or streams.guess_encoding(file, size, candidates)
        _check_is_text(file, encoding, guessed=not spec.encoding)
        if not spec.encoding and not encoding.startswith("utf"):
            # With no example, the warnings of many files condense into one.
            example = "" if self.warnings else _example(file, encoding, size)
            self.warnings.append(
                f"{file.name}: it is not Unicode, and is read as {encoding}{example}. "
                "Set encoding to confirm or change that."
            )
        return encoding


def _example(file: InputFile, encoding: str, size: int) -> str:
    """The first word that shows whether the encoding is right."""
    text = streams.first_block(streams.text_blocks(file, encoding, size))
    word = re.search(rb"\w{0,20}[\x80-\xff][\w\x80-\xff]*", text)
    if not word:
        return ""
    line = streams.count_lines(text, 0, word.start()) + 1
    return f", which gives {shown(word[0].decode(errors='replace'))} in line {line:,}"


def _check_is_text(file: InputFile, encoding: str, guessed: bool) -> None:
    top = streams.first_block(streams.unpacked(file, 4096))
    for start, message in _NOT_TEXT.items():
        if re.match(start, top):
            raise InputError(message, file.name)
    if guessed and encoding not in ("utf-16", "utf-32") and _WIDE_TEXT.match(top):
        raise InputError(
            "it has NUL bytes at its top, as UTF-16 does. Set encoding, such as utf-16-le or "
            "utf-8, or set format: bytes.",
            file.name,
        )


@dataclass
class Request:
    """One reading of a split. It owns the tables and views that the reading makes."""

    connection: Connection
    recipe: Recipe
    pieces: Sequence[Piece]
    columns: list[Column]
    scratch: Path
    max_rejects: int
    #: Set for a sample, which needs only so many rows and leaves out what doesn't fit.
    limit: int | None = None
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def view(self, table: Any) -> str:
        name = scan(self.connection, table)
        self.cleanup.callback(self._quietly, self.connection.unregister, name)
        return name

    def table(self, query: str) -> str:
        name = f"input_{next(_tables)}"
        self.connection.execute(f"CREATE TEMP TABLE {name} AS {query}")
        self.cleanup.callback(self._quietly, self.connection.execute, f"DROP TABLE {name}")
        return name

    @staticmethod
    def _quietly(drop: Callable[[str], object], argument: str) -> None:
        # A closed connection has dropped them itself.
        with contextlib.suppress(duckdb.ConnectionException):
            drop(argument)


class Cell(NamedTuple):
    """SQL for a column: its `value`, or the `text` to read it from, or both.

    With both, a row that has text and no value doesn't fit the type.
    """

    value: str | None = None
    text: str | None = None


class Found(NamedTuple):
    place: Place
    text: str


@dataclass
class Batch:
    """The well-formed records of neighbouring pieces, numbered from 0."""

    pieces: Sequence[Piece]
    #: SQL to put after FROM.
    relation: str
    #: By column; one that these files lack is left out.
    cells: dict[str, Cell]
    #: How many records each piece has.
    counts: list[int]
    #: Finds records of one piece, given its position and their rising numbers within it.
    find: Callable[[int, list[int]], list[Found]]
    #: Whether the relation is cheap to read again.
    stored: bool = True


@dataclass
class Parsed:
    batches: list[Batch] = field(default_factory=list)
    #: The first of the records that are not well formed, and how many there are.
    rejects: list[Reject] = field(default_factory=list)
    rejected: int = 0
    lines: int = 0
    warnings: list[str] = field(default_factory=list)
    #: For the `lines` format: the same rows, as Arrow's strings.
    arrow_lines: Any = None


def place(piece: Piece, lines_passed: int) -> Place:
    return Place(piece.file.name, streams.lines_above(piece) + lines_passed + 1, not piece.first)
