"""The first rows of some files, as a dataset's page shows them."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb

from engine import inputs
from engine.design.describe import listed
from engine.inputs.detect.opening import open_input
from engine.inputs.spec import InputSpec
from engine.sql.connection import connect, explain
from engine.sql.text import name

ROWS = 50
FIRST_COLUMNS = 200
CELL_LENGTH = 500


def first_rows(options: dict[str, Any], location: inputs.Location) -> dict[str, Any]:
    try:
        source = open_input(InputSpec(**options), location, {}, Path())
        return {
            "detected": source.options,
            "warnings": source.warnings,
            "columns": listed(source.columns),
            "rows": _rows(source),
        }
    except inputs.InputError as error:
        return {"error": str(error)}
    except duckdb.Error as error:
        return {"error": explain(error)}


def _rows(source: inputs.Source) -> list[tuple[str | None, ...]]:
    shown = list(source.columns)[:FIRST_COLUMNS]
    cells = ", ".join(f"left({name(column)}::VARCHAR, {CELL_LENGTH})" for column in shown)
    with (
        tempfile.TemporaryDirectory() as scratch,
        connect([Path(scratch)]) as connection,
        closing(inputs.sample(connection, source, ROWS, Path(scratch))) as reading,
    ):
        return connection.execute(f"SELECT {cells} FROM {reading.rows()}").fetchall()
