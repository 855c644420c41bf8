"""Pages of an output's rows. Values are text, so that big integers keep their digits."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from engine.errors import OutputError, choices
from engine.results.parts import Parts, opened, select
from engine.sql.connection import one_row
from engine.sql.text import literal
from engine.sql.types import exact_cast

Row = tuple[str | None, ...]

BLOCK = 1_000
LONGEST_VALUE = 2_000


class Page(NamedTuple):
    rows: list[Row]
    #: Each row's place in the files, from 1.
    numbers: list[int]
    #: The rows on all the pages.
    total: int


def page(
    output: Parts, offset: int, limit: int, sort: str = "", descending: bool = False
) -> list[Row]:
    return numbered_page(output, offset, limit, sort, descending).rows


def numbered_page(
    output: Parts,
    offset: int,
    limit: int,
    sort: str = "",
    descending: bool = False,
    only: tuple[str, str | None] | None = None,
) -> Page:
    """Rows sorted by a column, or in the files' order, which reads only the parts needed.

    `only` keeps the rows in which a column has a value, as it is shown or as its type reads it.
    """
    if not sort and not only:
        rows = list(_in_order(output, offset, limit))
        return Page(rows, [offset + n for n in range(1, len(rows) + 1)], output.rows)
    order, where = "place", "true"
    if sort:
        order = f"{_alias(output, sort)} {'DESC' if descending else 'ASC'} NULLS LAST, place"
    if only:
        column, value = _alias(output, only[0]), literal(only[1])
        typed = exact_cast(f"CAST({value} AS VARCHAR)", dict(output.columns)[only[0]])
        where = f"{column}::VARCHAR IS NOT DISTINCT FROM {value} OR {column} = {typed}"
    starts = range(offset - offset % BLOCK, min(offset + limit, output.rows), BLOCK)
    found = [row for start in starts for row in _block(output, where, order, start)]
    found = found[offset % BLOCK :][:limit]
    total = _count(output, where) if only else output.rows
    return Page([row[1:] for row in found], [row[0] for row in found], total)


def _alias(output: Parts, column: str) -> str:
    columns = [column for column, _ in output.columns]
    if column not in columns:
        raise OutputError(f"There is no column {column}.{choices(column, columns, 'columns')}")
    return f"c{columns.index(column)}"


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
def _block(output: Parts, where: str, order: str, start: int) -> list[tuple[Any, ...]]:
    """Sorting reads every row, so one sort serves many pages. Ties keep the files' order."""
    with opened(output) as (connection, _):
        numbered = f"SELECT *, row_number() OVER () AS place FROM ({select(connection, output)})"
        block = f"FROM ({numbered}) WHERE {where} ORDER BY {order} LIMIT {BLOCK} OFFSET {start}"
        return connection.execute(f"SELECT place, {_texts(output)} FROM ({block})").fetchall()


@functools.lru_cache(maxsize=16)
def _count(output: Parts, where: str) -> int:
    with opened(output) as (connection, _):
        rows = select(connection, output)
        return int(one_row(connection, f"SELECT count(*) FROM ({rows}) WHERE {where}")[0])


def _texts(output: Parts) -> str:
    texts = (f"CAST(c{index} AS VARCHAR)" for index in range(len(output.columns)))
    return ", ".join(
        f"if(length({text}) > {LONGEST_VALUE}, left({text}, {LONGEST_VALUE}) || '…', {text})"
        for text in texts
    )
