"""Parses the records that the careful path has made clean."""

import codecs
from collections.abc import Iterable

import pyarrow as pa

from engine.inputs.source import Layout


def parse_clean(text: bytes, layout: Layout, fields: Iterable[int]) -> pa.Table:
    """Field n as the text column fn.

    The text is one block, as Arrow drops a line feed that starts a block after a carriage return.
    """
    from pyarrow import csv  # slow to load, and clean text doesn't need it

    types = {f"f{n}": pa.string() for n in sorted(fields)}
    names = [f"f{n}" for n in range(len(layout.names) + layout.padding)]
    if not text:
        return pa.Table.from_batches([], pa.schema(types))
    if text.startswith(codecs.BOM_UTF8):  # Arrow drops one, but this one is data
        text = codecs.BOM_UTF8 + text
    return csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        csv.ParseOptions(
            delimiter=layout.dialect.separator.decode(),
            quote_char=layout.dialect.quote.decode() or False,
            newlines_in_values=True,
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
