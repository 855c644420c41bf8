"""Lets a merge go on from where an earlier run's had got to, if its slices begin with the same.

They do when files are added after the others, or the last one grows. A night's reduce then costs
what is new and the size of the result, however many nights came before.
"""

from engine.combine import MergeQuery
from engine.coordinator.dividing import TaskInput
from engine.coordinator.reuse.memory import Memory, by_tokens
from engine.coordinator.state import JobState
from engine.digest import digest
from engine.task.messages import ChannelRange, ChannelRows, MergedRows

#: Fewer are merged again as quickly as an entry is read.
_LEAST_SLICES = 8


class MergeReuse:
    def __init__(self, memory: Memory, op: MergeQuery, job: JobState) -> None:
        self._memory, self._job = memory, job
        self._merge = memory.key(op.keys, op.functions, job.tags)

    def look_up(self, work: TaskInput, will_run: bool) -> MergedRows | bool:
        """For `Task.merged`. The entry counts as used even by a task that need not run."""
        if not (slices := _slices(work)):
            return False
        self._job.cache_keys.append(key := self._key(slices))
        self._memory.cache.touch([key])
        entry: tuple[str, MergedRows] | None = self._memory.get(key) if will_run else None
        if entry and entry[0] == _tokens(slices[:-1][: entry[1].slices]):
            return entry[1]
        return True

    def keep(self, work: TaskInput, merged: MergedRows) -> None:
        slices = _slices(work)
        entry = _tokens(slices[: merged.slices]), merged
        self._memory.cache.put(self._key(slices), entry, self._job.tags)
        merged.file.path.unlink()

    def _key(self, slices: tuple[ChannelRange, ...]) -> str:
        """Only of the first, since it isn't known how many an entry covers. The entry says."""
        return digest([self._merge, by_tokens(slices[:1])])


def _slices(work: TaskInput) -> tuple[ChannelRange, ...]:
    assert isinstance(work.rows, ChannelRows)
    slices = work.rows.slices
    return slices if len(slices) >= _LEAST_SLICES and all(piece.token for piece in slices) else ()


def _tokens(slices: tuple[ChannelRange, ...]) -> str:
    return digest(by_tokens(slices))
