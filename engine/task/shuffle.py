"""Writes and reads the rows that pass between stages.

A task writes one Arrow file for each shuffle, or a few for a sort, however many partitions there
are. Hash-partitioned rows are in a few large batches, each ordered by partition. A reader maps the
file and slices them, so it touches only its own rows, and a partition costs next to nothing.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from engine import faults
from engine.ops import ChannelWrite
from engine.sql.arrow import buffered
from engine.sql.connection import Connection, scan
from engine.sql.text import name, names
from engine.sql.types import Schema
from engine.task.batches import Batches, streamed
from engine.task.messages import ChannelFile, ChannelRange, ChannelRows, ParsedRows

#: Sorted rows are cut finer, as a reader takes whole batches from the edges of its range.
_SORTED_BATCH_ROWS = 4_096
#: About how many files a task of full size writes for a sort.
_SORTED_FILES = 4
#: How much is buffered before it is partitioned.
_BUFFER_BYTES = 16 << 20
#: As many as Arrow sorts by counting.
_MOST_BUCKETS = 4_096
_BUCKET = "__bucket"
_MAGIC_BYTES = 8

#: Rows in the order of their partitions, with each partition's first row, and then the end.
Partitioned = tuple[pa.RecordBatch, tuple[int, ...]]


class DamagedRows(Exception):
    pass


def write(
    connection: Connection, rows: str, op: ChannelWrite, path: Path, task_bytes: int
) -> list[ChannelFile]:
    selected = [f"{e.sql} AS {name(column)}" for column, e in op.columns.items()]
    selected = selected or ["true AS __row"]
    key, by_range = op.partitioning.hashed_by, op.partitioning.by_range
    buckets = max(1, _MOST_BUCKETS // op.partitioning.count) if op.partitioning.clustered else 1
    if key:
        # Hashed twice, or a partition's keys would share the low bits that DuckDB's tables use.
        hashed = key if op.partitioning.key_is_hash else f"hash(hash({key}))"
        bucket = f"{hashed} % {op.partitioning.count}"
        if buckets > 1:
            bucket += f" * {buckets} + hash({key}) % {buckets}"
        selected.append(f"CAST({bucket} AS SMALLINT) AS {_BUCKET}")
    where = f" WHERE {op.where.sql}" if op.where else ""
    query = connection.sql(f"SELECT {', '.join(selected)} FROM {rows}{where}")
    if by_range:
        with query.to_arrow_reader(_SORTED_BATCH_ROWS) as reader:
            return _write_sorted(connection, reader, op, path, task_bytes)
    with streamed(query) as (schema, batches):
        if not key:
            return [_write(batches, schema, path)]
        return [_write_hashed(batches, schema, op.partitioning.count, buckets, path)]


def write_whole(connection: Connection, rows: str, columns: Schema, path: Path) -> ChannelFile:
    with streamed(connection.sql(f"SELECT {names(columns)} FROM {rows}")) as (schema, batches):
        return _write(batches, schema, path)


def write_table(table: pa.Table, path: Path) -> ChannelFile:
    return _write(table.to_batches(), table.schema, path)


def _write(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> ChannelFile:
    sizes, count, before = [], 0, 0
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            sizes.append(file.tell() - before if batch.num_rows else 0)
            count, before = count + batch.num_rows, file.tell()
            faults.reach("mid_write")
    return ChannelFile(path, path.stat().st_size, count, tuple(sizes))


def _write_sorted(
    connection: Connection,
    reader: pa.RecordBatchReader,
    op: ChannelWrite,
    path: Path,
    task_bytes: int,
) -> list[ChannelFile]:
    """In a few files, each of which can be deleted once the ranges that it spans are sorted."""
    files, samples = [], []
    batches = _in_small_batches(iter(reader), task_bytes // op.partitioning.count // 2)
    for number, some in enumerate(buffered(batches, task_bytes // _SORTED_FILES)):
        files.append(_write(some, reader.schema, path.with_suffix(f".{number}")))
        samples.append(pa.concat_batches([*(batch[:1] for batch in some), some[-1][-1:]]))
    if not files:
        return [_write([], reader.schema, path)]
    view = scan(connection, pa.Table.from_batches(samples))
    columns = ", ".join(_cast(column, e.type) for column, e in op.columns.items())
    query = f"SELECT {op.partitioning.key} FROM (SELECT {columns} FROM {view})"
    found = [key for (key,) in connection.execute(query).fetchall()]
    assert found == sorted(found), "the rows are not in the order of their keys"
    keys, sections = iter(found), sum(len(file.sections) for file in files)
    return [
        replace(f, keys=tuple(itertools.islice(keys, len(f.sections) + 1)), task_sections=sections)
        for f in files
    ]


def _write_hashed(
    batches: Batches, schema: pa.Schema, partitions: int, buckets: int, path: Path
) -> ChannelFile:
    """Rows keep their order within each of a partition's buckets."""
    from pyarrow._compute import TakeOptions, call_function  # `compute` takes six times as long

    def ordered() -> Iterator[Partitioned]:
        for buffer in buffered(batches, _BUFFER_BYTES):
            whole = pa.concat_batches(buffer)
            buffer.clear()
            numbers = whole[_BUCKET]
            order = call_function("sort_indices", [numbers])
            firsts = range(0, buckets * partitions + 1, buckets)
            starts = numbers.to_numpy().searchsorted(firsts, sorter=order.view("int64"))
            whole = whole.drop_columns([_BUCKET])
            whole = call_function("take", [whole, order], TakeOptions(boundscheck=False))
            yield whole, tuple(starts.tolist())

    return write_partitioned(ordered(), schema.remove(len(schema) - 1), partitions, path)


