"""The kernel for Combine, which groups rows in `combiner.c`. That for Merge is in `merging.py`.

DuckDB still filters the rows and computes the arguments. It is slow with texts, so
a key that is held as the scanner gave it doesn't pass through DuckDB: only its row's place does.

The partitions follow the kernel's own hash. That is sound because the plan alone decides which
shuffles the kernel writes, so it writes all of a shuffle's files or none.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from engine.combine import CombineQuery, Fold
from engine.ops import HELD_ROW, Partitioning
from engine.sql.arrow import HeldTexts
from engine.sql.connection import Connection
from engine.sql.text import name
from engine.task import shuffle
from engine.task.batches import streamed
from engine.task.combiner.groups import (
    AVERAGE,
    COUNT,
    HUGEINT,
    REST,
    VALUE,
    Groups,
    Kind,
    key_type,
    kind_of,
)
from engine.task.messages import ChannelFile

#: SQL for an argument, and what is kept of it.
_State = tuple[str | None, Kind]
_Types = Mapping[str, pa.DataType]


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
    keys = [HELD_ROW if key in held else name(key) for key in op.keys]
    selected = list(dict.fromkeys([*keys, *filter(None, (f.argument for f in op.folds.values()))]))
    listed = ", ".join(f"{sql} AS c{n}" for n, sql in enumerate(selected))
    with streamed(connection.sql(f"SELECT {listed} FROM {rows}")) as (schema, incoming):
        types = dict(zip(selected, schema.types, strict=True))
        states = _states(op, types)
        kept = list(dict.fromkeys(states.values()))
        groups = Groups(len(keys), [kind for _, kind in kept], most_bytes)

        def taken() -> shuffle.Partitioned:
            by = [n for n, key in enumerate(op.keys) if key in partitioning.uses]
            starts = groups.arrange(by, partitioning.count)
            arrays = [
                groups.key(n, pa.string_view() if sql == HELD_ROW else key_type(types[sql]))
                for n, sql in enumerate(keys)
            ]
            arrays += (_result(groups, kept.index(states[f]), f, types) for f in op.folds.values())
            groups.clear()
            return pa.record_batch(arrays, [*op.keys, *op.folds]), starts

        def batches() -> Iterator[shuffle.Partitioned]:
            for batch in incoming:
                given = dict(zip(selected, batch.columns, strict=True))
                arrays = [held[key].whole if key in held else given[name(key)] for key in op.keys]
                arrays += (given[argument] if argument else None for argument, _ in kept)
                places = [given[HELD_ROW] if key in held else None for key in op.keys]
                left = range(len(batch))
                while left := groups.add(arrays, left, places):
                    yield taken()
            if len(groups):
                yield taken()

        with groups:
            outgoing = taken()[0].schema  # of no groups yet
            return shuffle.write_partitioned(batches(), outgoing, partitioning.count, path)


def _states(op: CombineQuery, types: _Types) -> dict[Fold, _State]:
    states: dict[Fold, _State] = {}
    for fold in sorted(op.folds.values(), key=lambda fold: fold.function == "count"):
        function, argument = fold
        if function == "count" or argument is None:  # every state counts its argument's values
            kind = next((kind for its, kind in states.values() if its == argument), Kind.COUNT)
        elif function in ("billionths", "rest"):
            kind = Kind.EXACT_SUM
        else:
            kind = kind_of("sum" if function == "average" else function, types[argument])
        states[fold] = argument, kind
    return states


def _result(groups: Groups, state: int, fold: Fold, types: _Types) -> pa.Array:
    """As SQL gives it."""
    function, argument = fold
    if function == "count" or argument is None:
        return groups.state(state, COUNT, pa.int64(), nullable=False)
    if function == "billionths":
        return groups.state(state, VALUE, HUGEINT, nullable=False)
    if function == "average":
        both = zip((COUNT, VALUE), AVERAGE, strict=True)
        fields = [groups.state(state, word, field.type, nullable=False) for word, field in both]
        return pa.StructArray.from_arrays(fields, type=AVERAGE)
    type_ = types[argument]
    if function == "sum":
        type_ = pa.decimal128(38, type_.scale) if pa.types.is_decimal(type_) else HUGEINT
    return groups.state(state, REST if function == "rest" else VALUE, type_, nullable=True)
