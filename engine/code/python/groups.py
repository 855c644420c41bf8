"""Divides batches into a reducer's groups, without running any Python for each row."""

import itertools
import operator
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.code.python.functions import GROUP
from engine.code.python.rows import Row, dicts
from engine.sql.arrow import buffered
from engine.sql.types import Schema

#: Few enough for their objects to stay in the processor's cache.
_BATCH_ROWS = 2048
_GROUPED_BYTES = 8 << 20


def grouped(batches: Iterator[pa.RecordBatch], keys: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Brings together and marks the rows of each key, in their order, in a stretch at a time.

    That is enough for a combiner, and hashing is several times as fast as sorting.
    """
    passed = 0
    for stretch in buffered(batches, _GROUPED_BYTES):
        rows = pa.concat_batches(stretch)
        names = [str(number) for number in range(len(keys))]
        numbered = pa.table([*map(rows.column, keys), np.arange(len(rows))], [*names, "row"])
        groups = numbered.group_by(names, use_threads=False).aggregate([("row", "list")])
        members = groups["row_list"].combine_chunks()
        marks = pc.add(pc.list_parent_indices(members), passed)
        yield rows.take(members.flatten()).append_column(GROUP, marks)
        passed += len(members)


def without_lone_rows(
    batches: Iterator[pa.RecordBatch], lone: list[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Moves to `lone` the groups of one row, but for those at a batch's ends, which may go on."""
    for batch in batches:
        marks = batch[GROUP]
        changes = pc.not_equal(marks[1:], marks[:-1]).to_numpy(zero_copy_only=False)
        alone = np.zeros(len(batch), bool)
        alone[1:-1] = changes[:-1] & changes[1:]
        if alone.any():
            lone.append(batch.filter(alone))
            batch = batch.filter(~alone)
        yield batch


class Groups:
    """Each group's key and its rows, which can be read until the next group is taken.

    A *run* is the part of a group that is in one batch.
    """

    def __init__(
        self, batches: Iterator[pa.RecordBatch], columns: Schema, keys: Sequence[str]
    ) -> None:
        self._batches, self._columns, self._keys = batches, columns, keys
        self._run: list[Row] = []
        self._unread = iter(self._run)
        #: The current group's first row, and then the last row of each run that has been left.
        self._passed: Row = {}
        self.key: Row = {}

    def __iter__(self) -> Iterator[tuple[Row, Iterator[Row]]]:
        mark, rows = operator.itemgetter(0), operator.itemgetter(1)
        for _, runs in itertools.groupby(self._runs(), mark):
            self._passed = first = self._run[0]
            self.key = {column: first[column] for column in self._keys}
            yield self.key.copy(), itertools.chain.from_iterable(map(rows, runs))

    @property
    def last_read(self) -> Row:
        read = len(self._run) - operator.length_hint(self._unread)
        return self._run[read - 1] if read else self._passed

    def _runs(self) -> Iterator[tuple[object, Iterator[Row]]]:
        for whole in self._batches:
            for offset in range(0, len(whole), _BATCH_ROWS):
                batch = whole.slice(offset, _BATCH_ROWS)
                rows, marks = list(dicts(batch, self._columns)), pc.run_end_encode(batch[GROUP])
                bounds = itertools.pairwise([0, *marks.run_ends.to_pylist()])
                for mark, (start, end) in zip(marks.values.to_pylist(), bounds, strict=True):
                    self._run = run = rows[start:end]
                    self._unread = iter(run)
                    yield mark, self._unread
                    self._passed = run[-1]
                    run.clear()
