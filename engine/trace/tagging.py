"""Runs users' code so that each row that it gives is tagged with what it was given.

The code sees the same rows and columns as in the run. This module is loaded in its host.
"""

import collections
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from typing import Any

import pyarrow as pa

from engine.code.python.functions import Mapper, Reducer
from engine.frozen import frozen
from engine.ops import CodeContext, Runner

#: Hidden columns with the signatures of the rows that a row was made from. Only a join has two.
OURS, THEIRS = "__ours", "__theirs"

Batches = Iterator[pa.RecordBatch]


@frozen
class _Tags(CodeContext):
    #: One for each call that is still to come, and for each row that is not yet in a batch.
    waiting: collections.deque[bytes] = field(default_factory=collections.deque)
    given: collections.deque[bytes] = field(default_factory=collections.deque)


def _noting(session: Any, tags: CodeContext) -> Any:
    assert isinstance(tags, _Tags)
    take = session.collector.take

    def rows(result: Any) -> Iterator[Any]:
        tag = tags.waiting.popleft()
        for row in (result,) if type(result) is dict else () if result is None else result:
            tags.given.append(tag)
            yield row

    session.collector.take = lambda results: take(map(rows, results))
    return session


class _NotingMapper(Mapper):
    def _session(self, task: CodeContext) -> Any:
        return _noting(super()._session(task), task)


class _NotingReducer(Reducer):
    def _session(self, task: CodeContext) -> Any:
        return _noting(super()._session(task), task)


def _tagged(batch: pa.RecordBatch, tags: Iterable[bytes]) -> pa.RecordBatch:
    return batch.append_column(OURS, pa.array(tags, pa.binary()))


def _untagged(context: CodeContext) -> CodeContext:
    return replace(context, template=context.template.drop_columns([OURS]))


@frozen
class ByCall:
    """A mapper's rows get the tag of its row, and a reducer's that of its key."""

    function: Mapper | Reducer

    def __call__(self, batches: Batches, context: CodeContext) -> Batches:
        tags = _Tags(**vars(_untagged(context)))
        run: Runner
        if isinstance(self.function, Mapper):
            run, batches = _NotingMapper(**vars(self.function)), _by_row(batches, tags)
        else:
            run, batches = _NotingReducer(**vars(self.function)), _by_group(batches, tags)
        for batch in run(batches, tags):
            yield _tagged(batch, [tags.given.popleft() for _ in range(len(batch))])


def _by_row(batches: Batches, tags: _Tags) -> Batches:
    for batch in batches:
        tags.waiting.extend(batch[OURS].to_pylist())
        yield batch.drop_columns([OURS])


def _by_group(batches: Batches, tags: _Tags) -> Batches:
    last = None
    for batch in batches:
        for group, _ in itertools.groupby(batch[OURS].to_pylist()):
            if group != last:
                tags.waiting.append(last := group)
        yield batch.drop_columns([OURS])


@frozen
class ByTask:
    """Code that may mix its rows: all that it gives gets the task's number."""

    run: Runner

    def __call__(self, batches: Batches, context: CodeContext) -> Batches:
        for batch in self.run(batches, _untagged(context)):
            yield _tagged(batch, [b"%d" % context.task] * len(batch))


@frozen
class TaskNumbers:
    """Puts in a column the tag that `ByTask` gives."""

    column: str

    def __call__(self, batches: Batches, context: CodeContext) -> Batches:
        for batch in batches:
            tags = pa.array([b"%d" % context.task] * len(batch), pa.binary())
            yield batch.set_column(batch.schema.get_field_index(self.column), self.column, tags)
