"""Pages of an output's rows. Values are text, so that big integers keep their digits."""

import functools
from collections.abc import Iterator

from engine.errors import OutputError, choices
from engine.results.parts import Parts, opened, select

Row = tuple[str | None, ...]

BLOCK = 1_000
LONGEST_VALUE = 2_000


def page(
    output: Parts, offset: int, limit: int, sort: str = "", descending: bool = False
) -> list[Row]:
    """Rows sorted by a column, or in the files' order, which reads only the parts needed."""
    if not sort:
        return list(_in_order(output, offset, limit))
    columns = [column for column, _ in output.columns]
    if sort not in columns:
        raise OutputError(f"There is no column {sort}.{choices(sort, columns, 'columns')}")
    order = f"c{columns.index(sort)} {'DESC' if descending else 'ASC'} NULLS LAST"
    starts = range(offset - offset % BLOCK, min(offset + limit, output.rows), BLOCK)
    rows = [row for start in starts for row in _sorted_block(output, order, start)]
    return rows[offset % BLOCK :][:limit]


def _in_order(output: Parts, offset: int, limit: int) -> Iterator[Row]:
    with opened(output) as (connection, _):
        for part in output.parts:
            if limit > 0 and offset < part.rows:
                rows = select(connection, output, [part])
                query = f"SELECT {_texts(output)} FROM ({rows} LIMIT {limit} OFFSET {offset})"
                yield from connection.execute(query).fetchall()
                limit -= part.rows - offset
            offset = max(0, offset - part.rows)


@functools.lru_cache(maxsize=16)
def _sorted_block(output: Parts, order: str, start: int) -> list[Row]:
    """Sorting reads every row, so one sort serves many pages. Ties keep the files' order."""
    with opened(output) as (connection, _):
        numbered = f"SELECT *, row_number() OVER () AS place FROM ({select(connection, output)})"
        block = f"FROM ({numbered}) ORDER BY {order}, place LIMIT {BLOCK} OFFSET {start}"
        return connection.execute(f"SELECT {_texts(output)} FROM ({block})").fetchall()


def _texts(output: Parts) -> str:
    texts = (f"CAST(c{index} AS VARCHAR)" for index in range(len(output.columns)))
    return ", ".join(
        f"if(length({text}) > {LONGEST_VALUE}, left({text}, {LONGEST_VALUE}) || '…', {text})"
        for text in texts
    )
