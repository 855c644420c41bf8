"""Limits on input files. docs/inputs.md states each."""

from engine.storage.errors import InputError

LINE_BYTES = 32 * 2**20
COLUMNS = 2_000
#: More than a sheet has columns. Past it, a record is not taken apart.
FIELDS = 20_000
JSON_DEPTH = 100
#: Arrays and objects in one record, each of which takes about 100 bytes to look at.
JSON_CONTAINERS = 2_000_000
WORKBOOK_BYTES = 2**30
#: The end of a file that is looked at for rows that are not data.
TAIL_BYTES = 2**15
#: The most text that is added up to find its totals.
SEARCHED_BYTES = 128 * 2**20
#: A sample stops at this size, however few rows it has.
SAMPLE_BYTES = 32 * 2**20


def capped_memory(size: int) -> int:
    """What unpacking a file may take. Real tables are well below this ratio."""
    return max(640 * 2**20, 64 * size)


def long_line(file: str, line: int | None, relative: bool = False) -> InputError:
    return InputError(
        f"this line is longer than the limit of {LINE_BYTES // 2**20} MB. "
        "Check the file's format, or break the line.",
        file,
        line,
        relative,
    )


def check_containers(record: str, file: str, line: int) -> None:
    if record.count("[") + record.count("{") > JSON_CONTAINERS:
        raise InputError(
            f"this JSON value has more arrays and objects than the limit of {JSON_CONTAINERS:,}. "
            "Save it as many smaller records.",
            file,
            line,
        )


def check_columns(count: int, file: str | None = None) -> None:
    if count > COLUMNS:
        counted = f"over {FIELDS:,}" if count > FIELDS else f"{count:,}"
        raise InputError(
            f"there are {counted} columns, and the limit is {COLUMNS:,}. "
            "Set format: lines, and pick the fields that you need in a step.",
            file,
        )
