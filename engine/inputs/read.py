"""Reading a split: from a format's well-formed records to typed rows and rejects."""

import bisect
import contextlib
import importlib
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import duckdb

from engine.inputs import limits, streams
from engine.inputs.convert import held_texts, typed_rows
from engine.inputs.errors import BadRecord, CutInsideRecord, Widen, shown, two_way_number
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, ReadContext
from engine.inputs.source import Column, Fragment, Source, Split
from engine.inputs.splits import join_splits, plan_splits
from engine.inputs.values import spelling, sql
from engine.ops import HELD_ROW, RECORD
from engine.sql.connection import Connection
from engine.sql.text import name
from engine.sql.types import Schema, a_type
from engine.storage.errors import Place
from engine.storage.files import in_turn

#: Each format's module. It is imported on first use, because some need slow libraries.
PARSERS = {
    format_: f"engine.inputs.formats.{module}"
    for format_, module in {
        "lines": "lines", "bytes": "lines", "csv": "csv.careful", "xlsx": "csv.careful",
        "jsonl": "json.parse", "json": "json.parse", "parquet": "parquet", "rows": "literal",
        "multiline": "multiline",
    }.items()
}  # fmt: skip
#: How many values that don't fit are looked at to choose a wider type.
_BAD_VALUES = 1000
_SAMPLE_SPLIT_BYTES = 2**16
_MOST_SAMPLE_LINES = 100_000


class _BadValue(NamedTuple):
    record: int
    column: Column
    text: str


