"""Writes one task's part files of an output."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from engine import limits
from engine.errors import shorten
from engine.ops import CELLS, Spread, Write
from engine.output_formats import for_a_cell
from engine.output_formats.writing import write_rows
from engine.sql.connection import Connection
from engine.sql.expressions import Expression
from engine.sql.text import name, names
from engine.sql.types import lookup
from engine.task.messages import Part

_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


class Unwritable(Exception):
    pass


def write(
    connection: Connection, rows: str, output: Write, path: Path, task_bytes: int
) -> list[Part]:
    """Gives at least one part, which is empty if there are no rows."""
    if output.spread:
        found = spread_out(connection, rows, output.columns, output.spread)
        output = replace(output, columns=found, spread=None)
        parts = write(connection, rows, output, path, task_bytes)
        return [replace(part, columns=output.schema) for part in parts]
    columns = {c: e.sql for c, e in output.columns.items()}
    columns |= {c: f"CAST({output.columns[c].sql} AS VARCHAR)" for c in output.partition_by}
    if output.workbook:
        columns = {column: for_a_cell(sql, column) for column, sql in columns.items()}
    listed = ", ".join(f"{sql} AS {name(column)}" for column, sql in columns.items())
    query = f"SELECT {listed} FROM {rows}" + (f" WHERE {output.where.sql}" if output.where else "")
    in_files = {c: e.type for c, e in output.columns.items() if c not in output.partition_by}
    # A row group is held in memory, and can't spill.
    options = [f"ROW_GROUP_SIZE_BYTES {task_bytes}"] if output.format == "parquet" else []

    def to_file(query: str, path: Path) -> int:
        return write_rows(
            connection, f"({query})", in_files, output.format, path, output.spelling, *options
        )

    folders = output.partition_by and _write_folders(
        connection, query, output.partition_by, to_file, path
    )
    return folders or [Part(path, to_file(query, path))]


def spread_out(
    connection: Connection, rows: str, columns: Mapping[str, Expression], spread: Spread
) -> dict[str, Expression]:
    """The columns, with those that CELLS holds in its place, in the order of their values."""
    keys = f"SELECT DISTINCT unnest(map_keys({CELLS})) AS key FROM {rows}"
    found = connection.execute(
        f"FROM ({keys}) ORDER BY key = '', TRY_CAST(key[2:] AS {spread.key_type}), key "
        f"LIMIT {limits.PIVOT_COLUMNS + 1}"
    ).fetchall()
    if len(found) > limits.PIVOT_COLUMNS:
        raise Unwritable(
            f"the pivot would make more than {limits.PIVOT_COLUMNS:,} columns. "
            "Pivot across something coarser, or use aggregate."
        )
    spread_columns = {column: e for column, e in columns.items() if column != CELLS}
    for (key,) in found:
        title = key[1:].replace("\0", "\ufffd") if key[1:].strip() else "empty" if key else "null"
        titles = itertools.chain([title], (f"{title}_{n}" for n in itertools.count(2)))
        spread_columns[next(t for t in titles if not lookup(t, spread_columns))] = spread.cell(key)
    # A file has no rows without columns.
    return spread_columns or {"null": spread.cell("")}


def _write_folders(
    connection: Connection,
    query: str,
    columns: tuple[str, ...],
    to_file: Callable[[str, Path], int],
    path: Path,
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
            to_file(f"FROM partitioned WHERE {within}", part.path)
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
