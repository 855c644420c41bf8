"""An output's chart: the one that a person chose, or else the one that suits its columns."""

import functools
import re
from dataclasses import replace

from engine.frozen import frozen
from engine.results.parts import NUMBER, TIME, Parts, opened, select
from engine.sql.connection import Connection, one_row

MAX_ROWS = 1_000_000
MAX_POINTS = 2_000
MAX_LABELS = 3
MAX_SERIES = 8
BARS = 10
KINDS = ("bars", "line", "scatter")
_IDENTIFIER = re.compile(r"(?i)(.*[_ ])?(id|code|status|port|zip|year|line|number|no|key|round)")


@frozen
class Choice:
    kind: str
    labels: tuple[str, ...]
    #: The column that is drawn. Without one, the rows are counted.
    value: str = ""
    #: The column whose values each get a colour.
    series: str = ""


@frozen
class Chart:
    choice: Choice
    #: Some point is the sum of several rows. The caption must say so.
    summed: bool
    #: How many points there would be, were all of them drawn.
    count: int
    #: Each has its label, its value, its place on the x axis unless it is a bar, and its series.
    points: list[tuple[str, str, float | None, str]]


def chart(output: Parts, choice: Choice | None = None) -> Chart | None:
    """A choice that doesn't fit the columns, as one made for an earlier run, is passed over."""
    return _chart(output, choice if choice and _fits(output, choice) else None)


def _fits(output: Parts, choice: Choice) -> bool:
    kinds, labels = dict(output.columns), choice.labels
    if not labels or not kinds.keys() >= {*labels, *filter(None, (choice.value, choice.series))}:
        return False
    if choice.kind not in KINDS or (choice.value and not NUMBER.fullmatch(kinds[choice.value])):
        return False
    return choice.kind == "bars" or (len(labels) == 1 and _is_axis(kinds[labels[0]]))


def _is_axis(kind: str) -> bool:
    return bool(NUMBER.fullmatch(kind) or TIME.fullmatch(kind))


@functools.lru_cache(maxsize=64)
def _chart(output: Parts, choice: Choice | None) -> Chart | None:
    if not 2 <= output.rows <= MAX_ROWS:
        return None
    with opened(output) as (connection, _):
        rows = f"({select(connection, output)})"
        if choice is None:
            choice = _measured(connection, output, rows) or _counted(connection, output, rows)
        return _drawn(connection, output, choice) if choice else None


def _measured(connection: Connection, output: Parts, rows: str) -> Choice | None:
    kinds = dict(output.columns)
    numbers = [c for c, kind in kinds.items() if NUMBER.fullmatch(kind) and c not in output.keys]
    values = [column for column in numbers if column in output.measures]
    # Of several aggregates, a count or a sum of whole numbers is likelier the point than a mean.
    values.sort(key=lambda c: (c not in output.ranking, not kinds[c].endswith("INT")))
    values = values or [column for column in numbers if not _IDENTIFIER.fullmatch(column)]
    labels = [column for column in kinds if column in output.keys]
    labels = labels or [column for column in kinds if column not in values]
    if not values or not labels:
        return None
    axes = [c for c in labels if TIME.fullmatch(kinds[c]) or c == "round"]
    if axes and _is_axis(kinds[axes[0]]) and len(labels) <= 2 and output.rows <= MAX_POINTS:
        series = next((column for column in labels if column != axes[0]), "")
        axis = f"c{list(kinds).index(axes[0])}"
        if series and one_row(connection, f"SELECT min({axis}) = max({axis}) FROM {rows}")[0]:
            return Choice("bars", (series,), values[0])  # one day's results make no line
        return Choice("line", (axes[0],), values[0], series)
    return Choice("bars", tuple(labels), values[0]) if len(labels) <= MAX_LABELS else None


def _counted(connection: Connection, output: Parts, rows: str) -> Choice | None:
    """Rows without a measure are counted by the column that has the fewest values."""
    counts = ", ".join(f"count(DISTINCT c{n})" for n in range(min(len(output.columns), 20)))
    found = one_row(connection, f"SELECT {counts} FROM (FROM {rows} LIMIT 10000)")
    most = min(output.rows / 2, 50)
    few = [(count, n) for n, count in enumerate(found) if 2 <= count <= most]
    return Choice("bars", (output.columns[min(few)[1]][0],)) if few else None


def _drawn(connection: Connection, output: Parts, choice: Choice) -> Chart:
    kinds = dict(output.columns)
    alias = {column: f"c{index}" for index, column in enumerate(kinds)}
    if choice.series in choice.labels:
        choice = replace(choice, series="")

    def text(column: str) -> str:
        return f"coalesce(left({alias[column]}::VARCHAR, 200), 'null')"

    keys = [alias[column] for column in (*choice.labels, choice.series) if column]
    label = " || ' · ' || ".join(map(text, choice.labels))
    value, x = alias.get(choice.value, "1"), "NULL"
    if choice.kind != "bars":
        x = f"epoch({keys[0]})" if TIME.fullmatch(kinds[choice.labels[0]]) else keys[0]
    if choice.kind == "scatter":
        keys.append(value if choice.value else keys[0])
    total = f"if(count(*) = 1, any_value({value}), sum({value}))"
    total = f"any_value({value})" if choice.kind == "scatter" and choice.value else total
    connection.execute(
        f"CREATE TABLE drawn AS SELECT {label} AS label, {total} AS y, {x}::DOUBLE AS x, "
        f"{text(choice.series) if choice.series else 'NULL::VARCHAR'} AS series, count(*) AS n "
        f"FROM ({select(connection, output)}) WHERE isfinite({value}::DOUBLE) "
        f"AND ({x if choice.kind != 'bars' else 0})::DOUBLE BETWEEN -1e300 AND 1e300 "
        f"GROUP BY {', '.join(keys)}"
    )
    count, most = one_row(connection, "SELECT count(*), max(n) FROM drawn")
    largest = "SELECT {0} FROM drawn GROUP BY 1 ORDER BY sum(y) DESC, 1 LIMIT {1}"
    where = f"series IN ({largest.format('series', MAX_SERIES)})" if choice.series else "true"
    order = "x, series"
    if choice.kind == "bars":
        where += f" AND label IN ({largest.format('label', BARS)})"
        order = "sum(y) OVER (PARTITION BY label) DESC, label, series"
    points = connection.execute(
        f"SELECT label, y::VARCHAR, x, coalesce(series, '') FROM drawn WHERE {where} "
        f"ORDER BY {order} LIMIT {MAX_POINTS}"
    ).fetchall()
    summed = bool(choice.value) and choice.kind != "scatter" and (most or 0) > 1
    return Chart(choice, summed, count, points)
