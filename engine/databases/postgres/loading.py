"""Loads rows into a table in one transaction, by COPY as text, so that any type can take them.

Old rows are deleted, not truncated: meanwhile readers see them still, and none ever sees none.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from engine.databases.base import Load
from engine.databases.postgres import catalog
from engine.digest import digest
from engine.errors import stop_if
from engine.sql.arrow import joined_bytes
from engine.sql.text import name, names
from engine.sql.types import is_decimal, is_nested, is_numeric
from engine.storage.connections import Database
from engine.storage.errors import InputError, driver

psycopg = driver("psycopg", "Writing to PostgreSQL", "'psycopg[binary]'")

_BATCH_ROWS = 8192
_NAME_BYTES = 63
#: It hides any table of its name.
_KEYS = name("mrweb keys 5f1c")
#: For a new table. What is not here is text.
_TYPES = {
    "BOOLEAN": "boolean", "TINYINT": "smallint", "UTINYINT": "smallint", "SMALLINT": "smallint",
    "USMALLINT": "integer", "INTEGER": "integer", "UINTEGER": "bigint", "BIGINT": "bigint",
    "UBIGINT": "numeric", "HUGEINT": "numeric", "UHUGEINT": "numeric", "FLOAT": "real",
    "DOUBLE": "double precision", "DATE": "date", "TIME": "time", "TIME WITH TIME ZONE": "timetz",
    "TIMESTAMP": "timestamp", "TIMESTAMP_S": "timestamp", "TIMESTAMP_MS": "timestamp",
    "TIMESTAMP_NS": "timestamp", "TIMESTAMP WITH TIME ZONE": "timestamptz", "INTERVAL": "interval",
    "UUID": "uuid", "JSON": "jsonb", "BLOB": "bytea",
}  # fmt: skip
_COLUMNS = """
SELECT attname::text, typcategory = 'A' FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_CASCADES = """
SELECT conrelid::regclass::text FROM pg_constraint
WHERE confrelid = %s::regclass AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd')
"""


def load(database: Database, rows: Load) -> None:
    with _connected(database) as cursor, rows.interruptible(cursor.connection.cancel_safe):
        # A time without a zone is in UTC, as everywhere in mrweb.
        cursor.execute(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL TimeZone = UTC; "
            "SET LOCAL IntervalStyle = postgres"
        )
        # Two loads at once would each delete only the rows from before both.
        key = rows.table.rpartition(".")[2].strip('"').lower()
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('mrweb'), hashtext(%s))", [key])
        table = catalog.find(rows.table, cursor.execute(catalog.TABLES).fetchall())
        table = table or _created(cursor, rows)
        is_array = dict(cursor.execute(_COLUMNS, [table]).fetchall())
        theirs = rows.matched(list(is_array))
        values = [
            _field(f"c{n}", type_, is_array[column])
            for n, (type_, column) in enumerate(zip(rows.columns.values(), theirs, strict=True))
        ]
        if not rows.appends:
            _delete(cursor, rows, table, theirs, values)
        _copy(cursor, rows, table, theirs, _as_it_is(rows) or _csv(rows, values, rows.rows))
        (transaction,) = cursor.execute("SELECT txid_current()").fetchone()
        rows.committing(f"{_identity(database)} {transaction}")


def was_committed(database: Database, receipt: str) -> bool:
    """For a load whose end was not seen, as when the connection broke at its commit."""
    identity, transaction = receipt.split()
    if identity != _identity(database):
        return False
    with _connected(database) as cursor, contextlib.suppress(psycopg.DataError):  # lost in a crash
        (status,) = cursor.execute("SELECT txid_status(%s)", [int(transaction)]).fetchone()
        if status == "in progress":
            raise InputError("the earlier load hasn't ended. Try again in a minute.")
        return bool(status == "committed")
    return False


def _identity(database: Database) -> str:
    return digest(database.url.rpartition("@")[2].partition("?")[0])[:16]


@contextlib.contextmanager
def _connected(database: Database) -> Iterator[Any]:
    try:
        with psycopg.connect(database.url, prepare_threshold=None) as connection:
            yield connection.cursor()
    except psycopg.Error as error:
        said = [error.diag.message_primary, error.diag.message_detail, error.diag.message_hint]
        lines = list(filter(None, said)) or [str(error).partition("\n")[0]]
        if place := re.search(r"COPY .*?, line (\d+)(, column [^:]*)?", error.diag.context or ""):
            lines[0] = f"row {int(place[1]):,}{place[2] or ''}: {lines[0]}"
        message = database.scrubbed(" ".join(f"{line.rstrip('.')}." for line in lines))
        raise InputError(message) from None


