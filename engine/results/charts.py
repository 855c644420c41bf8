"""The chart that suits an output's columns, if one does."""

import functools
from dataclasses import dataclass

from engine.results.parts import NUMBER, TIME, Parts, opened, select

MAX_ROWS = 1_000_000
MAX_POINTS = 2_000
MAX_LABELS = 3
BARS = 10


@dataclass(frozen=True)
class Chart:
    kind: str  # "line" or "bars"
    labels: list[str]
    value: str
    values: list[str]  # the columns that could be drawn
    points: list[tuple[str, str, float | None]]  # label, value and, for a line, epoch seconds


def chart(output: Parts, value: str = "") -> Chart | None:
    """Numbers over time make a line, and numbers by label make bars of the largest.

    The labels must tell the rows apart: a chart never adds rows up behind the reader's back.
    """
    return _chart(output, value)


@functools.lru_cache(maxsize=64)
def _chart(output: Parts, value: str) -> Chart | None:
    kinds = dict(output.columns)
    values = [column for column, kind in kinds.items() if NUMBER.fullmatch(kind)]
    # A job's keys come first, so when all the columns are numbers the first is the label.
    labels = [column for column in kinds if column not in values] or [values.pop(0)]
    if not values or len(labels) > MAX_LABELS or not 2 <= output.rows <= MAX_ROWS:
        return None
    value = value if value in values else values[0]
    alias = {column: f"c{index}" for index, column in enumerate(kinds)}
    keys, number = [alias[column] for column in labels], alias[value]
    line = len(keys) == 1 and bool(TIME.fullmatch(kinds[labels[0]])) and output.rows <= MAX_POINTS
    label = " || ' · ' || ".join(f"coalesce(left({key}::VARCHAR, 200), 'null')" for key in keys)
    drawable = f"FROM drawn WHERE isfinite({number}::DOUBLE)"
    if line:
        rest = f"epoch({keys[0]}) {drawable} AND isfinite({keys[0]}) ORDER BY 3"
    else:
        rest = f"NULL {drawable} ORDER BY {number} DESC, 1 LIMIT {BARS}"
    with opened(output) as (connection, _):
        columns = ", ".join([*keys, number])
        connection.execute(
            f"CREATE TABLE drawn AS SELECT {columns} FROM ({select(connection, output)})"
        )
        repeated = f"SELECT 1 FROM drawn GROUP BY {', '.join(keys)} HAVING count(*) > 1 LIMIT 1"
        if connection.execute(repeated).fetchall():
            return None
        points = connection.execute(f"SELECT {label}, {number}::VARCHAR, {rest}").fetchall()
    return Chart("line" if line else "bars", labels, value, values, points) if points else None
