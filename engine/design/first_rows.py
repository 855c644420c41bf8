"""The first rows of some files, and the questions about them, as a dataset's page shows them."""

import itertools
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb

from engine import inputs
from engine.databases.extracts import SAMPLES
from engine.design.describe import listed
from engine.inputs.detect.opening import Access, open_input
from engine.inputs.spec import InputSpec
from engine.sql.connection import binder, connect, explain, one_row
from engine.sql.text import literal, name
from engine.steps.lowering.log_formats import PRESETS
from engine.steps.lowering.patterns import capturing

ROWS = 50
FIRST_COLUMNS = 200
CELL_LENGTH = 500
#: The questions that get their readings shown, each of which opens the files again.
_ILLUSTRATED = 3
_COMPARED_ROWS, _READING_ROWS, _READING_COLUMNS = 2_000, 4, 5

Row = tuple[str | None, ...]


def first_rows(options: dict[str, Any], location: inputs.Location) -> dict[str, Any]:
    try:
        source = _open(options, location)
        rows = _rows(source, list(source.columns)[:FIRST_COLUMNS], ROWS)
        return {
            "detected": source.options,
            "warnings": source.warnings,
            "questions": [
                _question(each, options, location, number < _ILLUSTRATED)
                for number, each in enumerate(source.ambiguities)
            ],
            "log_format": fitting_preset([row[0] for row in rows])
            if source.format == "lines"
            else None,
            "columns": listed(source.columns),
            "rows": rows,
        }
    except inputs.InputError as error:
        return {"error": str(error)}
    except duckdb.Error as error:
        return {"error": explain(error)}


def _open(options: dict[str, Any], location: inputs.Location) -> inputs.Source:
    return open_input(InputSpec(**options), location, {}, Path(), Access(extracts=SAMPLES))


def _rows(source: inputs.Source, shown: list[str], count: int) -> list[Row]:
    cells = ", ".join(f"left({name(column)}::VARCHAR, {CELL_LENGTH})" for column in shown)
    with (
        tempfile.TemporaryDirectory() as scratch,
        connect([Path(scratch)]) as connection,
        closing(inputs.sample(connection, source, count, Path(scratch))) as reading,
    ):
        return connection.execute(f"SELECT {cells} FROM {reading.rows()}").fetchall()


def _question(
    ambiguity: inputs.Ambiguity, options: dict[str, Any], location: inputs.Location, read: bool
) -> dict[str, Any]:
    """With each choice's reading, where the readings first differ."""
    settings = [choice.applied(options) for choice in ambiguity.choices]
    readings = [_reading(own, location, ambiguity.column) if read else ([], []) for own in settings]
    compared = enumerate(itertools.zip_longest(*(rows for _, rows in readings)))
    first = next((n for n, rows in compared if len(set(rows)) > 1), None)
    start = max(0, (first or 0) - _READING_ROWS // 2)
    if first is None and all(columns == readings[0][0] for columns, _ in readings):
        readings = [([], []) for _ in readings]
    return {
        "place": str(ambiguity.place),
        "finding": ambiguity.finding,
        "column": ambiguity.column,
        "choices": [
            {
                "label": choice.label,
                "options": own,
                "columns": columns,
                "rows": rows[start : start + _READING_ROWS],
            }
            for choice, own, (columns, rows) in zip(
                ambiguity.choices, settings, readings, strict=True
            )
        ],
    }


def _reading(
    options: dict[str, Any], location: inputs.Location, column: str | None
) -> tuple[list[str], list[Row]]:
    try:
        source = _open(options, location)
        shown = list(source.columns)[:_READING_COLUMNS]
        if column in source.columns:
            shown = list(dict.fromkeys([shown[0], str(column)]))
        return shown, _rows(source, shown, _COMPARED_ROWS)
    except inputs.InputError:  # choosing it will say why
        return [], []


def fitting_preset(texts: list[str | None]) -> str | None:
    """The first of `regex`'s log formats that nearly all the lines have."""
    lines = [text for text in texts[:ROWS] if text and len(text) < CELL_LENGTH]
    for preset, log in PRESETS.items() if lines else ():
        matches = f"lambda line: regexp_matches(line, {literal(capturing(log.pattern, ()))})"
        (count,) = one_row(binder(), f"SELECT len(list_filter({literal(lines)}, {matches}))")
        if count >= 0.8 * len(lines):
            return preset
    return None
