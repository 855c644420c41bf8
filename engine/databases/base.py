"""What is asked of each kind of database."""

import contextlib
import importlib
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import duckdb

from engine.errors import choices
from engine.frozen import frozen
from engine.sql.connection import Connection
from engine.sql.parameters import replace_params
from engine.sql.types import Schema, lookup
from engine.storage.connections import Database
from engine.storage.errors import InputError


@frozen
class Wanted:
    """A table, or a query with the values of the parameters that it names."""

    database: Database
    table: str | None
    query: str = ""
    params: tuple[tuple[str, object], ...] = ()

    @staticmethod
    def of_query(database: Database, text: str, params: Mapping[str, object]) -> "Wanted":
        used = {}

        def note(name: str) -> str:
            if (found := lookup(name, params)) is None:
                hint = choices(name, params, "parameters")
                raise InputError(f"there is no parameter ${name}.{hint}")
            used[found] = params[found]
            return f"${found}"

        query = replace_params(text, note).encode()
        starts = [
            start for start, kind in duckdb.tokenize(query.decode()) if kind.name != "comment"
        ]
        while starts and query[starts[-1] :].startswith(b";"):
            query = query[: starts.pop()]
        if not starts or not re.match(rb"(?i)(select|with|values|table)\b|\(", query[starts[0] :]):
            raise InputError("a query only reads, so it starts with select or with.")
        return Wanted(database, None, query.decode(), tuple(used.items()))

    def with_placeholders(self, placeholder: Callable[[int], str]) -> str:
        """The query, with each parameter as the placeholder for its number, from 1."""
        names = [name for name, _ in self.params]
        return replace_params(self.query, lambda name: placeholder(names.index(name) + 1))


@dataclass
class Stream:
    """Rows as Arrow batches of one schema, of which there is at least one."""

    names: Sequence[str]
    batches: Iterator[Any]
    #: By position, the types of the columns that come as text. Known once all rows have passed.
    types: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Snapshot:
    """A read-only transaction, in which all queries see one moment."""

    def __init__(self, database: Database, connection: Any) -> None:
        self.database, self.connection = database, connection
        self.cursor = connection.cursor()

    def tables(self) -> list[str]:
        raise NotImplementedError

    def read(self, wanted: Wanted, limit: int | None) -> contextlib.AbstractContextManager[Stream]:
        raise NotImplementedError

    def rows(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        self.cursor.execute(sql, values or None)
        return list(self.cursor.fetchall())

    def interrupt(self) -> None:
        """From another thread."""
        with contextlib.suppress(Exception):
            self.cursor.adbc_cancel()

    def close(self) -> None:
        for each in (self.cursor, self.connection):
            with contextlib.suppress(Exception):  # it may be broken, and holds nothing of ours
                each.close()


@frozen
class Load:
    """Rows for a table. `rows` is SQL for `connection`, whose columns are c0, c1, …"""

    table: str
    connection: Connection
    rows: str
    #: The same rows as CSV without a header, where that is at hand.
    csv: Iterator[bytes] | None
    columns: Schema
    appends: bool
    replace_by: Sequence[str]
    cancel: threading.Event
    #: Is given a receipt just before the commit, by which `was_committed` can later tell.
    committing: Callable[[str], None]

    @contextlib.contextmanager
    def interruptible(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Calls `interrupt` from another thread, again and again, once the load is cancelled."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(0.05):
                if self.cancel.is_set():
                    with contextlib.suppress(Exception):
                        interrupt()

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()

    def positions(self, columns: Sequence[str]) -> list[int]:
        return [list(self.columns).index(column) for column in columns]

    def matched(self, theirs: Sequence[str]) -> list[str]:
        """The table's name for each of the columns."""
        found = [lookup(column, dict.fromkeys(theirs)) for column in self.columns]
        if None in found:
            column = list(self.columns)[found.index(None)]
            raise InputError(
                f"the table has no column {column}.{choices(column, theirs, 'columns')} "
                "Add it there, or leave it out with select."
            )
        return list(map(str, found))


def module(database: Database, job: str) -> Any:
    """`job` is reading or loading. A driver that is missing raises InputError."""
    return importlib.import_module(f"engine.databases.{database.kind}.{job}")
