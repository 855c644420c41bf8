"""What the columns of some rows hold, for the headers and menus of the preview."""

import itertools
import re
from typing import Any

from engine.sql.connection import Connection
from engine.sql.text import name
from engine.sql.types import Schema

_COLUMNS, _CELLS, _LEAST_ROWS = 200, 100_000, 500
_BINS, _COMMONEST = 12, 50
#: A longer value is counted, but not listed.
_LISTED_LENGTH = 300
_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL\([\d, ]*\)")
_MOMENT = re.compile(r"DATE|TIMESTAMP[\w ]*")


def profiles(connection: Connection, rows: str, columns: Schema) -> list[dict[str, Any]]:
    """One for each of the first columns. `rows` in each says how many rows it describes."""
    chosen = dict(itertools.islice(columns.items(), _COLUMNS))
    if not chosen:
        return []
    texts = ", ".join(f"{name(column)}::VARCHAR" for column in chosen)
    places = ", ".join(_place(name(column), type_) for column, type_ in chosen.items())
    bins = ", ".join(f"coalesce(sum(times) FILTER (bin = {n}), 0)" for n in range(_BINS))
    found = connection.execute(f"""
        WITH cells AS (
            SELECT unnest(range({len(chosen)})) AS n, unnest([{texts}]) AS text,
                unnest([{places}]) AS place
            FROM (FROM {rows} LIMIT {max(_LEAST_ROWS, _CELLS // len(chosen))})
        ), counted AS (
            SELECT n, text, min(place) FILTER (isfinite(place)) AS x, count(*) AS times
            FROM cells GROUP BY n, text
        ), binned AS (
            SELECT *, floor({_BINS - 1e-9} * (x - min(x) OVER w) / (max(x) OVER w - min(x) OVER w))
                AS bin
            FROM counted WINDOW w AS (PARTITION BY n)
        )
        SELECT sum(times), coalesce(sum(times) FILTER (text IS NULL), 0), count(text),
            arg_min(text, x), arg_max(text, x), [{bins}],
            min((-times, text), {_COMMONEST}) FILTER (length(text) <= {_LISTED_LENGTH})
        FROM binned GROUP BY n ORDER BY n
    """).fetchall()
    return [
        {
            "rows": count,
            "nulls": nulls,
            "distinct": distinct,
            "least": least,
            "most": most,
            "bins": counts if least is not None and distinct > _BINS else None,
            "commonest": [[text, -times] for times, text in commonest or ()],
        }
        for count, nulls, distinct, least, most, counts, commonest in found
    ]


def _place(column: str, type_: str) -> str:
    """Where a value lies on a histogram's axis."""
    if _NUMBER.fullmatch(type_):
        return f"{column}::DOUBLE"
    return f"epoch({column})" if _MOMENT.fullmatch(type_) else "NULL::DOUBLE"
