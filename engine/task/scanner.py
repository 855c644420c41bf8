"""A kernel for Parse: NumPy and Arrow split an input's lines, and give what the SQL would.

SQL makes a list of all the fields of each line, and checks each integer by itself. Here the
separators of a whole batch are found at once, and only the wanted fields are copied.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from engine.ops import RECORD, Query
from engine.parse import Field, Fields, ParseQuery
from engine.sql.arrow import joined_bytes
from engine.sql.connection import Connection, scan
from engine.sql.text import name
from engine.sql.types import ARROW_INTEGERS

#: Few enough for the places of their separators to stay in the processor's cache.
_BATCH_ROWS = 8192


def split_lines(
    connection: Connection, lines: pa.ChunkedArray, parse: ParseQuery
) -> tuple[str, Query]:
    """SQL for the lines' shapes and fields, and the query that is left to run over it.

    Lines with one number of fields are a table of their own, so each job scans only its own.
    """
    wanted = parse.fields
    batches = [batch[0] for batch in pa.table({"": lines}).to_batches(_BATCH_ROWS) if len(batch)]
    tables = [pa.Table.from_batches(kind) for kind in zip(*_kinds(batches, wanted), strict=True)]
    try:
        tables, query = [_with_integers(table, wanted) for table in tables], parse.after_integers
    except pa.ArrowInvalid:
        query = parse.after_texts
    selects = []
    for table, count in zip(tables, (*wanted.counts, None), strict=True):
        if wanted.column in query.reads:
            own = lines if len(table) == len(lines) else lines.take(table[RECORD])
            table = table.append_column(wanted.column, own)
        shape = f" REPLACE ({count} AS {name(wanted.shape)})" if count else ""
        selects.append(f"SELECT *{shape} FROM {scan(connection, table)}")
    return f"({' UNION ALL BY NAME '.join(selects)})", query


def _kinds(batches: list[pa.Array], wanted: Fields) -> Iterator[list[pa.RecordBatch]]:
    """For each batch, the lines that have each of the counts, and then the other lines."""
    passed = 0
    for batch in batches:
        lines = _Lines(batch, wanted.separator)
        kinds, left = [], np.ones(len(batch), bool)
        for count in (*wanted.counts, None):
            rows = np.flatnonzero(lines.shapes == count if count else left)
            left[rows] = False
            columns = {RECORD: rows + passed, wanted.shape: lines.shapes[rows]}
            kinds.append(pa.record_batch(columns | lines.texts(rows, wanted.texts_of(count))))
        yield kinds
        passed += len(batch)


class _Lines:
    """A batch of lines, and the places of its separators."""

    def __init__(self, lines: pa.Array, separator: str) -> None:
        self._data = pa.py_buffer(joined_bytes(lines))
        bounds = np.frombuffer(lines.buffers()[1], np.int32)[lines.offset :][: len(lines) + 1]
        self._bounds = bounds - bounds[0]
        marks = np.ones(len(self._data) + 1, bool)  # one more stands after the last line
        np.equal(np.frombuffer(self._data, np.uint8), ord(separator), out=marks[:-1])
        self._places = np.flatnonzero(marks)
        #: How many separators come before each line.
        self._before = np.searchsorted(self._places, self._bounds)
        self.shapes = np.diff(self._before).astype(np.int32) + 1
        if self.shapes.min() == 1:
            blank = pc.match_substring_regex(lines, r"\A[ \t\r]*\z").to_numpy(zero_copy_only=False)
            self.shapes[blank & (self.shapes == 1)] = 0

    def texts(self, rows: NDArray[np.intp], fields: Mapping[str, Field]) -> dict[str, pa.Array]:
        before, shapes = self._before[rows], self.shapes[rows]
        starts, ends = self._bounds[rows], self._bounds[rows + 1]
        # Arrow's strings lie end to end, so the even ones here are the gaps between the fields.
        bounds, odd = np.zeros(2 * len(rows) + 1, np.int32), np.arange(1, 2 * len(rows), 2)
        buffers = [None, pa.py_buffer(bounds), self._data]
        texts = {}
        for column, (number, count) in fields.items():
            start = self._places.take(before + (number - 2), mode="clip") + 1
            end = self._places.take(before + (number - 1), mode="clip")
            bounds[1::2] = np.minimum(start, ends) if number > 1 else starts
            bounds[2::2] = np.minimum(end, ends)
            missing = shapes != count if count else shapes < number
            wanted = pa.array(odd, mask=missing if missing.any() else None)
            between = pa.Array.from_buffers(pa.string(), len(bounds) - 1, buffers)
            texts[column] = pc.take(between, wanted, boundscheck=False)
        return texts


def _with_integers(table: pa.Table, wanted: Fields) -> pa.Table:
    """Raises ArrowInvalid unless each is empty, or plain digits that its type can hold."""
    for column, (text, type_) in wanted.integers.items():
        if text in table.column_names:
            arrow_type = pa.type_for_alias(ARROW_INTEGERS[type_])
            chunks = [_integers(texts, arrow_type) for texts in table[text].chunks]
            table = table.append_column(column, pa.chunked_array(chunks, arrow_type))
    return table


def _integers(texts: pa.Array, type_: pa.DataType) -> pa.Array:
    if texts.buffers()[2].to_pybytes().translate(None, b"-0123456789"):
        raise pa.ArrowInvalid("Arrow would take 0x1F for a number")
    try:
        return texts.cast(type_)
    except pa.ArrowInvalid:
        return pc.if_else(pc.equal(texts, ""), None, texts).cast(type_)
