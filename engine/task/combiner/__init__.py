"""The kernel for Combine: `combiner.c` groups a task's rows, and orders the groups by partition.

DuckDB still filters the rows and computes the arguments. It is slow with texts, so a key that is
held as the scanner gave it doesn't pass through DuckDB: only its row's place does.

The partitions follow the kernel's own hash. That is sound because the plan alone decides which
shuffles the kernel writes, so it writes all of a shuffle's files or none.
"""

import ctypes
import enum
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from engine import compiled
from engine.combine import CombineQuery, Fold
from engine.ops import PLACE, Partitioning
from engine.sql.arrow import HeldTexts
from engine.sql.connection import Connection
from engine.sql.text import name
from engine.task import shuffle
from engine.task.messages import ChannelFile

_BATCH_ROWS = 32_768
_VECTOR = 256
_Kind = enum.IntEnum("_Kind", "COUNT SUM MIN MAX MIN_DOUBLE MAX_DOUBLE EXACT_SUM", start=0)
_STATE_WORDS = dict.fromkeys(_Kind, 3) | {_Kind.COUNT: 1, _Kind.EXACT_SUM: 4}
_HUGEINT = pa.opaque(pa.binary(16), "hugeint", "DuckDB")
_AVERAGE = pa.struct({"count": pa.uint64(), "value": _HUGEINT})


class _Column(ctypes.Structure):
    _fields_ = compiled.numbers("bytes is_text fold word valid values texts texts_size places")


class _Table(ctypes.Structure):
    _fields_ = [
        ("columns", ctypes.POINTER(_Column)),
        *compiled.numbers("keys folds words groups count most_bytes slots bits"),
        *compiled.numbers("texts texts_size texts_room"),
    ]


def write(
    connection: Connection,
    rows: str,
    held: Mapping[str, HeldTexts],
    op: CombineQuery,
    partitioning: Partitioning,
    path: Path,
    most_bytes: int,
) -> ChannelFile:
    """Whenever the groups take `most_bytes`, they are written out, and new ones are begun."""
    keys = [PLACE if key in held else name(key) for key in op.keys]
    selected = list(dict.fromkeys([*keys, *filter(None, (f.argument for f in op.folds.values()))]))
    listed = ", ".join(f"{sql} AS c{n}" for n, sql in enumerate(selected))
    with connection.sql(f"SELECT {listed} FROM {rows}").to_arrow_reader(_BATCH_ROWS) as reader:
        types = dict(zip(selected, reader.schema.types, strict=True))
        with closing(_Groups(op, held, types, most_bytes)) as groups:

            def batches() -> Iterator[shuffle.Partitioned]:
                for batch in reader:
                    done = 0
                    columns = dict(zip(selected, batch.columns, strict=True))
                    while (done := groups.add(columns, done, len(batch))) < len(batch):
                        yield groups.take(partitioning)
                if groups.count:
                    yield groups.take(partitioning)

            return shuffle.write_partitioned(batches(), groups.schema, partitioning.count, path)


