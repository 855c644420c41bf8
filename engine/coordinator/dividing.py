"""Divides rows between tasks. Only sizes decide, never the number of workers."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.frozen import frozen
from engine.ids import JobId
from engine.planner.plan import ChannelRead, ShuffleRead
from engine.sql.text import literal
from engine.task.messages import ChannelFile, ChannelRange, ChannelRows, MergedRows, ParsedRows

if TYPE_CHECKING:
    from engine.inputs import Split

#: Every task builds a hash table of a broadcast side, so it must be quick to build.
BROADCAST_BYTES = 4 << 20
_LEAST_BYTES = 2 << 20
#: Opening a slice takes about as long as merging a fifth of this.
_SLICE_BYTES = 1 << 20
#: A merge holds only one row for each key, so it can take more than other tasks.
_MERGED_TIMES = 4
#: For an input of up to so many bytes, once unpacked.
_SPLIT_SIZES = ((8 << 20, _LEAST_BYTES), (128 << 20, 8 << 20), (math.inf, 32 << 20))

Files = Sequence[ChannelFile]


@frozen
class TaskInput:
    """One task's share of a stage."""

    rows: "Split | ChannelRows"
    bytes: int
    side: ChannelRows | None = None
    #: The files that no later task reads.
    spent: tuple[Path, ...] = ()
    #: Unless it is for all the stage's jobs.
    jobs: tuple[JobId, ...] = ()
    parsed: ParsedRows | bool = False
    merged: MergedRows | bool = False

    @property
    def unpacked_bytes(self) -> int:
        if isinstance(self.rows, ChannelRows):
            return self.bytes
        return sum(fragment.unpacked_bytes for fragment in self.rows.fragments)


@frozen
class Sizing:
    """Enough tasks to keep several workers busy, but none too small to be worth starting."""

    most_bytes: int
    #: Users' code is slow enough to repay small tasks. SQL does better in a few large ones, where
    #: combiners shrink more.
    runs_code: bool
    #: Where a task merges partial results: how many files it reads a slice of.
    merged_files: int = 0

    def tasks(self, total: int) -> int:
        small = math.ceil(total / _LEAST_BYTES)
        wanted = min(small, 16) if self.runs_code else math.isqrt(small)
        count = max(1, wanted, math.ceil(total / self.most_bytes))
        if self.merged_files and not self.runs_code:
            worthwhile = min(self.merged_files * _SLICE_BYTES, self.most_bytes * _MERGED_TIMES)
            count = min(count, max(2, math.ceil(total / worthwhile)))
        return count + count % 2 if count > 1 else 1  # cores come in pairs


