"""`parquet`: split by row groups."""

import contextlib
import functools
import itertools
import json
import struct
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from engine.errors import Invalid
from engine.inputs import limits
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, ReadContext
from engine.inputs.formats.capped import run_capped
from engine.inputs.source import (
    NULL_TYPE,
    PARQUET_TYPES_KEY,
    UNREADABLE,
    Column,
    Fragment,
    InputFile,
)
from engine.sql.connection import binder, scan
from engine.sql.types import is_nested, parse_type
from engine.storage.errors import InputError, Place
from engine.storage.files import on_disk, opened

#: Arrow reads so much of a file's end, whatever the size of its footer.
_FOOTER_SLACK = 2**16


@contextlib.contextmanager
def open_file(file: InputFile) -> Iterator[Any]:
    if not file.is_seekable:
        raise InputError("Parquet can't be read while packed. Unpack the file.", file.name)
    with opened(file) as stored:
        try:
            # As nanoseconds, the 9999-12-31 of Spark's INT96 timestamps would wrap round to 1816.
            yield pq.ParquetFile(stored, pre_buffer=False, coerce_int96_timestamp_unit="us")
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"it is damaged, cut short or not Parquet ({str(error).strip().rstrip('.')}). "
                "Get a whole copy, or set format.",
                file.name,
            ) from None


def bounds(file: InputFile, column: str, groups: range) -> list[list[str | None]]:
    """The least and the greatest value of a column in each row group, as text, where known."""
    least: list[str | None] = []
    most: list[str | None] = []
    with open_file(file) as parquet:
        field = parquet.schema_arrow.field(file.layout.names.index(column))
        leaves = [n for n, leaf in enumerate(parquet.schema) if leaf.path == field.name]
        for group in map(parquet.metadata.row_group, groups):
            low = high = None
            found = group.column(leaves[0]).statistics if len(leaves) == 1 else None
            # Python has no date beyond the year 9999, and a cut text may not be UTF-8.
            with contextlib.suppress(ValueError, OverflowError):
                if found and found.has_min_max:
                    low, high = str(found.min), str(found.max)
            least.append(low)
            most.append(high)
    return [least, most]


def written_types(parquet: Any) -> dict[str, str]:
    """The types that Arrow's schema doesn't show: Parquet's own interval, and an output's types."""
    types = dict.fromkeys(_intervals(parquet), "INTERVAL")
    # Arrow, unlike DuckDB, passes the entry on to files with other contents.
    if (parquet.metadata.created_by or "").startswith("DuckDB"):
        with contextlib.suppress(KeyError, TypeError, ValueError, AttributeError, Invalid):
            entry = json.loads(parquet.metadata.metadata[PARQUET_TYPES_KEY.encode()])
            types |= {column: parse_type(type_) for column, type_ in entry.items()}
    return types


def _intervals(parquet: Any) -> list[str]:
    twelve_bytes = {field.name for field in parquet.schema_arrow if field.type == pa.binary(12)}
    leaves = parquet.schema if twelve_bytes else ()
    return [c.path for c in leaves if c.path in twelve_bytes and c.converted_type == "INTERVAL"]


def _as_intervals(stored: Any) -> Any:
    """Parquet's intervals are months, days and milliseconds."""
    parts = (value and struct.unpack("<III", value) for value in stored.to_pylist())
    return pa.array([p and (p[0], p[1], p[2] * 10**6) for p in parts], pa.month_day_nano_interval())


def field_types(schema: Any, written: dict[str, str]) -> tuple[str, ...]:
    def read(fields: list[Any]) -> list[str]:
        named = [pa.field(f"f{n}", _widened(field.type)) for n, field in enumerate(fields)]
        with binder().cursor() as cursor:
            try:
                view = scan(cursor, pa.Table.from_batches([], pa.schema(named)))
                return list(map(str, cursor.sql(f"FROM {view}").types))
            except duckdb.Error:
                return [t for f in fields for t in read([f])] if fields[1:] else [UNREADABLE]

    return tuple(
        NULL_TYPE if pa.types.is_null(field.type) else written.get(field.name, type_)
        for field, type_ in zip(schema, read(list(schema)), strict=False)
    )


def _widened(type_: Any) -> Any:
    """The type with floats for half floats, which DuckDB lacks."""
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_widened(field.type)) for field in type_])
    if hasattr(type_, "value_field") and _widened(type_.value_type) != type_.value_type:
        return pa.large_list(_widened(type_.value_type))
    return pa.float32() if pa.types.is_float16(type_) else type_


@dataclass
class _Room:
    """What a sample may still take."""

    rows: int
    size: int


def parse(context: ReadContext) -> Parsed:
    parsed = Parsed()
    filled = (fragment for fragment in context.fragments if fragment.end > fragment.start)
    room = None if context.limit is None else _Room(context.limit, limits.SAMPLE_BYTES)
    for _, group in itertools.groupby(filled, lambda p: replace(p.file.layout, groups=())):
        fragments = list(group)
        layout = fragments[0].file.layout
        wanted = {layout.names.index(c.name): c for c in context.columns if c.name in layout.names}
        wanted = {n: c for n, c in wanted.items() if layout.types[n] != UNREADABLE}
        tables = [_table(fragment, list(wanted), room) for fragment in fragments]
        view = context.view(pa.concat_tables(tables, promote_options="permissive"))
        cells = {c.name: _cell(f"f{n}", layout.types[n], c) for n, c in wanted.items()}
        find = functools.partial(_find, fragments)
        parsed.batches.append(Batch(fragments, view, cells, [len(table) for table in tables], find))
    return parsed


