"""How values are written in each format, for outputs and downloads alike.

A value is written so that it reads back the same, or the query fails and says what to do. The
exceptions are JSON's null for NaN and infinity, and the empty line for a null in `lines`.
"""

import itertools
from collections.abc import Iterator
from typing import Any

from engine import limits
from engine.ops import Spelling
from engine.sql.connection import binder
from engine.sql.text import literal, name
from engine.sql.types import FLOATS, is_decimal

SEPARATORS = {"csv": ",", "tsv": "\t"}
PLAIN = Spelling()
_MOMENTS = (
    "DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS",
    "TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS",
)  # fmt: skip
#: Parquet has no such types, or none that keeps their microseconds, signs and offsets.
_PARQUET_TEXT = ("INTERVAL", "TIME WITH TIME ZONE", "GEOMETRY")
#: The values that Parquet can't hold, as a test of each type that has some.
_PARQUET_UNFIT = {
    "HUGEINT": "TRY_CAST({0} AS DECIMAL(38,0)) IS NULL AND {0} IS NOT NULL",
    "UHUGEINT": "TRY_CAST({0} AS DECIMAL(38,0)) IS NULL AND {0} IS NOT NULL",
    "TIME": "hour({0}) = 24",
    "TIME_NS": "hour({0}) = 24",
    **dict.fromkeys(_MOMENTS, "CAST({0} AS VARCHAR) LIKE '%infinity'"),
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"), "isinf({0})"),
}
_JSON_STRING_OR_NOT_FINITE = r'("(?:[^"\\]|\\.)*")|(?i:-?(?:inf(?:inity)?|nan))'
_variables = itertools.count()


def stored(column: str, type_: str, format_: str, spelling: Spelling = PLAIN) -> str:
    """SQL for a column as the format stores it, but for any quotes."""
    value = name(column)
    if format_ == "parquet":
        return _for_parquet(value, binder().sqltype(type_), column)
    if format_ == "jsonl":
        return _for_json(value, type_)
    text = f"CAST({value} AS VARCHAR)"
    if spelling.decimal == "," and (type_ in FLOATS or is_decimal(type_)):
        return f"replace({text}, '.', ',')"
    return _one_line(value, type_, column) if format_ == "lines" else text


def parquet_may_refuse(type_: str) -> bool:
    return not _PARQUET_UNFIT.keys().isdisjoint(_scalars(binder().sqltype(type_)))


def cell_length(text: str) -> str:
    """SQL for a text's length as Excel counts it, with two for a character past U+FFFF."""
    return rf"length(regexp_replace({text}, '[\x{{10000}}-\x{{10FFFF}}]', '..', 'g'))"


def for_a_cell(value: str, column: str) -> str:
    """SQL for the value, which fails if a workbook can't hold it."""
    reason = (
        f"which is longer than a cell's {limits.CELL_LENGTH:,} characters. Cut it, or write csv."
    )
    too_long = f"{cell_length(f'CAST({value} AS VARCHAR)')} > {limits.CELL_LENGTH}"
    return f"CASE WHEN {too_long} THEN {_refusal(column, value, reason)} ELSE {value} END"


def _scalars(type_: Any) -> Iterator[str]:
    """The types of the values inside a type, at any depth."""
    if type_.id in ("list", "array"):
        yield from _scalars(type_.children[0][1])
    elif type_.id in ("struct", "tuple", "map"):
        for _, child in type_.children:
            yield from _scalars(child)
    else:
        yield str(type_)


def _refusal(column: str, value: str, reason: str) -> str:
    text = rf"replace(replace(CAST({value} AS VARCHAR), chr(10), '\n'), chr(13), '\r')"
    start, end = literal(f'{column} has "'), literal(f'", {reason}')
    return f"error({start} || left({text}, 60) || {end})"


def _one_line(value: str, type_: str, column: str) -> str:
    text = f"CAST({value} AS VARCHAR)"
    # A blob's text spells a backslash as \x5C, so these can only be line ends.
    ends = (r"\x0A", r"\x0D") if type_ == "BLOB" else ("\n", "\r")
    broken = " OR ".join(f"contains({text}, {literal(end)})" for end in ends)
    reason = "whose line break would make two rows of one. Replace it, or write csv or jsonl."
    line = value if type_ == "BLOB" else text
    return f"CASE WHEN {broken} THEN {_refusal(column, value, reason)} ELSE {line} END"


def _for_json(value: str, type_: str) -> str:
    if type_ in FLOATS:
        return f"CASE WHEN isfinite({value}) THEN {value} END"
    if {*FLOATS, "JSON"}.isdisjoint(_scalars(binder().sqltype(type_))):
        return value
    # JSON never has a bare chr(1). It is put after each string, and in place of each NaN.
    text = f"CAST(to_json({value}) AS VARCHAR)"
    marked = rf"regexp_replace({text}, {literal(_JSON_STRING_OR_NOT_FINITE)}, '\1' || chr(1), 'g')"
    nulled = f"""replace(replace({marked}, '"' || chr(1), '"'), chr(1), 'null')"""
    suspect = f"regexp_matches({text}, '(?i)inf|nan')"
    return f"CAST(CASE WHEN {suspect} THEN {nulled} ELSE {text} END AS JSON)"


def _for_parquet(value: str, type_: Any, column: str) -> str:
    if {*_PARQUET_TEXT, *_PARQUET_UNFIT}.isdisjoint(_scalars(type_)):
        return value
    item = f"__item{next(_variables)}"
    if type_.id in ("list", "array"):
        each = _for_parquet(item, type_.children[0][1], column)
        return f"list_transform({value}, lambda {item}: {each})"
    if type_.id == "map":
        pair = ", ".join(_for_parquet(f"{item}.{k}", child, column) for k, child in type_.children)
        return f"map_from_entries(list_transform(map_entries({value}), lambda {item}: ({pair})))"
    if type_.id in ("struct", "tuple"):
        fields = ", ".join(
            f"{name(key or f'element{n}')}: "
            + _for_parquet(f"struct_extract_at({value}, {n})", child, column)
            for n, (key, child) in enumerate(type_.children, 1)
        )
        return f"CASE WHEN {value} IS NOT NULL THEN {{{fields}}} END"
    if str(type_) in _PARQUET_TEXT:
        return f"CAST({value} AS VARCHAR)"
    reason = "which Parquet can't hold. Cast it to varchar, or choose csv or jsonl."
    # DuckDB would write a hugeint as a double.
    held = f"CAST({value} AS DECIMAL(38,0))" if "HUGEINT" in str(type_) else value
    unfit = _PARQUET_UNFIT[str(type_)].format(value)
    return f"CASE WHEN {unfit} THEN {_refusal(column, value, reason)} ELSE {held} END"
