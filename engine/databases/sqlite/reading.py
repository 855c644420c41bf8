"""Reads a query twice in one snapshot: for the kinds of value in each column, then for its rows.

ADBC would take the types from the first rows, and fail at a later value of another kind.
"""

import contextlib
import datetime
import enum
import re
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from engine.databases.base import Snapshot, Stream, Wanted
from engine.databases.sqlite import RECEIPTS
from engine.errors import choices
from engine.sql.text import name
from engine.sql.types import lookup
from engine.storage.connections import Database
from engine.storage.errors import InputError, driver

adbc = driver("adbc_driver_sqlite.dbapi", "Reading SQLite", "adbc-driver-sqlite")

#: Where only the first rows are read, so many still decide the types.
_TYPING_ROWS = 100_000
_DECIMAL = re.compile(r"(?:DECIMAL|NUMERIC) ?\( ?(\d+) ?, ?(\d+) ?\)")
#: A first row of these tells ADBC the types, and is then dropped.
_EXAMPLES = {"INTEGER": "0", "REAL": "0.0", "TEXT": "''", "BLOB": "x'00'"}


class _Kind(enum.IntFlag):
    BIT = enum.auto()
    INTEGER = enum.auto()
    #: Too large for a double to hold exactly.
    LARGE = enum.auto()
    #: With no more places than the column's decimal type.
    ROUND = enum.auto()
    REAL = enum.auto()
    EMPTY = enum.auto()
    DATE = enum.auto()
    MOMENT = enum.auto()
    TEXT = enum.auto()
    BLOB = enum.auto()


class _Column(NamedTuple):
    storage: str
    #: The type that it is then read as.
    type: str | None = None
    sql: str = "nullif({0}, '')"


def connect(database: Database) -> Snapshot:
    if not Path(database.url).is_file():
        raise InputError(f"connection {database.name}: there is no file {Path(database.url).name}.")
    with _worded(database):
        uri = f"{Path(database.url).as_uri()}?mode=ro"
        taken = _SQLite(database, adbc.connect(uri, autocommit=True))
        taken.rows("PRAGMA busy_timeout = 30000")
        taken.rows("BEGIN")
        taken.tables()  # the moment is that of the first read
    return taken


class _SQLite(Snapshot):
    _views = 0

    def tables(self) -> list[str]:
        listed = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY 1"
        with _worded(self.database):
            tables = [table for (table,) in self.rows(listed)]
        return [table for table in tables if not table.startswith("sqlite_") and table != RECEIPTS]

    @contextlib.contextmanager
    def read(self, wanted: Wanted, limit: int | None) -> Iterator[Stream]:
        with _worded(self.database):
            yield self._stream(wanted, limit)

    def _stream(self, wanted: Wanted, limit: int | None) -> Stream:
        if wanted.table:
            if (table := lookup(wanted.table, self.tables())) is None:
                hint = choices(wanted.table, self.tables(), "tables")
                raise InputError(f"there is no table {wanted.table}.{hint}")
            wanted = Wanted(wanted.database, None, f"SELECT * FROM main.{name(table)}")
        query, values = (
            wanted.with_placeholders("?{}".format),
            [_bound(v) for _, v in wanted.params],
        )
        if any(sqlite3.complete_statement(query[: end.end()]) for end in re.finditer(";", query)):
            raise InputError("the query has several statements. Give one.")
        names, declared = zip(*self._described(wanted), strict=True)
        aliases = [f"c{n}" for n in range(len(names))]
        start = f"WITH mrweb_rows({', '.join(aliases)}) AS (\n{query}\n) SELECT"
        tests = ", ".join(f"sum(DISTINCT {kind})" for kind in map(_kind, aliases, declared))
        typed = f"(SELECT * FROM mrweb_rows LIMIT {-1 if limit is None else _TYPING_ROWS})"
        kinds = [
            _Kind(each or 0) for each in self.rows(f"{start} {tests} FROM {typed}", *values)[0]
        ]
        columns = list(map(_column, declared, kinds))
        casts = (
            f"CAST({c.sql.format(a)} AS {c.storage})" for c, a in zip(columns, aliases, strict=True)
        )
        self.cursor.execute(
            f"{start} {', '.join(_EXAMPLES[column.storage] for column in columns)} UNION ALL "
            f"SELECT {', '.join(casts)} "
            f"FROM (SELECT * FROM mrweb_rows LIMIT {-1 if limit is None else limit})",
            values or None,
        )
        notes = [
            f"{column} holds numbers and other values, and is read as text."
            for column, kind, chosen in zip(names, kinds, columns, strict=True)
            if kind & (_Kind.EMPTY - 1) and chosen.storage in ("TEXT", "BLOB") and not chosen.type
        ]
        types = {n: column.type for n, column in enumerate(columns) if column.type}
        return Stream(names, self._batches(names), types, notes)

    def _described(self, wanted: Wanted) -> list[tuple[Any, ...]]:
        """Each column's name and declared type, which a view has too."""
        self._views += 1
        view = f"mrweb_{self._views}"
        self.rows(f"CREATE TEMP VIEW {view} AS {wanted.with_placeholders(lambda _: 'NULL')}")
        return self.rows(f"SELECT name, upper(type) FROM pragma_table_info('{view}')")

    def _batches(self, names: Sequence[str]) -> Iterator[Any]:
        import pyarrow as pa

        with _worded(self.database, OSError, pa.ArrowException):
            for number, batch in enumerate(self.cursor.fetch_record_batch()):
                for column, values in zip(names, batch.columns, strict=True):
                    try:
                        values.validate(full=True)  # SQLite stores any bytes as text
                    except pa.ArrowInvalid:
                        message = f"{column} holds text that isn't UTF-8. Cast it to blob."
                        raise InputError(message) from None
                yield batch if number else batch.slice(1)