class Reading:
    """The rows of one split, until it is closed."""

    def __init__(self, context: ReadContext, parsed: Parsed, numbered: bool) -> None:
        self._context = context
        self._batches = [batch for batch in parsed.batches if sum(batch.counts)]
        self._fragments = [(batch, n) for batch in self._batches for n in range(len(batch.counts))]
        self._firsts = [0, *itertools.accumulate(b.counts[n] for b, n in self._fragments)]
        #: Good and rejected.
        self.records = self._firsts[-1] + parsed.bad_count
        self.bad_records = parsed.bad_records
        #: The line ends passed in the split's last file.
        self.lines = parsed.lines
        self.left_out, self.header_again = parsed.left_out, parsed.header_again
        self.texts = parsed.texts
        self.held = held_texts(context, self._batches)
        self._selected = self._build(numbered)

    def rows(self, placed: bool = False) -> str:
        """SQL to put after FROM, for the good records in the files' order.

        If `placed`, each has its place among the `held` texts.
        """
        return f"(SELECT {f'record AS {HELD_ROW}, ' if placed else ''}{self._selected})"

    def locate(self, records: Sequence[int]) -> list[Place]:
        return [found.place for found in self._find(records)]

    def close(self) -> None:
        # A closed connection has dropped the tables itself.
        with contextlib.suppress(duckdb.ConnectionException):
            self._context.cleanup.close()

    def _build(self, numbered: bool) -> str:
        context = self._context
        relation, failed = typed_rows(context, self._batches)
        if context.limit is None:
            self._type_open_columns(relation)
            if failed:
                self._widen_or_reject(relation, failed)
        wanted = [f"c{n} AS {name(column.name)}" for n, column in enumerate(context.columns)]
        wanted += [f"record AS {name(RECORD)}"] if numbered else []
        where = f" WHERE coalesce({', '.join(f't{n}' for n in failed)}) IS NULL" if failed else ""
        limit = "" if context.limit is None else f" LIMIT {context.limit}"
        return f"{', '.join(wanted) or 'NULL AS __row'} FROM {relation}{where}{limit}"

    def _type_open_columns(self, table: str) -> None:
        """A column with no values in the sample is text only until its first value shows more."""
        context = self._context
        for n, column in enumerate(context.columns):
            if not column.open_shape or context.recipe.format in ("json", "jsonl"):
                continue
            text = sql.without(f"trim(c{n})", sql.nulls_of_typed(context.recipe.nulls))
            query = f"SELECT min(record), {text} AS t FROM {table} WHERE t IS NOT NULL GROUP BY t"
            rows = context.connection.execute(f"{query} ORDER BY 1 LIMIT 200").fetchall()
            values = [_BadValue(record, column, text) for record, text in rows]
            if values and (type_ := self._holding(values, spelling.WIDER)) != "VARCHAR":
                message = f"{column.name} has a value, so it is read as {type_.lower()}."
                raise self._widen({column.name: type_}, values[0], message)

    def _holding(self, values: list[_BadValue], among: Iterable[str]) -> str:
        column, texts = values[0].column, [value.text for value in values]
        decimal = column.decimal or self._fragment(values[0]).file.layout.decimal
        return spelling.narrowest(texts, decimal, column.date_format, among, column.unit)

    def _widen(self, types: Schema, first: _BadValue, message: str) -> Widen:
        where = self._find([first.record])[0].place
        column, layout = first.column, self._fragment(first).file.layout
        # The first mark in a column of whole numbers: nothing has said what it means.
        is_first_mark = (
            column.type in ("BIGINT", "VARCHAR")
            and self._context.recipe.format == "csv"
            and not (column.decimal or layout.decimal)
        )
        doubt = None
        if is_first_mark and re.fullmatch(spelling.TWO_WAYS, first.text):
            doubt = two_way_number(first.text, where, column.name)
        if is_first_mark and "," in first.text and spelling.is_number(first.text):
            mark = "," if spelling.fits(first.text, "DOUBLE", ",") else "."
            if spelling.fits(first.text, "DOUBLE", mark):
                message = f"{_reason(first)}, so the column is read as double."
                return Widen({column.name: "DOUBLE"}, where, message, {}, doubt, mark)
        return Widen(types, where, message, ambiguity=doubt)

    def _widen_or_reject(self, table: str, failed: list[int]) -> None:
        context = self._context
        if guessed := [n for n in failed if not context.columns[n].declared]:
            raise self._widening(self._bad_values(table, guessed, _BAD_VALUES))
        first_of_each = {
            v.record: v for v in reversed(self._bad_values(table, failed, context.max_bad))
        }
        bad_values = list(reversed(first_of_each.values()))[: context.max_bad]
        bad_records = [
            BadRecord(
                found.place,
                found.text,
                _reason(bad_value),
                bad_value.column.name,
                spelling.remedy(bad_value.text),
            )
            for bad_value, found in zip(
                bad_values, self._find([v.record for v in bad_values]), strict=True
            )
        ]
        order = {fragment.file.name: n for n, fragment in enumerate(context.fragments)}
        self.bad_records = sorted(
            self.bad_records + bad_records, key=lambda r: (order[r.place.file], r.place.line or 0)
        )[: context.max_bad]

    def _bad_values(self, table: str, columns: list[int], limit: int) -> list[_BadValue]:
        """The first few in each column, in order of their records."""
        bad_values = []
        for n in columns:
            query = f"SELECT record, t{n} FROM {table} WHERE t{n} IS NOT NULL LIMIT {limit}"
            rows = self._context.connection.execute(query).fetchall()
            bad_values += [
                _BadValue(record, self._context.columns[n], text) for record, text in rows
            ]
        return sorted(bad_values, key=lambda bad_value: bad_value.record)

    def _widening(self, bad_values: list[_BadValue]) -> Widen:
        types = {}
        for column in dict.fromkeys(bad_value.column for bad_value in bad_values):
            wider = spelling.WIDER.get(column.type, ())
            chosen = {self._holding([v], wider) for v in bad_values if v.column == column}
            types[column.name] = chosen.pop() if len(chosen) == 1 else "VARCHAR"
        first = bad_values[0]
        column, wider_type = first.column, types[first.column.name]
        message = f"{_reason(first)}, so the column is read as {wider_type.lower()}."
        if wider_type == "VARCHAR":
            message += f" To keep {column.type.lower()}, {_remedy(first)}."
        return self._widen(types, first, message)

    def _fragment(self, bad_value: _BadValue) -> Fragment:
        batch, n = self._fragments[bisect.bisect_right(self._firsts, bad_value.record) - 1]
        return batch.fragments[n]

    def _find(self, records: Sequence[int]) -> list[Found]:
        found: dict[int, Found] = {}
        rising = sorted(set(records))
        for after, group in itertools.groupby(
            rising, lambda r: bisect.bisect_right(self._firsts, r)
        ):
            (batch, n), numbers = self._fragments[after - 1], list(group)
            within = [number - self._firsts[after - 1] for number in numbers]
            found |= zip(numbers, batch.find(n, within), strict=True)
        return [found[record] for record in records]


