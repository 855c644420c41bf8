"""Column types, as DuckDB spells them."""

import functools
import re
from collections.abc import Iterable

import duckdb

from engine.errors import Invalid, NoColumn, choices, nearest
from engine.sql.connection import binder
from engine.sql.text import name

Schema = dict[str, str]

USUAL_TYPES = (
    "varchar", "bigint", "integer", "double", "decimal(18,2)", "boolean", "date", "timestamp",
    "timestamptz", "time", "interval", "hugeint", "blob", "uuid", "json", "varchar[]", "bigint[]",
    "double[]",
)  # fmt: skip
_SIGNED = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
INTEGERS = frozenset((*_SIGNED, *("U" + type_ for type_ in _SIGNED)))
#: Arrow's names for the integer types that it has too.
ARROW_INTEGERS = {type_: f"int{8 << n}" for n, type_ in enumerate(_SIGNED[:4])}
FLOATS = frozenset(("FLOAT", "DOUBLE"))
#: The types that hold a moment in UTC, or a part of one, and that have no place for an offset.
NAIVE_TIMES = frozenset(
    ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "DATE", "TIME")
)
#: Finds an offset or a zone after a date and a time. RE2 and Python read it alike.
OFFSET = r"\d[ T]+\d+:\d\d(:\d\d(\.\d*)?)? *([+-]\d|[A-Za-z])"
_DECIMAL = re.compile(r"DECIMAL\((\d+), ?(\d+)\)")


@functools.lru_cache(maxsize=4096)
def parse_type(text: str) -> str:
    try:
        return str(binder().sqltype(text))
    except duckdb.Error:
        hint = nearest(text, USUAL_TYPES) or " Use one such as varchar, bigint, double or date."
        raise Invalid(f'"{text}" is not a type.{hint}') from None


def is_decimal(type_: str) -> bool:
    return bool(_DECIMAL.fullmatch(type_))


def is_numeric(type_: str) -> bool:
    return type_ in INTEGERS or type_ in FLOATS or is_decimal(type_)


def is_nested(type_: str) -> bool:
    return type_.endswith("]") or type_.startswith(("STRUCT", "TUPLE", "MAP", "UNION"))


def a_type(type_: str) -> str:
    """The type with its article, for messages."""
    return f"{'an' if type_[0] in 'AEIO' else 'a'} {type_.lower()}"


@functools.lru_cache(maxsize=4096)
def common_type(first: str, second: str) -> str | None:
    """The type that holds both, or None where that would mean reading text as something else."""
    if first == second:
        return first
    query = f"SELECT coalesce(a, b) FROM (SELECT NULL::{first} AS a, NULL::{second} AS b)"
    try:
        common = str(binder().sql(query).types[0])
    except duckdb.Error:
        return None
    # DuckDB's choice can round: it gives up a decimal's scale, and a float's precision is small.
    if is_decimal(common) and scale(common) < max(scale(first), scale(second)):
        return f"DECIMAL(38,{max(scale(first), scale(second))})"
    return "DOUBLE" if common == "FLOAT" else common


def scale(type_: str) -> int:
    """A decimal's digits after the point."""
    decimal = _DECIMAL.fullmatch(type_)
    return int(decimal[2]) if decimal else 0


def lookup(wanted: str, known: Iterable[str]) -> str | None:
    """The known spelling of a name. Letter case doesn't tell names apart."""
    if isinstance(known, dict) and wanted in known:
        return wanted
    lowered = wanted.lower()
    return next((candidate for candidate in known if candidate.lower() == lowered), None)


def find_column(wanted: str, columns: Schema) -> str:
    found = lookup(wanted, columns)
    if found is None:
        raise NoColumn(f"there is no column {wanted} here.{choices(wanted, columns, 'columns')}")
    return found


def empty_relation(columns: Schema) -> str:
    """SQL for a table of these columns and no rows."""
    nulls = ", ".join(f"NULL::{type_} AS {name(column)}" for column, type_ in columns.items())
    return f"(SELECT {nulls or 'NULL AS __row'} WHERE false)"


def exact_cast(text: str, type_: str) -> str:
    """SQL that reads the SQL `text` as a type, giving NULL where a plain cast would alter it."""
    if type_ == "VARCHAR":
        return text
    cast = f"TRY_CAST({text} AS {type_})"
    if type_ in INTEGERS:
        # Printing the number again settles nearly every value, faster than a pattern can.
        whole = rf"regexp_full_match({text}, '\s*[+-]?\d+(\.0*)?\s*')"
        test = f"CASE WHEN CAST({cast} AS VARCHAR) = {text} THEN true ELSE {whole} END"
    elif decimal := _DECIMAL.fullmatch(type_):
        test = rf"regexp_full_match({text}, '\s*[+-]?\d*(\.\d{{0,{decimal[2]}}}0*)?\s*')"
    elif type_ in FLOATS:
        # A number that is too large reads as infinity.
        test = rf"isfinite({cast}) OR NOT regexp_matches({text}, '\d')"
    elif type_ == "DATE":
        moment = cast_in_utc(text, "TIMESTAMP", "TRY_CAST")
        cast = cast_in_utc(text, type_, "TRY_CAST")
        test = f"{moment} = {cast}"
    elif type_ in NAIVE_TIMES:
        return cast_in_utc(text, type_, "TRY_CAST")
    else:
        return cast
    return f"CASE WHEN {test} THEN {cast} END"


def cast_in_utc(value: str, type_: str, cast: str = "CAST") -> str:
    """SQL that casts to one of NAIVE_TIMES, moving text with an offset to UTC.

    DuckDB's own cast drops the offset. Going by way of timestamptz is five times as slow, so text
    whose length shows it to be a plain date or time takes the plain cast.
    """
    text = f"CAST({value} AS VARCHAR)"
    plain = f"strlen({text}) <= 10 OR (strlen({text}) = 19 AND {text} LIKE '%:__:__')"
    zoned, naive = "TIMESTAMPTZ", "TIMESTAMP"
    if type_ == "TIMESTAMP_NS":
        zoned, naive = "TIMESTAMPTZ_NS", type_
    moved = f"CAST(CAST({cast}({text} AS {zoned}) AS {naive}) AS {type_})"
    return (
        f"CASE WHEN NOT ({plain}) AND regexp_matches({text}, '{OFFSET}') THEN {moved} "
        f"ELSE {cast}({value} AS {type_}) END"
    )
