"""A trial finds the columns of code that has declared none, from the rows that it yields."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

_ROWS = 2_000


class Trial:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._rows: list[Mapping[Any, Any]] = []

    def take(self, rows: Iterable[Any]) -> None:
        for row in rows:
            if len(self._rows) < _ROWS:
                self._rows.append(copy.deepcopy(self._as_mapping(row)))

    def _as_mapping(self, row: Any) -> dict[Any, Any]:
        if isinstance(row, Mapping):
            return dict(row)
        values = row if isinstance(row, tuple | list) else (row,)
        numbered = [f"column{n + 1}" for n in range(len(values))]
        names = self._names if len(self._names) == len(values) else numbered
        return dict(zip(names, values, strict=True))

    def types(self) -> Iterator[pa.RecordBatch]:
        """An empty batch with the rows' columns, if there were any rows."""
        if columns := dict.fromkeys(key for row in self._rows for key in row):
            types = {str(c): _type([row.get(c) for row in self._rows]) for c in columns}
            yield pa.RecordBatch.from_pylist([], pa.schema(types))


def _type(values: list[object]) -> pa.DataType:
    try:
        return pa.array(values).type
    except OverflowError:
        return pa.opaque(pa.binary(16), "hugeint", "DuckDB")
    except (pa.ArrowException, TypeError, ValueError):
        return pa.string()
