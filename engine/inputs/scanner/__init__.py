"""The compiled scanner: delimited text gives Arrow tables, or the answer that it is not clean.

`scanner.c` says what it takes. It never decides what a bad record is; the careful paths do.
"""

import ctypes
import enum
import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from engine.compiled import library, numbers
from engine.frozen import frozen
from engine.inputs.source import Dialect

#: Arrow counts a text's place in 32 bits.
MOST_BYTES = 2**31 - 2**16
_BATCH_BYTES, _BATCH_ROWS = 2**24, 2**17
#: A batch has room for a text's records if they are no shorter. Unused room costs time too.
_SHORT_RECORD_BYTES = 8
_Answer = enum.IntEnum("_Answer", "DONE FULL NOT_CLEAN NO_MEMORY", start=0)
_Kind = enum.IntEnum(
    "_Kind", "TEXT INTEGER DOUBLE DECIMAL DATE TIMESTAMP BOOLEAN LINE NUMBER WIDTH", start=0
)
#: In place of a field's type: the whole line, its number from 0, and its count of fields.
LINE, BYTES, NUMBER, WIDTH = "line", "bytes", "number", "width"
_TYPES = {
    "VARCHAR": (_Kind.TEXT, pa.string_view()),
    "TINYINT": (_Kind.INTEGER, pa.int8()),
    "SMALLINT": (_Kind.INTEGER, pa.int16()),
    "INTEGER": (_Kind.INTEGER, pa.int32()),
    "BIGINT": (_Kind.INTEGER, pa.int64()),
    "DOUBLE": (_Kind.DOUBLE, pa.float64()),
    "DATE": (_Kind.DATE, pa.date32()),
    "TIMESTAMP": (_Kind.TIMESTAMP, pa.timestamp("us")),
    "BOOLEAN": (_Kind.BOOLEAN, pa.bool_()),
    LINE: (_Kind.LINE, pa.string_view()),
    BYTES: (_Kind.LINE, pa.binary_view()),
    NUMBER: (_Kind.NUMBER, pa.int64()),
    WIDTH: (_Kind.WIDTH, pa.int32()),
}


class Wanted(NamedTuple):
    #: Text, a type that `parse.is_scanned`, or one of those above.
    type: str
    #: From 0.
    field: int = 0
    #: It is null unless its record has so many fields; 0 for any.
    among: int = 0


class Records(NamedTuple):
    """Those with so many fields or, for 0, all that are left; and their columns by name."""

    fields: int
    columns: Mapping[str, Wanted]


@frozen
class Csv:
    dialect: Dialect
    decimal_mark: str = "."
    quoted_nulls: bool = False
    null_rows: bool = False


class Scanned(NamedTuple):
    #: One for each kind of record. It is of no use if there are misfits.
    tables: list[pa.Table]
    #: The columns in which some field is not a plain value of the type.
    misfits: set[str]
    #: The records in each text, and the line ends in the last.
    counts: list[int]
    line_ends: int


class _Column(ctypes.Structure):
    _fields_ = numbers("kind field among bytes scale most values valid nulls misfit")


class _Table(ctypes.Structure):
    _fields_ = [*numbers("fields count rows"), ("columns", ctypes.POINTER(_Column))]


class _Scan(ctypes.Structure):
    _fields_ = [
        *numbers("text size position separator quote escape decimal_mark"),
        *numbers("is_csv quoted_nulls null_rows is_utf8 level"),
        ("tables", ctypes.POINTER(_Table)),
        *numbers("count capacity unescaped unescaped_size records line_ends"),
    ]


@functools.cache
def level() -> int:
    """Of vector instructions: 0 for none, 1 for 128 bits and 2 for 256."""
    return int(library().mrweb_level())


def _described(type_: str) -> tuple[int, pa.DataType]:
    if type_ in _TYPES:
        return _TYPES[type_]
    return _Kind.DECIMAL, pa.decimal128(*map(int, re.findall(r"\d+", type_)))


