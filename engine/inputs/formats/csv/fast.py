"""The fast path for separated text: a split is proved clean, and Arrow parses it."""

import codecs
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
from pyarrow import csv

from engine.inputs import streams
from engine.inputs.formats.base import Request
from engine.inputs.formats.csv import proof as csv_proof
from engine.inputs.source import Layout
from engine.inputs.values import arrow as csv_values

#: Arrow counts the bytes of a block, and of a column's texts, in 32 bits.
_MOST_BYTES = 2**30


class Result(NamedTuple):
    #: Field n is named fn.
    table: pa.Table
    counts: list[int]
    #: The fields that have their columns' types; the others are text.
    typed: set[int]
    #: The line ends in the last text.
    lines: int


def read(request: Request, layout: Layout, texts: list[bytes]) -> Result | None:
    """None where some record is not clean."""
    if sum(map(len, texts)) > _MOST_BYTES or not all(map(streams.is_utf8, texts)):
        return None
    wanted = {layout.names.index(c.name): c for c in request.columns if c.name in layout.names}
    padding = range(len(layout.names), len(layout.names) + layout.padding)
    tables, lines = [], 0
    for text in texts:
        if text.startswith(codecs.BOM_UTF8) or not (proof := csv_proof.prove(text, layout.dialect)):
            return None
        lines = proof.line_ends
        try:
            tables.append(_parsed(text, layout, {*wanted, layout.anchor, *padding}, proof))
        except pa.ArrowInvalid:  # a record has the wrong number of fields
            return None
    table = pa.concat_tables(tables)
    if table[f"f{layout.anchor}"].null_count:
        return None
    if any(table[f"f{n}"].null_count < len(table) for n in padding):
        return None

    fields, typed = {f"f{n}": table[f"f{n}"] for n in wanted or [layout.anchor]}, set()
    for n, column in wanted.items():
        if not column.date_format and not request.recipe.nulls:
            values = csv_values.typed(fields[f"f{n}"], column.type, layout.decimal or ".")
            if values is not None:
                fields[f"f{n}"] = values
                typed.add(n)
    return Result(pa.table(fields), [len(table) for table in tables], typed, lines)


def _parsed(text: bytes, layout: Layout, fields: Iterable[int], proof: csv_proof.Proof) -> pa.Table:
    types = {f"f{n}": pa.string() for n in sorted(fields)}
    # A text with quoted line breaks is one block, as it must be: Arrow drops a line feed that
    # starts a block after a carriage return, even in quotes.
    block = proof.most_bytes + 1
    names = [f"f{n}" for n in range(len(layout.names) + layout.padding)]
    return csv.read_csv(
        pa.BufferReader(text or b"\n"),
        csv.ReadOptions(use_threads=False, block_size=block, column_names=names),
        csv.ParseOptions(
            delimiter=layout.dialect.separator.decode(),
            quote_char=layout.dialect.quote.decode() or False,
            newlines_in_values=not proof.line_a_record,
            ignore_empty_lines=not layout.null_rows,
        ),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            include_columns=list(types),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=layout.quoted_nulls,
        ),
    )