def write_partitioned(
    batches: Iterable[Partitioned], schema: pa.Schema, partitions: int, path: Path
) -> ChannelFile:
    starts = []

    def noted() -> Iterator[pa.RecordBatch]:
        for batch, own in batches:
            starts.append(own)
            yield batch

    file = _write(noted(), schema, path)
    if partitions == 1:
        return file
    sizes = [0] * partitions
    for own, size in zip(starts, file.sections, strict=True):
        for number, (start, stop) in enumerate(itertools.pairwise(own)):
            sizes[number] += -((start - stop) * size // max(1, own[-1]))
    return replace(file, sections=tuple(sizes), starts=tuple(starts))


def _in_small_batches(batches: Batches, most_bytes: int) -> Batches:
    """Cuts up large batches, and a lone one, so that there are keys enough to divide rows at."""
    first = list(itertools.islice(batches, 2))
    for batch in itertools.chain(first, batches):
        pieces = max(16 if len(first) == 1 else 1, round(batch.nbytes / most_bytes))
        step = batch.num_rows // pieces + 1
        yield from (batch.slice(start, step) for start in range(0, batch.num_rows, step))


def read(connection: Connection, stored: ChannelRows, wanted: Collection[str]) -> str:
    """SQL for the rows, with exactly their planned types."""
    for piece in stored.slices:
        _verify(piece)
    # A range's condition needs its key, whether or not the job does.
    columns = {c: t for c, t in stored.columns.items() if stored.where or c in wanted}
    view = scan(connection, readers(stored, columns))
    selected = ", ".join(_cast(column, type_) for column, type_ in columns.items())
    rows = f"(SELECT {selected or 'true AS __row'} FROM {view})"
    return f"(SELECT * FROM {rows} WHERE {stored.where})" if stored.where else rows


def readers(stored: ChannelRows, columns: Collection[str]) -> Callable[[], pa.RecordBatchReader]:
    """For reading these columns as they are in the files, any number of times."""
    with pa.OSFile(str(stored.slices[0].path)) as file:
        whole = pa.ipc.open_file(file).schema
    lowered = {column.lower() for column in columns}
    fields = [i for i, column in enumerate(whole.names) if column.lower() in lowered] or [0]
    schema = pa.schema([whole.field(index) for index in fields])
    options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    has_dictionaries = any("dictionary<" in str(type_) for type_ in whole.types)

    def batches(piece: ChannelRange) -> Iterator[pa.RecordBatch]:
        with (pa.memory_map if piece.rows else pa.OSFile)(str(piece.path)) as file:
            if piece.rows:
                # Asked for only some fields, Arrow would copy them whole out of the mapping.
                found = (
                    _by_footer(file, piece) if has_dictionaries else _stretch(file, piece, whole)
                )
                for batch, (start, stop) in zip(found, piece.rows, strict=True):
                    yield batch[start:stop].select(fields)
            elif piece.offset and not has_dictionaries:
                yield from (batch.select(fields) for batch in _stretch(file, piece, whole))
            else:
                yield from _by_footer(file, piece, options=options)

    def filled() -> Iterator[pa.RecordBatch]:
        return (batch for piece in stored.slices for batch in batches(piece) if len(batch))

    return lambda: pa.RecordBatchReader.from_batches(schema, filled())


def read_parsed(connection: Connection, parsed: ParsedRows, wanted: Collection[str]) -> str:
    return read(connection, ChannelRows(parsed.columns, (parsed.file.whole,)), wanted)


def _by_footer(file: pa.NativeFile, piece: ChannelRange, **how: Any) -> Iterator[pa.RecordBatch]:
    return map(pa.ipc.open_file(file, **how).get_batch, range(piece.start, piece.stop))


def _stretch(
    file: pa.NativeFile, piece: ChannelRange, schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """A task reads a few rows of many files, whose footers would take longer to read."""
    file.seek(piece.offset or _MAGIC_BYTES)
    if not piece.offset:
        pa.ipc.read_message(file)  # the schema
    for _ in range(piece.start, piece.stop):
        yield pa.ipc.read_record_batch(pa.ipc.read_message(file), schema)


def _cast(column: str, type_: str) -> str:
    return f"CAST({name(column)} AS {type_}) AS {name(column)}" if type_ else name(column)


def _verify(piece: ChannelRange) -> None:
    try:
        size = piece.path.stat().st_size
    except FileNotFoundError:
        size = None
    if size != piece.size:
        state = "is missing" if size is None else f"has {size:,} bytes, not {piece.size:,}"
        raise DamagedRows(
            f"the shuffle file {piece.path} {state}. "
            "Something else is changing the run's folder; stop that, and resume the run."
        )
