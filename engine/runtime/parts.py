"""Writes one task's part files of an output."""

import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote, unquote

from engine import limits
from engine.errors import shorten
from engine.ops import Write
from engine.runtime.task import Part
from engine.sql.arrow import joined_bytes
from engine.sql.connection import Connection, one_row
from engine.sql.text import literal, name, names

_OPTIONS = {
    "csv": "FORMAT csv, HEADER true",
    "tsv": "FORMAT csv, HEADER true, DELIMITER '\t'",
    "jsonl": "FORMAT json",
    "parquet": "FORMAT parquet",
    "lines": "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''",
}
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


class Unwritable(Exception):
    pass


def write(connection: Connection, rows: str, output: Write, path: Path) -> list[Part]:
    """Gives at least one part, which is empty if there are no rows."""
    columns = {c: _writable(e.sql, e.type, output.format) for c, e in output.columns.items()}
    columns |= {c: f"CAST({output.columns[c].sql} AS VARCHAR)" for c in output.partition_by}
    listed = ", ".join(f"{sql} AS {name(column)}" for column, sql in columns.items())
    query = f"SELECT {listed} FROM {rows}" + (f" WHERE {output.where.sql}" if output.where else "")
    options = _OPTIONS[output.format]
    if output.partition_by:
        if parts := _write_folders(connection, query, output.partition_by, options, path):
            return parts
        query = f"SELECT * EXCLUDE ({names(output.partition_by)}) FROM ({query})"
    elif output.format == "lines" and list(output.schema.values()) == ["BLOB"]:
        return [Part(path, _write_bytes(connection, query, path))]
    return [Part(path, one_row(connection, f"COPY ({query}) TO {literal(path)} ({options})")[0])]


def _writable(sql: str, type_: str, format_: str) -> str:
    if format_ == "parquet" and "HUGEINT" in type_:  # DuckDB would write a double
        exact = re.sub(r'("[^"]*")|\bU?HUGEINT\b', lambda m: m[1] or "DECIMAL(38,0)", type_)
        return f"CAST({sql} AS {exact})"
    return sql


def _write_folders(
    connection: Connection, query: str, columns: tuple[str, ...], options: str, path: Path
) -> list[Part]:
    keys = names(columns)
    # Evaluated once, so that an expression such as random() gives the same rows to count and write.
    connection.execute(f"CREATE OR REPLACE TEMP TABLE partitioned AS {query}")
    try:
        tally = f"SELECT {keys}, count(*) FROM partitioned GROUP BY {keys}"
        found = connection.execute(f"{tally} LIMIT {limits.PARTITION_VALUES + 1}").fetchall()
        counts = {tuple(values): count for *values, count in found}
        _check_folders(columns, counts)
        if not counts:
            return []
        # Sorted rows keep their order in each folder, and need one open file at a time.
        numbered = "SELECT *, row_number() OVER () AS __position FROM partitioned"
        ordered = f"SELECT * EXCLUDE (__position) FROM ({numbered}) ORDER BY {keys}, __position"
        options += f", PARTITION_BY ({keys}), RETURN_FILES true"
        _, files = one_row(connection, f"COPY ({ordered}) TO {literal(path)} ({options})")
    finally:
        connection.execute("DROP TABLE partitioned")
    parts = []
    for file in map(Path, sorted(files)):
        within = file.parent.relative_to(path)
        texts = (folder.partition("=")[2] for folder in within.parts)
        values = tuple(None if text == _NULL_FOLDER else unquote(text) for text in texts)
        parts.append(Part(file, counts.pop(values), str(within)))
    return parts


def _check_folders(columns: tuple[str, ...], values: Collection[tuple[str | None, ...]]) -> None:
    if len(values) > limits.PARTITION_VALUES:
        raise Unwritable(limits.too_many_folders(columns))
    for column, value in (pair for row in values for pair in zip(columns, row, strict=True)):
        if len(f"{quote(column, '')}={quote(value or '', '')}") > limits.FOLDER_NAME_BYTES:
            raise Unwritable(
                f'{column} is "{shorten(value or "", 40)}", too long for a folder\'s name of '
                f"{limits.FOLDER_NAME_BYTES} bytes. Partition by a shorter value."
            )


def _write_bytes(connection: Connection, query: str, path: Path) -> int:
    lines = f"SELECT coalesce(line, ''::BLOB) || '\\x0A'::BLOB FROM ({query}) AS lines(line)"
    count = 0
    with connection.sql(lines).to_arrow_reader(32_768) as reader, path.open("wb") as file:
        for batch in reader:
            file.write(joined_bytes(batch[0]))
            count += batch.num_rows
    return count
