"""A run's outputs by their names, for notebooks and the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from engine.errors import OutputError, choices
from engine.results.parts import opened, select
from engine.results.reading import Output, RunFolder
from engine.sql.connection import Connection, explain
from engine.sql.text import name
from engine.sql.types import is_nested, lookup

if TYPE_CHECKING:
    import pyarrow as pa


def outputs_in(folder: str | Path) -> dict[str, Any]:
    """Each output's entry in the run's report."""
    if (report := RunFolder(Path(folder).resolve()).report()) is None:
        raise OutputError(f"{folder} holds no run. Give the folder that was the run's --out.")
    return {key: own for job in report["jobs"].values() for key, own in job["outputs"].items()}


def output_in(folder: str | Path, wanted: str | None) -> Output:
    outputs = outputs_in(folder)
    if wanted is None and len(outputs) != 1:
        raise OutputError(f"Name one of the outputs of {folder}.{choices('', outputs, 'outputs')}")
    if (found := lookup(wanted or next(iter(outputs), ""), outputs)) is None:
        raise OutputError(f"{folder} has no output {wanted}.{choices(wanted, outputs, 'outputs')}")
    try:
        return RunFolder(Path(folder).resolve()).output(found, outputs[found])
    except FileNotFoundError:
        raise OutputError(f"The output {found} was removed from {folder}. Run again.") from None


@contextmanager
def _rows(output: Output) -> Iterator[tuple[Connection, str]]:
    try:
        with opened(output) as (connection, _):
            yield connection, f"({select(connection, output)})"
    except (duckdb.Error, OSError) as error:
        reason = explain(error) if isinstance(error, duckdb.Error) else error
        raise OutputError(f"{output.folder} can't be read: {reason}") from None


def read(folder: str | Path, output: str | None = None) -> "pa.Table":
    """An output of the run in `folder`, with the types that it was written with.

    `output` may be left out if there is only one. Raises OutputError if there is no such output.
    """
    found = output_in(folder, output)
    columns = ", ".join(f"c{n} AS {name(column)}" for n, (column, _) in enumerate(found.columns))
    with _rows(found) as (connection, rows):
        connection.execute("SET arrow_lossless_conversion = false")
        return connection.sql(f"SELECT {columns} FROM {rows}").to_arrow_table()


def texts_of(output: Output, limit: int | None = None) -> list[tuple[str | None, ...]]:
    """The first rows, with each value as DuckDB prints it, but lists and structs as JSON."""
    values = (
        f"to_json(c{n})::VARCHAR" if is_nested(type_) else f"c{n}::VARCHAR"
        for n, (_, type_) in enumerate(output.columns)
    )
    with _rows(output) as (connection, rows):
        most = "" if limit is None else f" LIMIT {min(limit, 2**62)}"
        return connection.execute(f"SELECT {', '.join(values)} FROM {rows}{most}").fetchall()