def _table(fragment: Fragment, fields: list[int], room: _Room | None) -> Any:
    """The fragment's rows, with field n named fn."""
    groups = range(fragment.start, fragment.end)
    with open_file(fragment.file) as parquet:
        if not fields:
            rows = sum(parquet.metadata.row_group(n).num_rows for n in groups)
            return pa.Table.from_arrays([pa.nulls(rows)], ["f"])
        names = parquet.schema_arrow.names
        # Arrow picks columns by name, which some files repeat.
        columns = [names[n] for n in fields] if len(set(names)) == len(names) else None
        if room is None:
            table = parquet.read_row_groups(groups, columns, use_threads=False)
        else:
            table = _first_rows(parquet, fragment, columns, room)
            room.rows, room.size = room.rows - len(table), room.size - table.nbytes
        intervals = _intervals(parquet)
    arrays = [
        _as_intervals(array) if names[n] in intervals else _readable(array)
        for n, array in zip(fields, table.select(columns or fields).columns, strict=True)
    ]
    return pa.Table.from_arrays(arrays, [f"f{n}" for n in fields])


def _readable(array: Any) -> Any:
    type_ = _widened(array.type)
    return array if type_ == array.type else array.cast(type_)


def _first_rows(parquet: Any, fragment: Fragment, columns: list[str] | None, room: _Room) -> Any:
    """Rows that might be huge once decoded are read in a process with a cap on its memory."""
    groups, file = list(range(fragment.start, fragment.end)), fragment.file
    if min(room.rows, room.size) <= 0:
        return pa.Table.from_batches([], parquet.schema_arrow)
    if _most_bytes(parquet, groups, room.rows) <= 2 * limits.SAMPLE_BYTES:
        batches = parquet.iter_batches(room.rows, groups, columns, use_threads=False)
        first = list(itertools.islice(batches, 1))
        return pa.Table.from_batches(first, None if first else parquet.schema_arrow)
    needed = _stored_ranges(parquet, file, groups, room.rows)
    with on_disk(file, needed) as stored, tempfile.TemporaryFile() as rows:
        try:
            run_capped(
                "row_groups", file, stored, rows, groups=groups, columns=columns, **vars(room)
            )
            if rows.tell() <= 3 * limits.SAMPLE_BYTES:
                rows.seek(0)
                return pa.ipc.open_stream(rows).read_all()
        except MemoryError:
            pass
    raise InputError(
        "its first rows are too large to preview once they are decoded. Run the workflow instead, "
        "or write the file with smaller values.",
        file.name,
    )


def _stored_ranges(
    parquet: Any, file: InputFile, groups: list[int], rows: int
) -> Iterator[tuple[int, int]]:
    """The footer, and the row groups that hold the first rows."""
    yield max(0, file.size - parquet.metadata.serialized_size - _FOOTER_SLACK), file.size
    for group in map(parquet.metadata.row_group, groups):
        for chunk in map(group.column, range(group.num_columns if rows > 0 else 0)):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            yield start, start + chunk.total_compressed_size
        rows -= group.num_rows


def _most_bytes(parquet: Any, groups: list[int], rows: int) -> int:
    """A bound on the first rows' decoded size: one stored text may stand for every value."""
    total = 0
    for group in map(parquet.metadata.row_group, groups):
        for n in range(group.num_columns if rows > 0 else 0):
            chunk = group.column(n)
            values = chunk.num_values - max(0, group.num_rows - rows)
            is_text = chunk.physical_type == "BYTE_ARRAY"
            each = chunk.total_uncompressed_size if is_text else parquet.schema.column(n).length
            total += chunk.total_uncompressed_size + values * max(each, 16)
        rows -= group.num_rows
    return total


def _cell(field: str, stored: str, column: Column) -> Cell:
    field = field if stored == NULL_TYPE else f"CAST({field} AS {stored})"
    if stored == column.type:
        return Cell(field)
    text = f"CAST({field} AS VARCHAR)"
    if column.type == "VARCHAR" or stored == NULL_TYPE:
        return Cell(f"CAST({field} AS {column.type})")
    if stored == "VARCHAR":
        return Cell(text=field)
    cast = f"TRY_CAST({field} AS {column.type})"
    if is_nested(column.type) and not column.declared:
        return Cell(cast, text)
    return Cell(f"CASE WHEN TRY_CAST({cast} AS {stored}) = {field} THEN {cast} END", text)


def _find(fragments: Sequence[Fragment], index: int, records: list[int]) -> list[Found]:
    """A row's number stands for its line."""
    fragment = fragments[index]
    with open_file(fragment.file) as parquet:
        above = sum(parquet.metadata.row_group(n).num_rows for n in range(fragment.start))
    return [Found(Place(fragment.file.name, above + record + 1), "") for record in records]