def _created(cursor: Any, rows: Load) -> str:
    """Its name means what it would in SQL. Its columns' names stay as they are."""
    parts = [
        quoted or (plain.lower() if re.fullmatch(r"\w+", plain) else plain)
        for quoted, plain in re.findall(r'"([^"]+)"|([^.]+)', rows.table)
    ]
    for long in (each for each in (*parts, *rows.columns) if len(each.encode()) > _NAME_BYTES):
        raise InputError(f"PostgreSQL would cut {long} to {_NAME_BYTES} bytes. Shorten the name.")
    table = ".".join(map(name, parts))
    columns = ", ".join(f"{name(c)} {_type(type_)}" for c, type_ in rows.columns.items())
    cursor.execute(f"CREATE TABLE {table} ({columns})")
    return table


def _type(type_: str) -> str:
    if type_.endswith("[]") and not is_nested(type_[:-2]):
        return f"{_type(type_[:-2])}[]"
    if is_decimal(type_):
        # The widest stands for any number, and a later run's may have more places.
        return "numeric" if type_.startswith("DECIMAL(38,") else type_
    return "jsonb" if is_nested(type_) else _TYPES.get(type_, "text")


def _delete(cursor: Any, rows: Load, table: str, theirs: list[str], values: list[str]) -> None:
    if cascade := cursor.execute(_CASCADES, [table]).fetchone():
        raise InputError(
            f"deleting its rows would also change those of {cascade[0]}, which refer to them. "
            "Deliver to another table, or append."
        )
    if not rows.replace_by:
        cursor.execute(f"DELETE FROM {table}")
        return
    positions = rows.positions(rows.replace_by)
    keys = [theirs[n] for n in positions]
    cursor.execute(
        f"CREATE TEMP TABLE {_KEYS} ON COMMIT DROP AS SELECT {names(keys)} FROM {table} LIMIT 0"
    )
    distinct = f"SELECT DISTINCT {', '.join(f'c{n}' for n in positions)} FROM ({rows.rows})"
    _copy(cursor, rows, _KEYS, keys, _csv(rows, [values[n] for n in positions], distinct))
    cursor.execute(f"ANALYZE {_KEYS}")
    # Only equality can be hashed, so keys with nulls are matched apart, a pattern at a time.
    nulls = ", ".join(f"{name(key)} IS NULL" for key in keys)
    for pattern in cursor.execute(f"SELECT DISTINCT {nulls} FROM {_KEYS}").fetchall():
        tests = (
            f"t.{key} IS NULL AND k.{key} IS NULL" if is_null else f"t.{key} = k.{key}"
            for key, is_null in zip(map(name, keys), pattern, strict=True)
        )
        cursor.execute(f"DELETE FROM {table} t USING {_KEYS} k WHERE {' AND '.join(tests)}")


def _copy(
    cursor: Any, rows: Load, table: str, columns: Sequence[str], csv: Iterable[bytes | memoryview]
) -> None:
    with cursor.copy(f"COPY {table} ({names(columns)}) FROM STDIN (FORMAT csv)") as copy:
        for block in csv:
            stop_if(rows.cancel)
            copy.write(block)


def _as_it_is(rows: Load) -> Iterator[bytes] | None:
    r"""COPY spells bytes and lists in its own way, and takes a line of only \. for the end."""
    has_own_spelling = any(type_ == "BLOB" or is_nested(type_) for type_ in rows.columns.values())
    return None if has_own_spelling or len(rows.columns) == 1 else rows.csv


def _csv(rows: Load, fields: Sequence[str], query: str) -> Iterator[memoryview]:
    """`concat` passes over nulls, which leaves the empty field that stands for one."""
    lines = "SELECT concat({}, chr(10)) FROM ({})".format(", ',', ".join(fields), query)
    with rows.connection.sql(lines).to_arrow_reader(_BATCH_ROWS) as batches:
        yield from (joined_bytes(batch[0]) for batch in batches)


def _field(value: str, type_: str, as_array: bool) -> str:
    text = _text(value, type_, as_array)
    is_plain = is_numeric(type_) or type_.startswith(("DATE", "TIME", "BOOLEAN"))
    if is_plain and not is_nested(type_):
        return text
    return f"""'"' || replace({text}, '"', '""') || '"'"""


def _text(value: str, type_: str, as_array: bool = False) -> str:
    if type_ == "BLOB":
        return rf"'\x' || hex({value})"
    if as_array and type_.endswith("]"):
        item = _text("item", type_.rpartition("[")[0])
        quoted = rf"""'"' || replace(replace({item}, '\', '\\'), '"', '\"') || '"'"""
        items = f"list_transform({value}, lambda item: coalesce({quoted}, 'NULL'))"
        joined = f"'{{' || array_to_string({items}, ',') || '}}'"
        return f"CASE WHEN len({value}) = 0 THEN '{{}}' ELSE {joined} END"
    return f"CAST({f'to_json({value})' if is_nested(type_) else value} AS VARCHAR)"
