"""Awkward values, and how SQL compares them."""

import datetime
import math
from dataclasses import dataclass
from decimal import Decimal

AWKWARD = {
    "int": [None, 0, 1, 2, 3, -1, -7, 2**53, 2**53 + 1, -(2**53) - 1, 2**62 - 5],
    "float": [None, 0.0, -0.0, 1.0, 2.0, -1.0, 0.1, -2.25, 19.99, math.nan, math.inf, -math.inf],
    "text": [
        *(None, "", " ", "a", "A", "b", "NULL", "007", "it's", 'a,"b"', "x\ny", "a/b=%41"),
        *("日本", "中国 日本", "Привет мир", "é", "😀", "The cats and the running cat"),
    ],
    "bool": [None, True, False],
    "date": [None, *map(datetime.date.fromisoformat, ["1969-12-31", "2024-02-29", "2024-03-01"])],
    "decimal": [None, *map(Decimal, ["0.00", "-0.01", "1.50", "9007199254740993.25"])],
    "list": [None, [], [None], [""], ["a"], ["a", "b", "a"], ["日本", None]],
}
SQL_TYPES = {
    "int": "bigint",
    "float": "double",
    "text": "varchar",
    "bool": "boolean",
    "date": "date",
    "decimal": "decimal(38,2)",
    "list": "varchar[]",
}
KINDS = {sql: kind for kind, sql in SQL_TYPES.items()} | {"hugeint": "int", "integer": "int"}


class Undefined(Exception):
    """The format allows more than one result here, so there is nothing to compare with."""


@dataclass(frozen=True)
class Table:
    #: Each column's kind: a key of AWKWARD.
    columns: dict
    rows: list
    #: The order of the rows is defined.
    ordered: bool = True
    #: The sign of each zero is defined. It is not once either of 0.0 and -0.0 stood for both.
    signed: bool = True

    def named(self, *kinds):
        return [name for name, kind in self.columns.items() if kind in kinds]


def rank(value):
    """Sorts and groups as SQL does: -0.0 equals 0.0, and NaN itself; NaN, then null, are last."""
    if value is None:
        return (2,)
    if isinstance(value, list):
        return (0, tuple(map(rank, value)))
    return (1,) if value != value else (0, value)


def key_of(row, columns):
    return tuple(rank(row[column]) for column in columns)


def groups(rows, by):
    """The rows of each key, in key order."""
    found = {}
    for row in rows:
        found.setdefault(key_of(row, by), []).append(row)
    return [found[key] for key in sorted(found)]


def total(numbers):
    """Doubles add up as they are written."""
    if not any(isinstance(n, float) for n in numbers) or not all(map(math.isfinite, numbers)):
        return sum(numbers)
    written = [Decimal(repr(n)) for n in numbers]
    if any(abs(n) > 10**6 or n != round(n, 9) for n in written):
        raise Undefined("the last digit of a sum of long numbers")
    return float(sum(written))


def common_kind(first, second):
    if first != second and {first, second} != {"int", "float"}:
        raise Undefined(f"{first} and {second} have no common type")
    return first if first == second else "float"


def convert(value, kind):
    if kind != "float" or not isinstance(value, int):
        return value
    if abs(value) >= 2**63:
        raise Undefined("DuckDB rounds a hugeint twice on its way to a double")
    return float(value)
