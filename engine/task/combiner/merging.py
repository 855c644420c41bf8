"""Merges a task's partial results into one row for each key.

What has been merged so far is a partial result too, with its groups in the order in which they
were met. So a later run that goes on from it gives the very same rows, down to a double's last bit.
"""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from engine.combine import MergeQuery
from engine.task import shuffle
from engine.task.combiner.groups import AVERAGE, VALUE, Groups, Kind, key_type, kind_of
from engine.task.messages import ChannelRows, MergedRows

#: Merged slices are worth a file of their own if they have shrunk so many times.
_SHRUNK = 4


class Merger(Groups):
    def __init__(self, schema: pa.Schema, op: MergeQuery, most_bytes: int) -> None:
        self._schema, self._op = schema, op
        kinds, self._firsts = list[Kind](), list[int]()
        for column, function in op.functions.items():
            self._firsts.append(len(kinds))
            type_ = schema.field(column).type
            kinds += [Kind.SUM, Kind.SUM] if type_ == AVERAGE else [kind_of(function, type_)]
        super().__init__(len(op.keys), kinds, most_bytes)

    def took(self, partials: pa.RecordBatchReader) -> bool:
        """False if the groups became too many."""
        for batch in partials:
            arrays = [batch[key] for key in self._op.keys]
            for array in map(batch.column, self._op.functions):
                arrays += array.flatten() if array.type == AVERAGE else [array]
            (offset,) = {array.offset for array in arrays}
            if self.add(arrays, range(offset, offset + len(batch))):
                return False
        return True

    def table(self) -> pa.Table:
        op, field = self._op, self._schema.field
        self.arrange()
        arrays = [self.key(n, key_type(field(key).type)) for n, key in enumerate(op.keys)]
        for column, first in zip(op.functions, self._firsts, strict=True):
            if (type_ := field(column).type) == AVERAGE:
                both = (self.state(n, VALUE, f.type, False) for n, f in enumerate(type_, first))
                arrays.append(pa.StructArray.from_arrays(list(both), type=type_))
            else:
                arrays.append(self.state(first, VALUE, type_, nullable=True))
        return pa.table(arrays, [*op.keys, *op.functions])


def merged(
    stored: ChannelRows, op: MergeQuery, earlier: MergedRows | bool, path: Path, most_bytes: int
) -> tuple[pa.Table | None, MergedRows | None]:
    """The rows, unless they would take more than `most_bytes`; and what a later run may go on from.

    That leaves out the last slice, which changes whenever its file grows.
    """
    *old, last = stored.slices
    unmerged = old[earlier.slices :] if isinstance(earlier, MergedRows) else old
    first = [earlier.file.whole] if isinstance(earlier, MergedRows) else []
    *leading, final = (
        shuffle.readers(replace(stored, slices=tuple(slices)), op.reads)()
        for slices in (first, unmerged, [last])
        if slices
    )
    with Merger(final.schema, op, most_bytes) as merger:
        if not all(map(merger.took, leading)):
            return None, None
        kept = None
        if earlier and unmerged and merger.size * _SHRUNK <= sum(piece.bytes for piece in old):
            kept = MergedRows(shuffle.write_table(merger.table(), path), len(old))
        return merger.table() if merger.took(final) else None, kept
