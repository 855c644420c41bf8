"""`parquet`: split by row groups."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import struct
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from engine.errors import Invalid
from engine.inputs import limits, streams
from engine.inputs.detect.layout import distinct_names
from engine.inputs.detect.types import declared_types
from engine.inputs.errors import InputError, Place
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, Request, Survey
from engine.inputs.formats.capped import unpack
from engine.inputs.source import PARQUET_TYPES_KEY, Column, InputFile, Layout, Piece
from engine.sql.connection import binder, explain, scan
from engine.sql.types import common_type, is_nested, parse_type

if TYPE_CHECKING:
    from engine.inputs.spec import InputSpec

#: The type of a column that a file stores without any values.
_NULL = '"NULL"'


def survey(files: Sequence[InputFile], spec: InputSpec) -> Survey:
    found = Survey()
    names: dict[str, str] = {}
    types: dict[str, str] = {}
    written: dict[str, str] = {}
    schema, layout = None, Layout()
    for file in files:
        if not file.size:
            found.files.append(file)
            continue
        with _opened(file) as parquet:
            metadata, previous, schema = parquet.metadata, (schema, written), parquet.schema_arrow
            written = _written_types(parquet)
        if (schema, written) != previous:
            limits.check_columns(len(schema), file.name)
            own = tuple(names.setdefault(n.lower(), n) for n in distinct_names(schema.names))
            layout = Layout(names=own, types=_types(schema, written, file))
            for name, type_ in zip(layout.names, layout.types, strict=True):
                types[name] = _holding_both(types.get(name, _NULL), type_)
        groups = tuple(
            metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)
        )
        found.files.append(replace(file, layout=replace(layout, groups=groups)))
    declared = declared_types(spec, types)
    found.columns = [
        Column(name, declared.get(name, "VARCHAR" if type_ == _NULL else type_), name in declared)
        for name, type_ in types.items()
    ]
    return found


def _holding_both(first: str, second: str) -> str:
    if _NULL in (first, second):
        return second if first == _NULL else first
    return common_type(first, second) or "VARCHAR"


@contextlib.contextmanager
def _opened(file: InputFile) -> Iterator[Any]:
    if file.packing:
        raise InputError("Parquet can't be read while packed. Unpack the file.", file.name)
    with streams.opened(file) as stored:
        try:
            # As nanoseconds, the 9999-12-31 of Spark's INT96 timestamps would wrap round to 1816.
            yield pq.ParquetFile(stored, pre_buffer=False, coerce_int96_timestamp_unit="us")
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"it is damaged, cut short or not Parquet ({str(error).strip().rstrip('.')}). "
                "Get a whole copy, or set format.",
                file.name,
            ) from None


def _written_types(parquet: Any) -> dict[str, str]:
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


def _types(schema: Any, written: dict[str, str], file: InputFile) -> tuple[str, ...]:
    empty = pa.Table.from_batches([], schema).rename_columns([f"f{n}" for n in range(len(schema))])
    with binder().cursor() as cursor:
        try:
            types = cursor.sql(f"FROM {scan(cursor, empty)}").types
        except duckdb.Error as error:
            raise InputError(f"a column can't be read: {explain(error)}", file.name) from None
    return tuple(
        _NULL if pa.types.is_null(field.type) else written.get(field.name, str(type_))
        for field, type_ in zip(schema, types, strict=True)
    )


@dataclass
class _Room:
    """What a sample may still take."""

    rows: int
    size: int


def parse(request: Request) -> Parsed:
    parsed = Parsed()
    filled = (piece for piece in request.pieces if piece.end > piece.start)
    room = None if request.limit is None else _Room(request.limit, limits.SAMPLE_BYTES)
    for _, group in itertools.groupby(filled, lambda p: replace(p.file.layout, groups=())):
        pieces = list(group)
        layout = pieces[0].file.layout
        wanted = {layout.names.index(c.name): c for c in request.columns if c.name in layout.names}
        tables = [_table(piece, list(wanted), room) for piece in pieces]
        view = request.view(pa.concat_tables(tables, promote_options="permissive"))
        cells = {c.name: _cell(f"f{n}", layout.types[n], c) for n, c in wanted.items()}
        find = functools.partial(_find, pieces)
        parsed.batches.append(Batch(pieces, view, cells, [len(table) for table in tables], find))
    return parsed


def _table(piece: Piece, fields: list[int], room: _Room | None) -> Any:
    """The piece's rows, with field n named fn."""
    groups = range(piece.start, piece.end)
    with _opened(piece.file) as parquet:
        if not fields:
            rows = sum(parquet.metadata.row_group(n).num_rows for n in groups)
            return pa.Table.from_arrays([pa.nulls(rows)], ["f"])
        names = parquet.schema_arrow.names
        # Arrow picks columns by name, which some files repeat.
        columns = [names[n] for n in fields] if len(set(names)) == len(names) else None
        if room is None:
            table = parquet.read_row_groups(groups, columns, use_threads=False)
        else:
            table = _first_rows(parquet, piece, columns, room)
            room.rows, room.size = room.rows - len(table), room.size - table.nbytes
        intervals = _intervals(parquet)
    arrays = [
        _as_intervals(array) if names[n] in intervals else array
        for n, array in zip(fields, table.select(columns or fields).columns, strict=True)
    ]
    return pa.Table.from_arrays(arrays, [f"f{n}" for n in fields])


def _first_rows(parquet: Any, piece: Piece, columns: list[str] | None, room: _Room) -> Any:
    """Rows that might be huge once decoded are read in a process with a cap on its memory."""
    groups, file = list(range(piece.start, piece.end)), piece.file
    if min(room.rows, room.size) <= 0:
        return pa.Table.from_batches([], parquet.schema_arrow)
    if _most_bytes(parquet, groups, room.rows) <= 2 * limits.SAMPLE_BYTES:
        batches = parquet.iter_batches(room.rows, groups, columns, use_threads=False)
        first = list(itertools.islice(batches, 1))
        return pa.Table.from_batches(first, None if first else parquet.schema_arrow)
    with streams.opened(file) as stored, tempfile.TemporaryFile() as rows:
        try:
            unpack("row_groups", file, stored, rows, groups=groups, columns=columns, **vars(room))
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
    field = field if stored == _NULL else f"CAST({field} AS {stored})"
    if stored == column.type:
        return Cell(field)
    text = f"CAST({field} AS VARCHAR)"
    if column.type == "VARCHAR" or stored == _NULL:
        return Cell(f"CAST({field} AS {column.type})")
    if stored == "VARCHAR":
        return Cell(text=field)
    cast = f"TRY_CAST({field} AS {column.type})"
    if is_nested(column.type) and not column.declared:
        return Cell(cast, text)
    return Cell(f"CASE WHEN TRY_CAST({cast} AS {stored}) = {field} THEN {cast} END", text)


def _find(pieces: Sequence[Piece], index: int, records: list[int]) -> list[Found]:
    """A row's number stands for its line."""
    piece = pieces[index]
    with _opened(piece.file) as parquet:
        above = sum(parquet.metadata.row_group(n).num_rows for n in range(piece.start))
    return [Found(Place(piece.file.name, above + record + 1), "") for record in records]
