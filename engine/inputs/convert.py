"""Bringing the well-formed records of a split to their columns' types.

Every value first meets a quick rule. The full rules, which are slow to plan, are applied only to
the columns and rows that are left over.
"""

import itertools

from engine.inputs.formats.base import Batch, Cell, ReadContext
from engine.inputs.source import Column
from engine.inputs.values import sql
from engine.sql.arrow import HeldTexts
from engine.sql.connection import one_row
from engine.sql.text import literal


def typed_rows(context: ReadContext, batches: list[Batch]) -> tuple[str, list[int]]:
    """A relation, and the numbers of the columns in which some value doesn't fit.

    The relation has `record`, and column n as cn. A text that doesn't fit is in tn.
    """
    columns = context.columns
    if not batches:
        nothing = "".join(f", NULL::{column.type} AS c{n}" for n, column in enumerate(columns))
        return f"(SELECT 0::BIGINT AS record{nothing} WHERE false)", []
    cells = [_cells(batch, context) for batch in batches]
    checked = [n for n in range(len(columns)) if any(row[n].text for row in cells)]
    firsts = [0, *itertools.accumulate(sum(batch.counts) for batch in batches)]
    selects = [
        _select(context, batch, row, first, checked)
        for batch, row, first in zip(batches, cells, firsts, strict=False)
    ]
    if len(batches) == 1 and batches[0].stored and not checked:
        return f"({selects[0]})", []
    table = context.table(selects[0])
    for select in selects[1:]:
        context.connection.execute(f"INSERT INTO {table} {select}")
    left_over = _with_text(context, table, checked)
    for batch, row, span in zip(batches, cells, itertools.pairwise(firsts), strict=True):
        for n in left_over:
            if row[n].value is None:
                _apply_full_rules(context, table, n, _decimal(batch, columns[n]), span)
    return table, _with_text(context, table, left_over)


def held_texts(context: ReadContext, batches: list[Batch]) -> dict[str, HeldTexts]:
    """The text columns that are those of one Arrow table, unchanged."""
    if len(batches) != 1 or (table := batches[0].table) is None:
        return {}
    return {
        column.name: HeldTexts(table[cell.value])
        for column, cell in zip(context.columns, _cells(batches[0], context), strict=True)
        if column.type == "VARCHAR" and cell.value in table.column_names
    }


def _cells(batch: Batch, context: ReadContext) -> list[Cell]:
    constants = dict(batch.fragments[0].file.constants)
    cells = []
    for column in context.columns:
        cell = batch.cells.get(column.name, Cell(f"NULL::{column.type}"))
        if column.name in constants:
            cell = Cell(text=_constant(batch, column.name))
        elif cell.value is None and cell.text:
            cell = Cell(text=sql.without(cell.text, context.recipe.nulls))
        if cell.value is None and column.type == "VARCHAR":
            cell = Cell(cell.text)
        cells.append(cell)
    return cells


def _constant(batch: Batch, column: str) -> str:
    """SQL that finds a record's file by halving."""
    texts = [dict(fragment.file.constants)[column] for fragment in batch.fragments]
    firsts = [0, *itertools.accumulate(batch.counts)]

    def search(low: int, high: int) -> str:
        if len(set(texts[low:high])) == 1:
            return f"{literal(texts[low])}::VARCHAR"
        middle = (low + high) // 2
        below, above = search(low, middle), search(middle, high)
        return f"CASE WHEN __n < {firsts[middle]} THEN {below} ELSE {above} END"

    return search(0, len(texts))


def _decimal(batch: Batch, column: Column) -> str | None:
    file = batch.fragments[0].file
    return None if column.name in dict(file.constants) else column.decimal or file.layout.decimal


def _select(
    context: ReadContext, batch: Batch, cells: list[Cell], first: int, checked: list[int]
) -> str:
    nulls = sql.nulls_of_typed(context.recipe.nulls)
    texts, typed, outer = ["*"], [f"__n + {first} AS record"], ["record"]
    for n, (column, cell) in enumerate(zip(context.columns, cells, strict=True)):
        value = cell.value or sql.quick(f"s{n}", column, _decimal(batch, column))
        typed.append(f"{value} AS c{n}")
        outer.append(f"c{n}")
    for n in checked:
        texts.append(f"{cells[n].text or 'NULL::VARCHAR'} AS s{n}")
        typed.append(f"s{n}")
        outer.append(f"CASE WHEN c{n} IS NULL THEN {sql.without(f's{n}', nulls)} END AS t{n}")
    query = f"SELECT *, row_number() OVER () - 1 AS __n FROM {batch.relation}"
    for selected in (texts, typed, outer) if checked else (typed,):
        query = f"SELECT {', '.join(selected)} FROM ({query})"
    return query


def _with_text(context: ReadContext, table: str, columns: list[int]) -> list[int]:
    if not columns:
        return []
    counts = ", ".join(f"count(t{n})" for n in columns)
    return list(
        itertools.compress(columns, one_row(context.connection, f"SELECT {counts} FROM {table}"))
    )


def _apply_full_rules(
    context: ReadContext, table: str, n: int, decimal: str | None, span: tuple[int, int]
) -> None:
    text = sql.without(f"trim(t{n}, ' ')", sql.nulls_of_typed(context.recipe.nulls))
    value = sql.typed("text", context.columns[n], decimal)
    where = f"t{n} IS NOT NULL AND record >= {span[0]} AND record < {span[1]}"
    context.connection.execute(
        f"UPDATE {table} SET c{n} = value, t{n} = CASE WHEN value IS NULL THEN text END "
        f"FROM (SELECT id, text, {value} AS value "
        f"FROM (SELECT record AS id, {text} AS text FROM {table} WHERE {where})) WHERE record = id"
    )
