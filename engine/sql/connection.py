"""Connections that can reach only the folders given to them."""

import contextlib
import functools
import itertools
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb

from engine.sql.text import literal

Connection = duckdb.DuckDBPyConnection

_INTEGERS = {"8": "tinyint", "16": "smallint", "32": "integer", "64": "bigint", "128": "hugeint"}
_views = itertools.count()
_local = threading.local()
_opened: list[Connection] = []


def _open() -> Connection:
    return duckdb.connect(
        config={
            "threads": 1,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "arrow_lossless_conversion": True,
            "enable_external_file_cache": False,
        }
    )


def open_early() -> None:
    """Does the slow part of the next `connect`, for a process that is waiting anyway."""
    _opened.append(_open())


def connect(
    folders: Iterable[Path] = (), memory: int | None = None, spill: Path | None = None
) -> Connection:
    """A one-thread database in UTC, locked to `folders` (files are allowed too)."""
    connection = _opened.pop() if _opened else _open()
    if memory:
        connection.execute(f"SET memory_limit = '{memory}B'")
    paths = [Path(folder) for folder in folders]
    files = [str(path) for path in paths if path.is_file()]
    directories = [str(path) for path in paths if not path.is_file()]
    connection.execute(
        "SET GLOBAL TimeZone = 'UTC';"
        # The default follows the host's locale, and Thai hosts count years differently.
        "SET GLOBAL Calendar = 'gregorian';"
        # DuckDB takes any Arrow stream for one row, and would join such a few in a nested loop.
        "SET GLOBAL asof_loop_join_threshold = 0;"
        "SET GLOBAL nested_loop_join_threshold = 0;"
        "SET GLOBAL merge_join_threshold = 0;"
        "SET enable_progress_bar = false;"  # it is on in notebooks and under `python -c`
        f"SET temp_directory = {literal(str(spill or ''))};"
        f"SET allowed_directories = {literal(directories)};"
        f"SET allowed_paths = {literal(files)};"
        "SET allowed_configs = ['arrow_lossless_conversion', 'disabled_optimizers'];"
        "SET enable_external_access = false;"
        "SET lock_configuration = true"
    )
    return connection


def binder() -> Connection:
    """This thread's connection for parsing and typing, which can reach no file."""
    if not hasattr(_local, "connection"):
        _local.connection = _empty_database().cursor()
    connection: Connection = _local.connection
    return connection


@functools.cache
def _empty_database() -> Connection:
    return connect()


@contextlib.contextmanager
def hashing_right_sides(connection: Connection) -> Iterator[None]:
    """Joins build their tables of their right sides. DuckDB takes any Arrow stream for one row."""
    connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    try:
        yield
    finally:
        connection.execute("RESET disabled_optimizers")


def one_row(connection: Connection, query: str) -> tuple[Any, ...]:
    (row,) = connection.execute(query).fetchall()
    return row


def scan(connection: Connection, rows: Any) -> str:
    """A view of an Arrow table, a reader (good for one query) or a function that makes readers.

    The view lasts as long as the connection, so use a cursor for each piece of work.
    """
    view = f"arrow_{next(_views)}"
    if callable(rows):
        connection.register(view, _Stream(rows))
    elif hasattr(rows, "read_next_batch"):
        connection.register(view, rows.__arrow_c_stream__())
    else:
        connection.register(view, _Stream(lambda: rows))
    return view


class _Stream:
    """Hides a table's class from DuckDB, which would import the slow pyarrow.dataset for it."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._make().__arrow_c_stream__()


def explain(error: Exception) -> str:
    """DuckDB's message without its category and its excerpt of a query that the user never saw."""
    text = re.split(r"\n+LINE \d+:|\n+\s*Candidate (?:functions|bindings)", str(error))[0]
    text = " ".join(re.sub(r"^[A-Za-z ]+ Error: ", "", text).split())
    text = re.sub(r" when casting from source column \S+| ?Use .*\bSET \w+ ?=.*", "", text)
    text = re.sub(r"\bINT(8|16|32|64|128)\b", lambda bits: _INTEGERS[bits[1]], text)
    text = text if text.endswith((".", "?", "!")) else text + "."
    if str(error).startswith("Conversion Error"):  # from DuckDB itself, or by way of Arrow
        return f"{text} Filter such rows out first, or use try_cast, which gives null."
    if "ivision by zero" in text:
        return f"{text} Divide by nullif(x, 0) to get null instead."
    return text
