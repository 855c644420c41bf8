"""The first rows of a dataset. This runs in the preview child, which has no Django."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb

from engine import inputs
from engine.inputs.detect.opening import open_input
from engine.inputs.spec import InputSpec
from engine.sql.connection import connect, explain
from engine.sql.text import name

ROWS = 50
COLUMNS = 200
CELL_LENGTH = 500


def sample(options: dict[str, Any], location: inputs.Location) -> dict[str, Any]:
    try:
        source = open_input(InputSpec(**options), location, {}, Path())
        return {
            "detected": source.options,
            "warnings": source.warnings,
            "columns": [{"name": n, "type": t} for n, t in source.columns.items()],
            "rows": _rows(source),
        }
    except inputs.InputError as error:
        return {"error": str(error)}
    except duckdb.Error as error:
        return {"error": explain(error)}


def _rows(source: inputs.Source) -> list[tuple[str | None, ...]]:
    shown = list(source.columns)[:COLUMNS]
    cells = ", ".join(f"left({name(column)}::VARCHAR, {CELL_LENGTH})" for column in shown)
    with (
        tempfile.TemporaryDirectory() as scratch,
        connect([Path(scratch)]) as connection,
        closing(inputs.sample(connection, source, ROWS, Path(scratch))) as reading,
    ):
        return connection.execute(f"SELECT {cells} FROM {reading.rows()}").fetchall()
