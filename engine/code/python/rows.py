"""Rows between Arrow batches and a user's Python, with no value altered on the way."""

import copy
import datetime
import decimal
import functools
import itertools
import json
import numbers
import operator
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from engine.code.python.functions import UnfitValue
from engine.code.python.trial import Trial
from engine.errors import shorten
from engine.ops import CodeError
from engine.sql.types import Schema, a_type, is_nested

#: Few enough for their objects to stay in the processor's cache.
_BATCH_ROWS = 4096
_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError, ArithmeticError)

Row = dict[str, Any]


def dicts(batch: pa.RecordBatch, columns: Schema) -> Iterator[Row]:
    values = [_values(batch, column, type_) for column, type_ in columns.items()]
    return _dict_maker(len(columns))(*columns, rows=zip(*values, strict=True))


@functools.cache
def _dict_maker(width: int) -> Callable[..., Iterator[Row]]:
    """A dict that is written out is built several times as fast as by dict(zip(...)).

    The code depends on the number of columns alone. Their names are its arguments.
    """
    names, values, pairs = (
        "".join(form.format(n) for n in range(width)) for form in ("k{},", "v{},", "k{0}: v{0},")
    )
    code = f"lambda {names} rows: ({{{pairs}}} for ({values}) in rows)"
    maker: Callable[..., Iterator[Row]] = eval(code)
    return maker


def _values(batch: pa.RecordBatch, column: str, type_: str) -> list[Any]:
    maps = "strict" if "MAP" in type_ else None
    try:
        values: list[Any] = batch[column].to_pylist(maps_as_pydicts=maps)
    except _UNCONVERTIBLE:
        raise UnfitValue(
            f"{column} has {a_type(type_)} that Python can't hold, such as one with nanoseconds "
            "or outside the years 1 to 9999. Cast or filter it in an earlier step."
        ) from None
    if type_ in ("HUGEINT", "UHUGEINT"):
        return [value if value is None else int(value) for value in values]
    if type_ == "INTERVAL":
        return [value if value is None else _duration(*value) for value in values]
    return values