def split_size(total: int, most: int, runs_code: bool) -> int:
    """One of a few sizes, so that an input's splits stay where they are while it grows."""
    size = next(size for up_to, size in _SPLIT_SIZES if total <= up_to)
    return min(most, max(_LEAST_BYTES, size // 4) if runs_code else size)


def size(files: Files) -> int:
    return sum(sum(file.sections) for file in files)


def by_size(
    read: ChannelRead, files: Files, sizing: Sizing, side: ChannelRows | None = None
) -> Iterator[TaskInput]:
    """Runs of sections, in order."""
    sections = [(f, i) for f in files for i, section in enumerate(f.sections) if section]
    for start, stop, total in _runs([file.sections[i] for file, i in sections], sizing):
        slices = []
        for _, group in itertools.groupby(sections[start:stop], lambda pair: id(pair[0])):
            (file, first), *rest = group
            slices.append(_slice(file, first, (rest[-1][1] if rest else first) + 1))
        yield TaskInput(_stored(read, files, slices), total, side)


def by_partition(
    shuffle: ShuffleRead, files: Files, side_files: Files, sizing: Sizing
) -> Iterator[TaskInput]:
    rows, side, how = shuffle.rows, shuffle.side, shuffle.partitioning
    is_small = shuffle.broadcast and size(side_files) <= BROADCAST_BYTES
    if side and not how.single and (how.key is None or is_small):
        yield from by_size(rows, files, sizing, _whole(side, side_files))
    elif shuffle.partitioning.count == 1 and not (how.by_range and not shuffle.exact):
        yield TaskInput(
            _whole(rows, files), size(files), _whole(side, side_files) if side else None
        )
    elif how.by_range:
        yield from _by_range(shuffle, files, sizing)
    else:
        totals = [sum(p) for p in zip(*(f.sections for f in (*files, *side_files)), strict=True)]
        runs = _runs(totals, sizing)
        if shuffle.exact:
            runs = ((number, number + 1, total) for number, total in enumerate(totals))
        for start, stop, total in runs:
            theirs = _partitions(side, side_files, start, stop) if side else None
            yield TaskInput(_partitions(rows, files, start, stop), total, theirs)


def _by_range(shuffle: ShuffleRead, files: Files, sizing: Sizing) -> Iterator[TaskInput]:
    """Each file is sorted, and its sections' first keys are an even sample of all the keys."""
    sample = sorted(
        pair for file in files for pair in zip(file.keys[:-1], file.sections, strict=True)
    )
    total = size(files)
    # A task reads a section from each writer, so narrower ranges would only repeat the reading.
    most = max(2, max(file.task_sections for file in files) // 2)
    count = shuffle.partitioning.count if shuffle.exact else min(most, sizing.tasks(total))
    filled = list(itertools.accumulate(section for _, section in sample))
    if not sample:
        yield from [TaskInput(_whole(shuffle.rows, files), 0)] * count
        return
    bounds = [sample[bisect.bisect(filled, total * n // count)][0] for n in range(1, count)]
    bounds = bounds if shuffle.exact else sorted(set(bounds))
    for low, high in itertools.pairwise([None, *bounds, None]):
        slices, spent = [], []
        for file in files:
            if not file.keys or (low is not None and file.keys[-1] < low):
                continue
            # The first file stays, for tasks without rows to learn the types from.
            if (high is None or file.keys[-1] < high) and file is not files[0]:
                spent.append(file.path)
            if high is None or file.keys[0] < high:
                slices.append(_range(file, low, high))
        key = shuffle.partitioning.key
        tests = [
            f"{key} {op} {literal(b)}" for op, b in ((">=", low), ("<", high)) if b is not None
        ]
        stored = _stored(shuffle.rows, files, slices, " AND ".join(tests) or None)
        yield TaskInput(stored, total // (len(bounds) + 1), spent=tuple(spent))


def _range(file: ChannelFile, low: Any, high: Any) -> ChannelRange:
    count = len(file.sections)
    start = 0 if low is None else max(0, bisect.bisect_left(file.keys, low) - 1)
    stop = count if high is None else bisect.bisect_left(file.keys, high, hi=count)
    held, offset = sum(file.sections[start:stop]), sum(file.sections[:start])
    return ChannelRange(file.path, file.size, file.token, start, stop, held, offset=offset)


def _runs(sizes: Sequence[int], sizing: Sizing) -> Iterator[tuple[int, int, int]]:
    """The start, stop and total of at least one run. A section goes to the run at its middle."""
    whole = sum(sizes)
    count = sizing.tasks(whole)
    start = total = passed = current = 0
    for index, section in enumerate(sizes):
        if section:
            run = (passed + section // 2) * count // whole
            if total and run > current:
                yield start, index, total
                start, total = index, 0
            current, total, passed = run, total + section, passed + section
    yield start, len(sizes), total


def _slice(file: ChannelFile, start: int, stop: int) -> ChannelRange:
    held = sum(file.sections[start:stop])
    if file.starts is None or start == stop:
        return ChannelRange(file.path, file.size, file.token, start, stop, held)
    rows = tuple((starts[start], starts[stop]) for starts in file.starts)
    return ChannelRange(file.path, file.size, file.token, 0, len(rows), held, rows)


def _stored(
    read: ChannelRead, files: Files, slices: list[ChannelRange], where: str | None = None
) -> ChannelRows:
    # Even without rows, a task needs one file to learn their Arrow types from.
    filled = [piece for piece in slices if piece.start < piece.stop] or [_slice(files[0], 0, 0)]
    return ChannelRows(read.columns, tuple(filled), where)


def _whole(read: ChannelRead, files: Files) -> ChannelRows:
    return _stored(read, files, [_slice(file, 0, len(file.sections)) for file in files])


def _partitions(read: ChannelRead, files: Files, start: int, stop: int) -> ChannelRows:
    slices = [_slice(file, start, stop) for file in files if any(file.sections[start:stop])]
    return _stored(read, files, slices)
