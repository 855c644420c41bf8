"""Writes one task's part files of an output."""

import re
from pathlib import Path

from engine import limits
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


class Unwritable(Exception):
    pass


def write(connection: Connection, rows: str, output: Write, path: Path) -> list[Part]:
    """Gives at least one part, which is empty if there are no rows."""
    columns = {c: _writable(e.sql, e.type, output.format) for c, e in output.columns.items()}
    listed = ", ".join(f"{sql} AS {name(column)}" for column, sql in columns.items())
    query = f"SELECT {listed} FROM {rows}" + (f" WHERE {output.where.sql}" if output.where else "")
    options = _OPTIONS[output.format]
    if output.partition_by:
        if _check_folders(connection, query, output.partition_by):
            options += f", PARTITION_BY ({names(output.partition_by)}), RETURN_STATS true"
            files = connection.execute(f"COPY ({query}) TO {literal(path)} ({options})").fetchall()
            parts = [Part(Path(f), n, str(Path(f).parent.relative_to(path))) for f, n, *_ in files]
            # data_10 follows data_9.
            return sorted(parts, key=lambda part: (len(part.path.name), part.path.name))
        query = f"SELECT * EXCLUDE ({names(output.partition_by)}) FROM ({query})"
    elif output.format == "lines" and list(output.schema.values()) == ["BLOB"]:
        return [Part(path, _write_bytes(connection, query, path))]
    return [Part(path, one_row(connection, f"COPY ({query}) TO {literal(path)} ({options})")[0])]


def _writable(sql: str, type_: str, format_: str) -> str:
    if format_ == "parquet" and "HUGEINT" in type_:  # DuckDB would write a double
        exact = re.sub(r'("[^"]*")|\bU?HUGEINT\b', lambda m: m[1] or "DECIMAL(38,0)", type_)
        return f"CAST({sql} AS {exact})"
    return sql


def _check_folders(connection: Connection, query: str, columns: tuple[str, ...]) -> int:
    lengths = ", ".join(
        f"strlen(url_encode({literal(column)})) + 1 + strlen(url_encode({name(column)}::VARCHAR))"
        for column in columns
    )
    count, longest = one_row(
        connection,
        f"SELECT count(*), max(greatest({lengths})) "
        f"FROM (SELECT DISTINCT {names(columns)} FROM ({query}))",
    )
    if count > limits.PARTITION_VALUES:
        raise Unwritable(limits.too_many_folders(columns))
    if (longest or 0) > limits.FOLDER_NAME_BYTES:
        raise Unwritable(
            f"a value of partition_by {', '.join(columns)} makes a folder name of {longest} bytes, "
            f"and the limit is {limits.FOLDER_NAME_BYTES}. Partition by a shorter value."
        )
    return int(count)


def _write_bytes(connection: Connection, query: str, path: Path) -> int:
    lines = f"SELECT coalesce(line, ''::BLOB) || '\\x0A'::BLOB FROM ({query}) AS lines(line)"
    count = 0
    with path.open("wb") as file:
        for batch in connection.sql(lines).to_arrow_reader(32_768):
            file.write(joined_bytes(batch[0]))
            count += batch.num_rows
    return count
