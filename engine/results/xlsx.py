"""An output as a workbook. Text is always written as text, so none of it becomes a formula."""

import datetime
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import xlsxwriter

from engine.errors import OutputError
from engine.limits import CELL_LENGTH, SHEET_COLUMNS, SHEET_ROWS
from engine.output_formats import cell_length
from engine.results.parts import NUMBER, TIME, Parts, opened, select
from engine.sql.connection import Connection, one_row
from engine.sql.types import FLOATS, scale

EXACT_DIGITS = 15
LARGEST_NUMBER = 9.99999999999999e307
OTHERS = "Download it as CSV or Parquet."

CellWriter = Callable[[int, int, str], object]


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).removesuffix(".0").upper()


def check_fits(output: Parts) -> None:
    if output.rows > SHEET_ROWS or len(output.columns) > SHEET_COLUMNS:
        raise OutputError(
            f"A sheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns, and this output has "
            f"{output.rows:,} of {len(output.columns):,}. {OTHERS}"
        )
    with opened(output) as (connection, _):
        rows = select(connection, output)
        units = cell_length("COLUMNS(*)::VARCHAR")
        lengths = one_row(connection, f"SELECT max({units}) FROM ({rows})")
    for (column, _kind), length in zip(output.columns, lengths, strict=True):
        if length and length > CELL_LENGTH:
            raise OutputError(
                f"A cell holds {CELL_LENGTH:,} characters, and a value of {column} has {length:,}, "
                f"counting an emoji as two. {OTHERS}"
            )


def write(sheets: Mapping[str, Parts], target: Path) -> None:
    options = {"constant_memory": True, "tmpdir": str(target.parent), "use_zip64": True}
    with target.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        book.set_properties({"author": "mrweb"})  # as an input, its blanks are then kept
        for title, output in sheets.items():
            with opened(output) as (connection, _):
                _fill(book, book.add_worksheet(title), connection, output)


def _fill(book: Any, sheet: Any, connection: Connection, output: Parts) -> None:
    texts = f"SELECT COLUMNS(*)::VARCHAR FROM ({select(connection, output)})"
    widths = one_row(connection, f"SELECT max(length(COLUMNS(*))) FROM ({texts} LIMIT 10000)")
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    for index, ((column, _), width) in enumerate(zip(output.columns, widths, strict=True)):
        sheet.set_column(index, index, min(max(len(column), width or 0, 8) + 2, 60))
        sheet.write_string(0, index, column, bold)
    writers = [_writer(book, sheet, kind) for _, kind in output.columns]
    connection.execute(texts)
    rows = (row for batch in iter(lambda: connection.fetchmany(2048), []) for row in batch)
    for number, row in enumerate(rows, 1):
        if row.count(None) == len(row):  # with no cell, it wouldn't be in the sheet
            sheet.write_string(number, 0, "")
        for index, text in enumerate(row):
            if text is not None:
                writers[index](number, index, text)


def _writer(book: Any, sheet: Any, kind: str) -> CellWriter:
    """What a cell can't hold exactly is written as text: long numbers, NaN, early dates."""
    dated = book.add_format(
        {"num_format": "yyyy-mm-dd" if kind == "DATE" else "yyyy-mm-dd hh:mm:ss"}
    )

    # By default, a number of 12 digits is shown as 1.2E+11.
    places = f"{0:.{scale(kind)}f}"
    digits_shown = None if kind in FLOATS else book.add_format({"num_format": places})

    def number(row: int, column: int, text: str) -> object:
        value = _AllDigits(text)
        if kind in FLOATS:
            fits = not value or sys.float_info.min <= abs(value) <= LARGEST_NUMBER
        else:
            digits = text.replace(".", "").strip("-0")
            fits = len(digits) <= EXACT_DIGITS and abs(value) < 10**EXACT_DIGITS
        if fits:
            return sheet.write_number(row, column, value, digits_shown)
        return sheet.write_string(row, column, text)

    def time(row: int, column: int, text: str) -> object:
        plain = text.removesuffix("+00")
        if len(plain) in (10, 19) and plain[4] == "-" and plain >= "1900-03":
            return sheet.write_datetime(row, column, datetime.datetime.fromisoformat(plain), dated)
        return sheet.write_string(row, column, text)

    if kind == "BOOLEAN":
        return lambda row, column, text: sheet.write_boolean(row, column, text == "true")
    if NUMBER.fullmatch(kind):
        return number
    text: CellWriter = sheet.write_string
    return time if TIME.fullmatch(kind) else text
