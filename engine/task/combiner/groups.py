"""The table of groups in `combiner.c`."""

import ctypes
import enum
import itertools
from collections.abc import Sequence
from typing import Self

import pyarrow as pa

from engine import compiled

Kind = enum.IntEnum("Kind", "COUNT SUM MIN MAX SUM_DOUBLE MIN_DOUBLE MAX_DOUBLE EXACT_SUM", start=0)
HUGEINT = pa.opaque(pa.binary(16), "hugeint", "DuckDB")
AVERAGE = pa.struct({"count": pa.uint64(), "value": HUGEINT})
#: The words of a state.
COUNT, VALUE, REST = 0, 1, 3

_STATE_WORDS = dict.fromkeys(Kind, 3) | {Kind.COUNT: 1, Kind.EXACT_SUM: 4}
_VECTOR = 256
_TEXT_BYTES = {pa.string().id: 4, pa.string_view().id: 16}


class _Column(ctypes.Structure):
    _fields_ = compiled.numbers(
        "bytes is_text fold word valid values texts texts_size places length "
        "stored stored_size stored_room"
    )


class _Table(ctypes.Structure):
    _fields_ = [
        ("columns", ctypes.POINTER(_Column)),
        *compiled.numbers("keys folds words groups count most_bytes slots bits"),
        *compiled.numbers("stored_size cleared"),
    ]


def kind_of(function: str, type_: pa.DataType) -> Kind:
    """For sum, min or max."""
    return Kind[function.upper() + ("_DOUBLE" if type_ == pa.float64() else "")]


def key_type(given: pa.DataType) -> pa.DataType:
    return pa.string_view() if given.id in _TEXT_BYTES else given


class Groups:
    """Each has a state for each of `kinds`. They take about `most_bytes` at most."""

    def __init__(self, keys: int, kinds: Sequence[Kind], most_bytes: int) -> None:
        self._columns = (_Column * (keys + len(kinds)))()
        *self._words, words = itertools.accumulate(
            map(_STATE_WORDS.__getitem__, kinds), initial=2 * keys
        )
        for column, kind, word in zip(self._columns[keys:], kinds, self._words, strict=True):
            column.fold, column.word = kind, word
        self._room = pa.allocate_buffer(most_bytes + 8 * words * _VECTOR)
        self._table = _Table(self._columns, keys, len(kinds), words, self._room.address)
        self._table.most_bytes = most_bytes
        self._rows = pa.py_buffer(b"")

    def __len__(self) -> int:
        return int(self._table.count)

    @property
    def size(self) -> int:
        return int(8 * self._table.words * len(self) + self._table.stored_size)

    def add(
        self,
        arrays: Sequence[pa.Array | None],
        rows: range,
        places: Sequence[pa.Array | None] = (),
    ) -> range:
        """Gives the rows that are left, if the groups became too many.

        `arrays` are the keys and then the arguments, with None to count every row. `rows` counts
        from their buffers' start. Where a key has `places`, they say which of its texts a row has.
        """
        alive = [_point(*each) for each in itertools.zip_longest(self._columns, arrays, places)]
        stopped = compiled.call("group", self._table, rows.start, rows.stop)
        del alive
        if stopped < 0:
            raise MemoryError
        return range(stopped, rows.stop)

    def arrange(self, by: Sequence[int] = (), partitions: int = 1) -> tuple[int, ...]:
        """Orders them by a hash of some keys. Gives each partition's first row, then the end."""
        starts = (ctypes.c_uint32 * (partitions + 1))()
        self._rows = pa.allocate_buffer(4 * len(self))
        given = sum(1 << key for key in by), partitions, ctypes.addressof(starts)
        compiled.call("partition", self._table, *given, self._rows.address)
        return tuple(starts)

    def key(self, number: int, type_: pa.DataType) -> pa.Array:
        column = self._columns[number]
        texts = pa.py_buffer(ctypes.string_at(column.stored, column.stored_size))
        return self._column(type_, 2 * number, 0, *([texts] if type_.id in _TEXT_BYTES else []))

    def state(self, number: int, word: int, type_: pa.DataType, nullable: bool) -> pa.Array:
        """If `nullable`, it is null for a group that had no values."""
        start = self._words[number]
        return self._column(type_, start + word, start if nullable else 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        compiled.call("empty", self._table)

    def _column(self, type_: pa.DataType, word: int, counted: int, *texts: pa.Buffer) -> pa.Array:
        size = _TEXT_BYTES.get(type_.id) or type_.byte_width
        valid, values = pa.allocate_buffer(len(self) // 8 + 1), pa.allocate_buffer(len(self) * size)
        given = self._rows.address, word, size, counted, valid.address, values.address
        nulls = compiled.call("column", self._table, *given)
        buffers = [valid if nulls else None, values, *texts]
        return pa.Array.from_buffers(type_, len(self), buffers, nulls)


def _point(column: _Column, array: pa.Array | None, places: pa.Array | None) -> object:
    """Has the kernel read an array. Gives what must be kept alive while it does."""
    if array is None:
        return None
    type_, (valid, values, *texts) = array.type, array.buffers()
    column.valid, column.values = valid.address if array.null_count else 0, values.address
    column.is_text = type_.id in _TEXT_BYTES
    column.bytes = _TEXT_BYTES.get(type_.id) or type_.byte_width
    column.places = 0 if places is None else places.buffers()[1].address
    column.length = len(array)
    if not texts:
        return None
    addresses = (ctypes.c_int64 * len(texts))(*(text.address for text in texts))
    column.texts, column.texts_size = ctypes.addressof(addresses), texts[0].size
    return addresses
