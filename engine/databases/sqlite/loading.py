"""Loads rows into a table in one transaction. The file and the table are made if need be."""

import contextlib
import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from engine.databases.base import Load
from engine.databases.sqlite import RECEIPTS
from engine.errors import stop_if
from engine.sql.text import literal, name, names
from engine.sql.types import FLOATS, INTEGERS, is_decimal, is_nested
from engine.storage.connections import Database
from engine.storage.errors import InputError

_BATCH_ROWS = 8192
_BUSY_SECONDS = 60
_NAMED_ALIKE = ("BOOLEAN", "DATE", "BLOB")
_COLUMNS = "SELECT name FROM pragma_table_info(?)"


def load(database: Database, rows: Load) -> None:
    with _connected(database) as connection, rows.interruptible(connection.interrupt):
        connection.execute("BEGIN IMMEDIATE")
        _load(connection, rows)
        if rows.appends:
            connection.execute(f"CREATE TABLE IF NOT EXISTS {RECEIPTS} (receipt TEXT PRIMARY KEY)")
            connection.execute(f"INSERT INTO {RECEIPTS} VALUES (?)", [receipt := uuid.uuid4().hex])
            rows.committing(receipt)
        connection.execute("COMMIT")


def was_committed(database: Database, receipt: str) -> bool:
    """For an append whose end was not seen, as when the run was killed at its commit."""
    with _connected(database) as connection:
        if not connection.execute(_COLUMNS, [RECEIPTS]).fetchall():
            return False
        found = connection.execute(f"SELECT 1 FROM {RECEIPTS} WHERE receipt = ?", [receipt])
        return bool(found.fetchall())


@contextlib.contextmanager
def _connected(database: Database) -> Iterator[sqlite3.Connection]:
    try:
        connection = sqlite3.connect(database.url, _BUSY_SECONDS, isolation_level=None)
        with contextlib.closing(connection):  # which rolls back what isn't committed
            yield connection
    except sqlite3.Error as error:
        raise InputError(f"{error}.") from None


def _load(connection: sqlite3.Connection, rows: Load) -> None:
    table = f"main.{name(rows.table)}"
    if not connection.execute(_COLUMNS, [rows.table]).fetchall():
        columns = ", ".join(f"{name(c)} {_type(type_)}" for c, type_ in rows.columns.items())
        connection.execute(f"CREATE TABLE {table} ({columns})")
    theirs = rows.matched([column for (column,) in connection.execute(_COLUMNS, [rows.table])])
    values = [_value(f"c{n}", *column) for n, column in enumerate(rows.columns.items())]
    if positions := rows.positions(rows.replace_by):
        keys = [theirs[n] for n in positions]
        connection.execute(
            f"CREATE TEMP TABLE mrweb_keys AS SELECT {names(keys)} FROM {table} LIMIT 0"
        )
        distinct = f"SELECT DISTINCT {', '.join(values[n] for n in positions)} FROM ({rows.rows})"
        _insert(connection, rows, "temp.mrweb_keys", keys, distinct)
        connection.execute(f"CREATE INDEX temp.mrweb_index ON mrweb_keys ({names(keys)})")
        same = " AND ".join(f"k.{key} IS t.{key}" for key in map(name, keys))
        connection.execute(
            f"DELETE FROM {table} AS t WHERE EXISTS (SELECT 1 FROM temp.mrweb_keys k WHERE {same})"
        )
    elif not rows.appends:
        connection.execute(f"DELETE FROM {table}")
    _insert(connection, rows, table, theirs, f"SELECT {', '.join(values)} FROM ({rows.rows})")


def _insert(
    connection: sqlite3.Connection, rows: Load, table: str, columns: Sequence[str], query: str
) -> None:
    def records() -> Iterator[tuple[Any, ...]]:
        result = rows.connection.execute(query)
        while batch := result.fetchmany(_BATCH_ROWS):
            stop_if(rows.cancel)
            yield from batch

    marks = ", ".join("?" * len(columns))
    connection.executemany(f"INSERT INTO {table} ({names(columns)}) VALUES ({marks})", records())


def _type(type_: str) -> str:
    if type_ in _NAMED_ALIKE or is_decimal(type_):
        return type_
    if type_.startswith("TIMESTAMP") and not is_nested(type_):
        return "TIMESTAMP"
    return "INTEGER" if type_ in INTEGERS else "REAL" if type_ in FLOATS else "TEXT"


def _value(value: str, column: str, type_: str) -> str:
    """SQLite has only 64-bit integers and doubles, and would round what is beyond them."""
    if type_ in INTEGERS or is_decimal(type_):
        text = f"CAST({value} AS VARCHAR)"
        stored = f"TRY_CAST({value} AS BIGINT)" if type_ in INTEGERS else f"CAST({text} AS DOUBLE)"
        complaint = literal(
            f"{column} has more digits than SQLite's numbers. Round it, or cast it to varchar"
        )
        fits = f"TRY_CAST(CAST({stored} AS VARCHAR) AS {type_}) IS NOT DISTINCT FROM {value}"
        return f"CASE WHEN {fits} THEN {stored} ELSE error({complaint}) END"
    if type_ in FLOATS:
        complaint = literal(f"{column} holds NaN, which SQLite lacks. Make it null, or a varchar")
        return f"CASE WHEN isnan({value}) THEN error({complaint}) ELSE {value} END"
    if type_ in ("BOOLEAN", "BLOB"):
        return value
    if type_ == "TIMESTAMP WITH TIME ZONE":
        value = f"CAST({value} AS TIMESTAMP)"
    return f"CAST({f'to_json({value})' if is_nested(type_) else value} AS VARCHAR)"