class _Groups:
    def __init__(
        self,
        op: CombineQuery,
        held: Mapping[str, HeldTexts],
        types: Mapping[str, pa.DataType],
        most_bytes: int,
    ) -> None:
        self._op, self._types = op, types
        self._held = {key: held[key].whole for key in op.keys if key in held}
        #: Where each state starts in a group, by its argument and kind.
        self._states: dict[tuple[str | None, _Kind], int] = {}
        words = 2 * len(op.keys)
        for fold in sorted(op.folds.values(), key=lambda fold: fold.function == "count"):
            if self._state_of(fold) is None:
                self._states[fold.argument, self._kind(fold)] = words
                words += _STATE_WORDS[self._kind(fold)]
        self._columns = (_Column * (len(op.keys) + len(self._states)))()
        self._room = pa.allocate_buffer(most_bytes + 8 * words * _VECTOR)
        self._table = _Table(self._columns, len(op.keys), len(self._states), words)
        self._table.groups, self._table.most_bytes = self._room.address, most_bytes
        self.schema = pa.schema(
            {key: self._key_type(key) for key in op.keys}
            | {column: self._result_type(fold) for column, fold in op.folds.items()}
        )

    @property
    def count(self) -> int:
        return int(self._table.count)

    def add(self, batch: Mapping[str, pa.Array], first: int, end: int) -> int:
        """Gives the row that it stopped at, which is before `end` if the groups are too many."""
        columns, alive = iter(self._columns), []
        for key, column in zip(self._op.keys, columns, strict=False):
            column.places = batch[PLACE].buffers()[1].address if key in self._held else 0
            array = self._held[key] if key in self._held else batch[name(key)]
            alive.append(_point(column, array))
        for ((argument, kind), word), column in zip(self._states.items(), columns, strict=True):
            column.fold, column.word = kind, word
            if argument:
                _point(column, batch[argument])
        if (stopped := self._call("group", first, end)) < 0:
            raise MemoryError
        return stopped

    def take(self, partitioning: Partitioning) -> shuffle.Partitioned:
        keys = self._op.keys
        by = sum(1 << n for n, key in enumerate(keys) if key in partitioning.uses)
        starts = (ctypes.c_uint32 * (partitioning.count + 1))()
        rows = pa.allocate_buffer(4 * self.count)
        self._call("partition", by, partitioning.count, ctypes.addressof(starts), rows.address)
        texts = pa.py_buffer(ctypes.string_at(self._table.texts, self._table.texts_size))

        def column(type_: pa.DataType, word: int, counted: int = 0) -> pa.Array:
            is_text = type_ == pa.string_view()
            size = 16 if is_text else type_.byte_width
            valid, values = (
                pa.allocate_buffer(n) for n in (self.count // 8 + 1, self.count * size)
            )
            nulls = self._call(
                "column", rows.address, word, size, counted, valid.address, values.address
            )
            buffers = [valid if nulls else None, values, *([texts] if is_text else [])]
            return pa.Array.from_buffers(type_, self.count, buffers, nulls)

        def result(fold: Fold, type_: pa.DataType) -> pa.Array:
            word = self._state_of(fold)
            assert word
            if fold.function in ("count", "billionths"):  # never null
                return column(type_, word if fold.function == "count" else word + 1)
            if fold.function == "average":
                both = [column(pa.uint64(), word), column(_HUGEINT, word + 1)]
                return pa.StructArray.from_arrays(both, type=_AVERAGE)
            return column(type_, word + (3 if fold.function == "rest" else 1), counted=word)

        types = self.schema.types
        arrays = [column(type_, 2 * n) for n, type_ in enumerate(types[: len(keys)])]
        arrays += map(result, self._op.folds.values(), types[len(keys) :])
        self.close()
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema), tuple(starts)

    def close(self) -> None:
        self._call("empty")

    def _call(self, function: str, *numbers: int) -> int:
        return compiled.call(function, self._table, *numbers)

    def _kind(self, fold: Fold) -> _Kind:
        if fold.function in ("min", "max"):
            is_double = self._types[str(fold.argument)] == pa.float64()
            return _Kind[fold.function.upper() + ("_DOUBLE" if is_double else "")]
        if fold.function in ("billionths", "rest"):
            return _Kind.EXACT_SUM
        return _Kind.COUNT if fold.function == "count" else _Kind.SUM

    def _state_of(self, fold: Fold) -> int | None:
        """Every state counts its argument's values."""
        kinds = list(_Kind) if fold.function == "count" else [self._kind(fold)]
        return next(filter(None, (self._states.get((fold.argument, k)) for k in kinds)), None)

    def _key_type(self, key: str) -> pa.DataType:
        is_text = key in self._held or self._types[name(key)] == pa.string()
        return pa.string_view() if is_text else self._types[name(key)]

    def _result_type(self, fold: Fold) -> pa.DataType:
        fixed = {"count": pa.int64(), "average": _AVERAGE, "rest": pa.float64()}
        if fold.function in fixed:
            return fixed[fold.function]
        given = self._types[str(fold.argument)]
        if fold.function in ("min", "max"):
            return given
        return pa.decimal128(38, given.scale) if pa.types.is_decimal(given) else _HUGEINT


def _point(column: _Column, array: pa.Array) -> object:
    """Has the kernel read an array. Gives what must be kept alive while it does."""
    assert array.offset == 0
    valid, values, *texts = array.buffers()
    widths = {pa.string(): 4, pa.string_view(): 16}
    column.is_text = array.type in list(widths)
    column.bytes = widths[array.type] if column.is_text else array.type.byte_width
    column.valid, column.values = valid.address if array.null_count else 0, values.address
    addresses = (ctypes.c_int64 * len(texts))(*(text.address if text else 0 for text in texts))
    column.texts = ctypes.addressof(addresses)
    column.texts_size = texts[0].size if texts and texts[0] else 0
    return addresses