def _duration(months: int, days: int, nanoseconds: int) -> datetime.timedelta:
    return datetime.timedelta(days=30 * months + days, microseconds=nanoseconds // 1000)


class Collector:
    """Gathers the rows that code yields. Each is copied at once, as the code may reuse it."""

    def __init__(
        self,
        columns: Schema,
        template: pa.Table,
        declared: bool,
        trial: Sequence[str] | None,
    ) -> None:
        self._columns = columns
        self._schema = template.schema
        self._declared = declared
        self._trial = None if trial is None else Trial(trial)
        self._width = len(columns)
        self._nested = any(is_nested(type_) or type_ == "JSON" for type_ in columns.values())
        self._is_simple = declared and not self._nested
        pick = operator.itemgetter(*columns)
        self._pick = pick if self._width > 1 else lambda row: (pick(row),)
        #: The rows' values, one after another.
        self._values: list[Any] = []

    def take(self, results: Iterable[Any]) -> Iterator[pa.RecordBatch]:
        """Each result is what a call of the code gave: some rows, one dict or None."""
        rows = itertools.chain.from_iterable(
            (given,) if type(given) is dict else given for given in results if given is not None
        )
        if self._trial:
            self._trial.take(rows)
            return
        values, pick, width = self._values, self._pick, self._width
        # The loop runs for every row, so the usual rows are told by their type alone.
        plain_dict, plain_tuple = (dict, tuple) if self._is_simple else (None, None)
        while True:
            for row in itertools.islice(rows, _BATCH_ROWS - len(values) // width):
                if type(row) is plain_tuple and len(row) == width:
                    values += row
                elif type(row) is plain_dict:
                    try:
                        values += pick(row)
                    except KeyError:
                        self._unusual(row)
                else:
                    values += self._unusual(row)
            if len(values) < _BATCH_ROWS * width:
                return
            yield from self._flush()

    def _unusual(self, row: object) -> Sequence[Any]:
        if isinstance(row, Mapping):
            if len(row) != self._width or not all(column in row for column in self._columns):
                self._check_names(list(row), _yielded(row))
            values = self._pick(row)
        elif not isinstance(row, tuple | list):
            raise CodeError(f"{_yielded(row)}. Yield a dict, or a tuple in the order of columns.")
        elif len(row) != self._width:
            raise CodeError(f"{_yielded(row)}, but the columns are {', '.join(self._columns)}.")
        else:
            values = row
        copied: Sequence[Any] = copy.deepcopy(values) if self._nested else values
        return copied

    def _check_names(self, names: Sequence[str], shown: str) -> None:
        if missing := [column for column in self._columns if column not in names]:
            raise CodeError(f"{shown}, which lacks {missing[0]}. Yield it, or change columns.")
        if not self._declared and (extra := [n for n in names if n not in self._columns]):
            raise CodeError(f"{shown}, but {extra[0]} is not a column. Declare it in columns.")

    def finish(self) -> Iterator[pa.RecordBatch]:
        yield from self._trial.types() if self._trial else self._flush()

    def _flush(self) -> Iterator[pa.RecordBatch]:
        if self._values:
            arrays = [
                self._array(column, self._values[index :: self._width])
                for index, column in enumerate(self._columns)
            ]
            self._values.clear()
            yield pa.record_batch(arrays, schema=self._schema)

    def take_table(self, table: Any) -> Iterator[pa.RecordBatch]:
        if table is None:
            return
        if not isinstance(table, pa.Table | pa.RecordBatch):
            raise CodeError(f"batch returned a {type(table).__name__}. Return an Arrow table.")
        if self._trial:
            yield from self.take([table.to_pylist()])
            return
        self._check_names(table.column_names, "batch returned a table")
        arrays = []
        for field in self._schema:
            array = table[field.name]
            same = array.type == field.type
            arrays.append(array if same else self._array(field.name, array.to_pylist()))
        yield from pa.table(arrays, schema=self._schema).to_batches()

    def _array(self, column: str, values: list[Any]) -> pa.Array:
        type_ = self._schema.field(column).type
        if self._columns[column] == "JSON":
            values = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
        try:
            return pa.array(_exact(values, type_), type_)
        except _UNCONVERTIBLE as error:
            reason = error
        for number, value in enumerate(values):
            try:
                pa.array(_exact([value], type_), type_)
            except _UNCONVERTIBLE:
                raise UnfitValue(
                    f"the code gave {shorten(repr(value))} for {column}, which is "
                    f"{a_type(self._columns[column])}. Convert the value, or change columns."
                    + self._pending_row(number)
                ) from None
        raise UnfitValue(f"the code's values for {column} don't fit its type: {reason}")

    def _pending_row(self, number: int) -> str:
        values = self._values[number * self._width :][: self._width]
        row = dict(zip(self._columns, values, strict=False))
        return f"\nThe row yielded: {shorten(repr(row), 500)}" if row else ""


def _yielded(row: object) -> str:
    return f"the code yielded {shorten(repr(row))}"


def _exact(values: list[Any], type_: pa.DataType) -> list[Any]:
    """Refuses what Arrow would quietly alter, such as 1.5 for an integer or text for a list."""
    kinds = set(map(type, values)) - {type(None)}
    if pa.types.is_integer(type_):
        if kinds - {int} and any(v is not None and v != int(v) for v in values):
            raise ValueError
    elif pa.types.is_string(type_):
        if kinds - {str}:
            return [_text(value) for value in values]
    elif pa.types.is_floating(type_):
        if kinds - {float}:
            return [_float(value) for value in values]
    elif pa.types.is_decimal(type_):
        if float in kinds:
            return [decimal.Decimal(repr(v)) if type(v) is float else v for v in values]
    elif pa.types.is_interval(type_):
        return [_interval(value) for value in values]
    elif pa.types.is_temporal(type_):
        if any(issubclass(kind, numbers.Number) for kind in kinds):
            raise ValueError
        if pa.types.is_date(type_) and datetime.datetime in kinds:
            raise ValueError
    elif pa.types.is_list(type_) or pa.types.is_fixed_size_list(type_):
        if kinds & {str, bytes}:
            raise ValueError
        elements = itertools.chain.from_iterable(v for v in values if v is not None)
        _exact(list(elements), type_.value_type)
    elif pa.types.is_map(type_):
        pairs = [pair for v in values if v is not None for pair in dict(v).items()]
        _exact([key for key, _ in pairs], type_.key_type)
        _exact([item for _, item in pairs], type_.item_type)
    elif pa.types.is_struct(type_):
        for field in type_:
            _exact([v.get(field.name) for v in values if isinstance(v, dict)], field.type)
    return values


def _interval(value: object) -> tuple[int, int, int] | None:
    """Days and nanoseconds of one sign, where Python makes -1 s into -1 day and 86,399 s."""
    if value is None:
        return None
    if not isinstance(value, datetime.timedelta):
        raise ValueError
    sign, size = (-1 if value.days < 0 else 1), abs(value)
    return 0, sign * size.days, sign * (size.seconds * 10**6 + size.microseconds) * 1000


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, uuid.UUID):
        return str(value)
    raise ValueError


def _float(value: Any) -> float | None:
    if isinstance(value, str | bytes | bool) or (type(value) is int and float(value) != value):
        raise ValueError
    return None if value is None else float(value)