def scan(
    texts: Sequence[bytes], form: Csv | bytes | None, kinds: Sequence[Records]
) -> Scanned | None:
    """`form` is that of CSV, which has one kind of record, or what separates a line's fields."""
    if any(len(text) > MOST_BYTES for text in texts):
        return None
    tables = [_Filling(kind) for kind in kinds]
    state = _Scan(**_settings(form), count=len(tables), level=level())
    state.is_utf8 = all(c.type != BYTES for kind in kinds for c in kind.columns.values())
    state.tables = (_Table * len(tables))(*(table.struct for table in tables))
    row_bytes = 1 + 16 * sum(len(kind.columns) for kind in kinds)
    counts = []
    for text in texts:
        data, before = pa.py_buffer(text), state.records
        # Only the pages that it writes take memory.
        unescaped = pa.allocate_buffer(len(text) if state.quote >= 0 else 0)
        state.text, state.size, state.unescaped = data.address, len(text), unescaped.address
        state.position = state.line_ends = state.unescaped_size = 0
        while state.position < state.size:
            likely = (state.size - state.position) // _SHORT_RECORD_BYTES
            state.capacity = min(_BATCH_ROWS, max(1024, min(likely, _BATCH_BYTES // row_bytes)))
            for table in tables:
                table.allocate(state.capacity)
            answer = library().mrweb_scan(ctypes.byref(state))
            if answer == _Answer.NO_MEMORY:
                raise MemoryError
            if answer == _Answer.NOT_CLEAN:
                return None
            for number, table in enumerate(tables):
                table.take(state.tables[number].rows, [data, unescaped[: state.unescaped_size]])
        counts.append(state.records - before)
    misfits = {name for table in tables for name in table.misfits()}
    return Scanned([table.whole() for table in tables], misfits, counts, state.line_ends)


def _settings(form: Csv | bytes | None) -> dict[str, int]:
    csv = form if isinstance(form, Csv) else Csv(Dialect(form or b"", quote=b""))
    marks = vars(csv.dialect) | {"decimal_mark": csv.decimal_mark.encode()}
    flags = {"is_csv": csv is form, "quoted_nulls": csv.quoted_nulls, "null_rows": csv.null_rows}
    return {name: ord(mark) if mark else -1 for name, mark in marks.items()} | flags


class _Filling:
    """A table's columns in the scanner's terms, and the batches that it has filled."""

    def __init__(self, records: Records) -> None:
        self._columns = (_Column * len(records.columns))()
        fields = []
        for column, (name, wanted) in zip(self._columns, records.columns.items(), strict=True):
            column.kind, type_ = _described(wanted.type)
            column.field, column.among = min(wanted.field, MOST_BYTES), wanted.among
            if column.kind == _Kind.INTEGER:
                column.bytes, column.most = type_.byte_width, 2 ** (type_.bit_width - 1) - 1
            elif column.kind == _Kind.DECIMAL:
                column.scale, column.most = type_.scale, 10**type_.precision - 1
            fields.append((name, type_))
        self._schema = pa.schema(fields)
        self._buffers: list[list[pa.Buffer]] = []
        self._batches: list[pa.RecordBatch] = []
        self.struct = _Table(records.fields, len(fields), 0, self._columns)

    def allocate(self, rows: int) -> None:
        self._buffers = []
        for column, type_ in zip(self._columns, self._schema.types, strict=True):
            size = 16 if column.kind in (_Kind.TEXT, _Kind.LINE) else -(-type_.bit_width // 8)
            valid, values = pa.allocate_buffer(rows // 8 + 1), pa.allocate_buffer(rows * size + 8)
            column.valid, column.values = valid.address, values.address
            self._buffers.append([valid, values])

    def take(self, rows: int, texts: list[pa.Buffer]) -> None:
        arrays = []
        for column, type_, buffers in zip(
            self._columns, self._schema.types, self._buffers, strict=True
        ):
            buffers += texts if column.kind in (_Kind.TEXT, _Kind.LINE) else []
            buffers[0] = buffers[0] if column.nulls else None
            arrays.append(pa.Array.from_buffers(type_, rows, buffers, column.nulls))
        if rows:
            self._batches.append(pa.RecordBatch.from_arrays(arrays, schema=self._schema))

    def misfits(self) -> list[str]:
        return [n for n, c in zip(self._schema.names, self._columns, strict=True) if c.misfit]

    def whole(self) -> pa.Table:
        return pa.Table.from_batches(self._batches, self._schema)
