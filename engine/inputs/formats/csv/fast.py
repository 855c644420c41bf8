"""The fast path for separated text: a split is proved clean, and Arrow parses it."""

from typing import NamedTuple

import pyarrow as pa

from engine.inputs import streams
from engine.inputs.formats.base import ReadContext
from engine.inputs.formats.csv.clean import parse_clean
from engine.inputs.formats.csv.proof import prove
from engine.inputs.source import Layout
from engine.inputs.values import arrow

#: Arrow counts the bytes of a block, and of a column's texts, in 32 bits.
_MOST_BYTES = 2**30


class Result(NamedTuple):
    table: pa.Table
    counts: list[int]
    #: The fields that have their columns' types; the others are text.
    typed: set[int]
    #: The line ends in the last text.
    lines: int


def read(context: ReadContext, layout: Layout, texts: list[bytes]) -> Result | None:
    """None where some record is not clean."""
    if sum(map(len, texts)) > _MOST_BYTES or not all(map(streams.is_utf8, texts)):
        return None
    wanted = {layout.names.index(c.name): c for c in context.columns if c.name in layout.names}
    padding = range(len(layout.names), len(layout.names) + layout.padding)
    tables, lines = [], 0
    for text in texts:
        if not (proof := prove(text, layout.dialect)):
            return None
        lines = proof.line_ends
        try:
            tables.append(
                parse_clean(text, layout, {*wanted, layout.anchor, *padding}, proof.block)
            )
        except pa.ArrowInvalid:  # a record has the wrong number of fields
            return None
    table = pa.concat_tables(tables)
    if table[f"f{layout.anchor}"].null_count:
        return None
    if any(table[f"f{n}"].null_count < len(table) for n in padding):
        return None

    fields, typed = {f"f{n}": table[f"f{n}"] for n in wanted or [layout.anchor]}, set()
    for n, column in wanted.items():
        if not (column.date_format or column.unit or column.decimal) and not context.recipe.nulls:
            values = arrow.typed(fields[f"f{n}"], column.type, layout.decimal or ".")
            if values is not None:
                fields[f"f{n}"] = values
                typed.add(n)
    return Result(pa.table(fields), [len(table) for table in tables], typed, lines)
