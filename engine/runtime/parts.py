"""Writes one task's part files of an output."""

import re
from pathlib import Path
from urllib.parse import quote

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


def write(
    connection: Connection, rows: str, output: Write, path: Path, task_bytes: int
) -> list[Part]:
    """Gives at least one part, which is empty if there are no rows."""
    columns = {c: _writable(e.sql, e.type, output.format) for c, e in output.columns.items()}
    columns |= {c: f"CAST({output.columns[c].sql} AS VARCHAR)" for c in output.partition_by}
    listed = ", ".join(f"{sql} AS {name(column)}" for column, sql in columns.items())
    query = f"SELECT {listed} FROM {rows}" + (f" WHERE {output.where.sql}" if output.where else "")
    options = _OPTIONS[output.format]
    if output.format == "parquet":  # a row group is held in memory, and can't spill
        options += f", ROW_GROUP_SIZE_BYTES {task_bytes}"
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
    """One file at a time, because DuckDB's own PARTITION_BY doesn't keep the rows in order."""
    keys = names(columns)
    numbered = "SELECT *, row_number() OVER () AS __position FROM"
    ordered = (
        f"SELECT * EXCLUDE (__position) FROM ({numbered} ({query})) ORDER BY {keys}, __position"
    )
    connection.execute(f"CREATE TEMP TABLE partitioned AS {numbered} ({ordered})")
    try:
        tally = f"SELECT {keys}, count(*) FROM partitioned GROUP BY {keys} ORDER BY {keys}"
        found = connection.execute(f"{tally} LIMIT {limits.PARTITION_VALUES + 1}").fetchall()
        if len(found) > limits.PARTITION_VALUES:
            raise Unwritable(limits.too_many_folders(columns))
        parts, start = [], 0
        for *values, count in found:
            part = Part(
                path.with_suffix(f".{start}"), count, "/".join(map(_folder, columns, values))
            )
            within = f"__position BETWEEN {start + 1} AND {start + count}"
            rows = f"SELECT * EXCLUDE ({keys}, __position) FROM partitioned WHERE {within}"
            connection.execute(f"COPY ({rows}) TO {literal(part.path)} ({options})")
            parts.append(part)
            start += count
        return parts
    finally:
        connection.execute("DROP TABLE partitioned")


def _folder(column: str, value: str | None) -> str:
    text = _NULL_FOLDER if value is None else quote(value, safe="")
    if value == _NULL_FOLDER:
        text = f"%5F{text[1:]}"
    folder = f"{quote(column, safe='')}={text}"
    if len(folder) > limits.FOLDER_NAME_BYTES:
        raise Unwritable(
            f'{column} is "{shorten(value or "", 40)}", too long for a folder\'s name of '
            f"{limits.FOLDER_NAME_BYTES} bytes. Partition by a shorter value."
        )
    return folder


def _write_bytes(connection: Connection, query: str, path: Path) -> int:
    lines = f"SELECT coalesce(line, ''::BLOB) || '\\x0A'::BLOB FROM ({query}) AS lines(line)"
    count = 0
    with connection.sql(lines).to_arrow_reader(32_768) as reader, path.open("wb") as file:
        for batch in reader:
            file.write(joined_bytes(batch[0]))
            count += batch.num_rows
    return count