def _reason(bad_value: _BadValue) -> str:
    return (
        f"{bad_value.column.name} is {shown(bad_value.text)}, not {a_type(bad_value.column.type)}"
    )


def _remedy(bad_value: _BadValue) -> str:
    if "," in bad_value.text and spelling.is_number(bad_value.text):
        return "set decimal"
    if bad_value.column.date_format:
        return "check date_format, or declare it in types"
    return "correct it, or list such texts in nulls"


def read_split(
    connection: Connection,
    split: Split,
    columns: Sequence[str],
    *,
    numbered: bool,
    max_bad: int,
) -> Reading:
    """Parse and check some columns of a split. May raise CutInsideRecord, Widen or InputError."""
    for _ in in_turn([part.file for part in split.fragments if not part.chunks], whole=True):
        pass  # small objects are then at hand
    known = {column.name: column for column in split.recipe.columns}
    wanted = [known[column] for column in columns]
    return _read(ReadContext(connection, split.recipe, split.fragments, wanted, max_bad), numbered)


def _read(context: ReadContext, numbered: bool) -> Reading:
    layout = context.fragments[0].file.layout
    parser = importlib.import_module(
        PARSERS["multiline" if layout.record_start else context.recipe.format]
    )
    try:
        parsed: Parsed = parser.parse(context)
        for column in (c.name for c in context.columns if c.name == layout.line_column):
            parsed.batches = [_with_line_numbers(b, column, context) for b in parsed.batches]
        return Reading(context, parsed, numbered)
    except BaseException:
        context.cleanup.close()
        raise


def _with_line_numbers(batch: Batch, column: str, context: ReadContext) -> Batch:
    import numpy as np
    import pyarrow as pa

    numbers = []
    for n, (fragment, count) in enumerate(zip(batch.fragments, batch.counts, strict=True)):
        if batch.passed:
            own = batch.passed[n]
            passed = (
                np.arange(own.start, own.stop)
                if isinstance(own, range)
                else np.asarray(own, np.int64)
            )
            within = passed + streams.lines_above(fragment) + 1
        else:
            found = batch.find(n, list(range(count))) if count else []
            within = np.array([each.place.line for each in found], np.int64)
        numbers.append(within + fragment.lines_before)
    view = context.view(pa.table({"__line": pa.chunked_array(numbers, pa.int64())}))
    relation = f"(FROM {batch.relation} POSITIONAL JOIN {view})"
    return replace(batch, relation=relation, cells=batch.cells | {column: Cell("__line")})


def sample(connection: Connection, source: Source, rows: int, scratch: Path) -> Reading:
    """The first rows, with every column. Bad records are left out."""
    with contextlib.closing(plan_splits(source, _SAMPLE_SPLIT_BYTES, scratch)) as upcoming:
        split, more = next(upcoming), 1
        try:
            while True:
                is_last = False
                for _ in range(more):
                    neighbour = next(upcoming, None)
                    split = join_splits(split, neighbour) if neighbour else split
                    size = sum(fragment.end - fragment.start for fragment in split.fragments)
                    if is_last := not neighbour or size > limits.SAMPLE_BYTES:
                        break
                columns = list(source.recipe.columns)
                context = ReadContext(connection, source.recipe, split.fragments, columns, 0, rows)
                with contextlib.suppress(CutInsideRecord):
                    reading = _read(context, numbered=False)
                    if reading.records >= rows or reading.lines > _MOST_SAMPLE_LINES or is_last:
                        context.cleanup.callback(split.release)
                        return reading
                    reading.close()
                more *= 4
        except BaseException:
            split.release()
            raise
