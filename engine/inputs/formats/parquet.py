"""`parquet`: split by row groups."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from engine.inputs import limits, streams
from engine.inputs.errors import InputError, Place
from engine.inputs.formats.shared import Batch, Cell, Found, Parsed, Request, Survey
from engine.inputs.guessing import declared_types
from engine.inputs.layout import distinct_names
from engine.inputs.source import Column, InputFile, Layout, Piece
from engine.sql.connection import binder, explain, scan
from engine.sql.types import common_type, is_nested

if TYPE_CHECKING:
    from engine.inputs.spec import InputSpec

#: The type of a column that a file stores without any values.
_NULL = '"NULL"'


def survey(files: Sequence[InputFile], spec: InputSpec) -> Survey:
    found = Survey()
    names: dict[str, str] = {}
    types: dict[str, str] = {}
    schema, layout = None, Layout()
    for file in files:
        if not file.size:
            found.files.append(file)
            continue
        with _opened(file) as parquet:
            metadata, previous, schema = parquet.metadata, schema, parquet.schema_arrow
        if previous is None or not schema.equals(previous):
            limits.check_columns(len(schema), file.name)
            own = tuple(names.setdefault(n.lower(), n) for n in distinct_names(schema.names))
            layout = Layout(names=own, types=_types(schema, file))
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


def _types(schema: Any, file: InputFile) -> tuple[str, ...]:
    empty = schema.empty_table().rename_columns([f"f{n}" for n in range(len(schema))])
    with binder().cursor() as cursor:
        try:
            types = cursor.sql(f"FROM {scan(cursor, empty)}").types
        except duckdb.Error as error:
            raise InputError(f"a column can't be read: {explain(error)}", file.name) from None
    nulls = [pa.types.is_null(field.type) for field in schema]
    return tuple(_NULL if null else str(t) for t, null in zip(types, nulls, strict=True))


def parse(request: Request) -> Parsed:
    parsed = Parsed()
    filled = (piece for piece in request.pieces if piece.end > piece.start)
    for _, group in itertools.groupby(filled, lambda p: replace(p.file.layout, groups=())):
        pieces = list(group)
        layout = pieces[0].file.layout
        wanted = {layout.names.index(c.name): c for c in request.columns if c.name in layout.names}
        tables = [_table(piece, list(wanted), request.limit) for piece in pieces]
        view = request.view(pa.concat_tables(tables, promote_options="permissive"))
        cells = {c.name: _cell(f"f{n}", layout.types[n], c) for n, c in wanted.items()}
        find = functools.partial(_find, pieces)
        parsed.batches.append(Batch(pieces, view, cells, [len(table) for table in tables], find))
    return parsed


def _table(piece: Piece, fields: list[int], limit: int | None) -> Any:
    """The piece's rows, with field n named fn."""
    groups = range(piece.start, piece.end)
    with _opened(piece.file) as parquet:
        if not fields:
            rows = sum(parquet.metadata.row_group(n).num_rows for n in groups)
            return pa.Table.from_arrays([pa.nulls(rows)], ["f"])
        names = parquet.schema_arrow.names
        # Arrow picks columns by name, which some files repeat.
        columns = [names[n] for n in fields] if len(set(names)) == len(names) else None
        if limit is None:
            table = parquet.read_row_groups(groups, columns, use_threads=False)
        else:
            batches = parquet.iter_batches(max(1, limit), groups, columns, use_threads=False)
            first = list(itertools.islice(batches, 1))
            table = pa.Table.from_batches(first) if first else parquet.schema_arrow.empty_table()
    table = table.select(columns or fields)
    return pa.Table.from_arrays(table.columns, [f"f{n}" for n in fields])


def _cell(field: str, stored: str, column: Column) -> Cell:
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