def _bound(value: object) -> object:
    """As SQLite's own functions write it."""
    if isinstance(value, datetime.date):
        return str(value)
    return int(value) if isinstance(value, bool) else value


def _kind(value: str, declared: str) -> str:
    text = f"WHEN {value} = '' THEN {_Kind.EMPTY:d}"
    if "DATE" in declared or "TIMESTAMP" in declared:
        # The modifier makes a 30 February come out as another day.
        is_real = f"date(substr({value}, 1, 10), '+0 days') = substr({value}, 1, 10)"
        text += f" WHEN {is_real} AND length({value}) = 10 THEN {_Kind.DATE:d}"
        text += f" WHEN {is_real} AND datetime({value}) IS NOT NULL THEN {_Kind.MOMENT:d}"
    real = str(_Kind.REAL.value)
    if decimal := _DECIMAL.match(declared):
        is_round = f"round({value}, {decimal[2]}) = {value} AND abs({value}) < 1e15"
        real = f"CASE WHEN {is_round} THEN {_Kind.ROUND:d} ELSE {real} END"
    return (
        f"CASE typeof({value}) WHEN 'integer' THEN CASE WHEN {value} IN (0, 1) THEN {_Kind.BIT:d} "
        f"WHEN {value} BETWEEN {-(2**53)} AND {2**53} THEN {_Kind.INTEGER:d} "
        f"ELSE {_Kind.LARGE:d} END WHEN 'real' THEN {real} WHEN 'blob' THEN {_Kind.BLOB:d} "
        f"WHEN 'text' THEN CASE {text} ELSE {_Kind.TEXT:d} END END"
    )


def _column(declared: str, kinds: _Kind) -> _Column:
    """The declared type if all values fit it, or else the narrowest that holds them exactly.

    An imported CSV has empty texts for its missing numbers and dates.
    """

    def only(allowed: _Kind) -> bool:
        return not kinds & ~(allowed | _Kind.EMPTY)

    whole, has_values = _Kind.BIT | _Kind.INTEGER, not only(_Kind.EMPTY)
    if "BOOL" in declared and only(_Kind.BIT):
        return _Column("INTEGER", "boolean")
    if declared == "DATE" and only(_Kind.DATE):
        return _Column("TEXT", "date")
    if ("DATE" in declared or "TIMESTAMP" in declared) and only(_Kind.DATE | _Kind.MOMENT):
        return _Column("TEXT", "timestamp")
    decimal = _DECIMAL.match(declared)
    if decimal and int(decimal[2]) < 16 and only(whole | _Kind.LARGE | _Kind.ROUND):
        # SQLite doesn't hold a value to the declared number of digits.
        text = (
            f"CASE typeof({{0}}) WHEN 'real' THEN printf('%.{decimal[2]}f', {{0}}) ELSE {{0}} END"
        )
        return _Column("TEXT", f"decimal(38,{decimal[2]})", f"nullif({text}, '')")
    if only(whole | _Kind.LARGE) and (has_values or "INT" in declared):
        return _Column("INTEGER")
    is_real = re.search("REAL|FLOA|DOUB|NUM|DEC", declared)
    if only(whole | _Kind.ROUND | _Kind.REAL) and (has_values or is_real):
        return _Column("REAL")
    return _Column("BLOB" if _Kind.BLOB in kinds else "TEXT", sql="{0}")


@contextlib.contextmanager
def _worded(database: Database, *others: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (adbc.Error, *others) as error:
        line = str(error).partition("\n")[0]
        message = re.sub(r"^\w+: (\[SQLite\] )?(Failed to [\w ]+: )?", "", line).rstrip(".")
        raise InputError(f"connection {database.name}: {message}.") from None
