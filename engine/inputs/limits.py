"""Limits on input files. docs/inputs.md states each."""

from engine.inputs.errors import InputError

LINE_BYTES = 32 * 2**20
COLUMNS = 2_000
JSON_DEPTH = 100
#: A sheet is loaded whole.
WORKBOOK_BYTES = 2**30
SHEET_CELLS = 50_000_000


def long_line(file: str, line: int | None, relative: bool = False) -> InputError:
    return InputError(
        f"this line is longer than the limit of {LINE_BYTES // 2**20} MB. "
        "Check the file's format, or break the line.",
        file,
        line,
        relative,
    )


def check_columns(count: int, file: str | None = None) -> None:
    if count > COLUMNS:
        raise InputError(
            f"there are {count:,} columns, and the limit is {COLUMNS:,}. "
            "Set format: lines, and pick the fields that you need in a step.",
            file,
        )
