"""What every format is given, and what it gives back."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from engine.inputs import streams
from engine.inputs.errors import BadRecord
from engine.inputs.source import Column, Fragment, Recipe
from engine.sql.connection import Connection, scan
from engine.storage.errors import Place

_tables = itertools.count()


@dataclass
class ReadContext:
    """One reading of a split. It owns the tables and views that the reading makes."""

    connection: Connection
    recipe: Recipe
    fragments: Sequence[Fragment]
    columns: list[Column]
    max_bad: int
    #: Set for a sample, which needs only so many rows and leaves out what doesn't fit.
    limit: int | None = None
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def view(self, table: Any) -> str:
        name = scan(self.connection, table)
        self.cleanup.callback(self.connection.unregister, name)
        return name

    def table(self, query: str) -> str:
        name = f"input_{next(_tables)}"
        self.connection.execute(f"CREATE TEMP TABLE {name} AS {query}")
        self.cleanup.callback(self.connection.execute, f"DROP TABLE {name}")
        return name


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
    """The well-formed records of neighbouring fragments, numbered from 0."""

    fragments: Sequence[Fragment]
    #: SQL to put after FROM.
    relation: str
    #: By column; one that these files lack is left out.
    cells: dict[str, Cell]
    #: How many records each fragment has.
    counts: list[int]
    #: Finds records of one fragment, given its position and their rising numbers within it.
    find: Callable[[int, list[int]], list[Found]]
    #: Whether the relation is cheap to read again.
    stored: bool = True
    #: Quicker than `find` for all the records: for each fragment, the lines passed before each.
    passed: Sequence[Any] | None = None
    #: The Arrow table that the relation is a view of, if it is one.
    table: Any = None


@dataclass
class Parsed:
    batches: list[Batch] = field(default_factory=list)
    #: The first of the records that are not well formed, and how many there are.
    bad_records: list[BadRecord] = field(default_factory=list)
    bad_count: int = 0
    lines: int = 0
    #: How many rows were left out as not data, and the first place where the header came again.
    left_out: int = 0
    header_again: Place | None = None
    #: For the `lines` format: the texts whose lines are the rows.
    texts: list[bytes] | None = None


def place(fragment: Fragment, lines_passed: int) -> Place:
    return Place(
        fragment.file.name, streams.lines_above(fragment) + lines_passed + 1, not fragment.first
    )
