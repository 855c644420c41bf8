"""The fast path for separated text: the scanner reads a split, if all its records are clean."""

from typing import NamedTuple

import pyarrow as pa

from engine.inputs import scanner
from engine.inputs.formats.base import ReadContext
from engine.inputs.scanner import Csv, Records, Wanted
from engine.inputs.source import Column, Layout
from engine.parse import is_scanned


class Result(NamedTuple):
    table: pa.Table
    counts: list[int]
    #: The fields that have their columns' types; the others are text.
    typed: set[int]
    #: The line ends in the last text.
    lines: int


def read(context: ReadContext, layout: Layout, texts: list[bytes]) -> Result | None:
    """None where some record is not clean."""
    if any(len(mark) > 1 for mark in vars(layout.dialect).values()):
        return None
    columns = {layout.names.index(c.name): c for c in context.columns if c.name in layout.names}
    types = {n: c.type if _is_plain(c, context) else "VARCHAR" for n, c in columns.items()}
    padding = range(len(layout.names), len(layout.names) + layout.padding)
    types = (types or {0: "VARCHAR"}) | dict.fromkeys(padding, "VARCHAR")
    form = Csv(layout.dialect, layout.decimal or ".", layout.quoted_nulls, layout.null_rows)
    while True:
        wanted = {f"f{n}": Wanted(type_, n) for n, type_ in types.items()}
        scanned = scanner.scan(texts, form, [Records(padding.stop, wanted)])
        if not scanned or not scanned.misfits:
            break
        types = {n: "VARCHAR" if f"f{n}" in scanned.misfits else t for n, t in types.items()}
    if not scanned:
        return None
    (table,) = scanned.tables
    if any(table[f"f{n}"].null_count < len(table) for n in padding):
        return None
    typed = {n for n, type_ in types.items() if type_ != "VARCHAR"}
    # Where a field has its type throughout, the header's name is not among its texts.
    if not typed and layout.header and any(layout.header in text for text in texts):
        return None
    return Result(table, scanned.counts, typed, scanned.line_ends)


def _is_plain(column: Column, context: ReadContext) -> bool:
    is_spelled_otherwise = column.date_format or column.unit or column.decimal
    return is_scanned(column.type) and not is_spelled_otherwise and not context.recipe.nulls
