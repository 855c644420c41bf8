"""Runs a stage's tasks side by side, and takes their results in order.

The order makes everything repeatable: which bad record is the first, how floating-point partial
results add up, and whether a split's start is proved by the splits before it.
"""

import asyncio
import collections
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, replace

from engine import inputs
from engine.coordinator.context import Replan
from engine.coordinator.dividing import TaskInput
from engine.coordinator.retries import Retries
from engine.inputs import Place, Split
from engine.planner.plan import Scan
from engine.task.messages import Failure, JobResult, TaskResult

#: Tasks begun for each slot, so that one slow task doesn't leave the others idle.
_AHEAD = 3


@dataclass
class _Begun:
    work: TaskInput
    result: "asyncio.Task[TaskResult]"


class StageTasks:
    def __init__(self, retries: Retries, upcoming: Iterator[TaskInput]) -> None:
        self._retries = retries
        self._inputs = upcoming
        self._begun: collections.deque[_Begun] = collections.deque()
        self._count = 0
        #: The lines of the current file that earlier splits covered.
        self._lines = 0

    async def results(self) -> AsyncGenerator[tuple[int, TaskResult], None]:
        """Each result, with the bytes that its task covered."""
        try:
            while await self._fill():
                work, result = self._begun[0].work, await self._begun[0].result
                self._begun.popleft()
                if isinstance(result.unread, inputs.CutInsideRecord):
                    await self._rejoin(work)
                    continue
                if isinstance(work.rows, Split):
                    self._place(work.rows, result)
                    work.rows.release()
                for path in work.spent:
                    path.unlink(missing_ok=True)
                yield work.bytes, result
        except inputs.InputError as error:
            yield 0, self._failing(error)
        finally:
            for begun in self._begun:
                begun.result.cancel()
            await asyncio.gather(*(begun.result for begun in self._begun), return_exceptions=True)

    async def _fill(self) -> bool:
        while len(self._begun) < _AHEAD * self._retries.context.executor.slots:
            if isinstance(self._retries.stage.source, Scan):
                # Finding the next split can mean unpacking it.
                work = await asyncio.to_thread(next, self._inputs, None)
            else:
                work = next(self._inputs, None)
            if work is None:
                break
            self._begun.append(self._begin(work, self._count))
            self._count += 1
        return bool(self._begun)

    def _begin(self, work: TaskInput, number: int) -> _Begun:
        result = self._retries.run(number, work, self._retries.stage.jobs)
        return _Begun(work, asyncio.create_task(result))

    async def _rejoin(self, first: TaskInput) -> None:
        await self._fill()
        # Its result is worthless, but waiting for it costs less than starting a new worker.
        await self._begun[0].result
        second = self._begun.popleft().work
        assert isinstance(first.rows, Split) and isinstance(second.rows, Split)
        joined = TaskInput(inputs.join_splits(first.rows, second.rows), first.bytes + second.bytes)
        self._begun.appendleft(self._begin(joined, self._count - len(self._begun) - 1))

    def _place(self, split: Split, result: TaskResult) -> None:
        """Turns line numbers within the split into line numbers within the file."""
        before = self._lines if split.continues else 0

        def absolute(place: Place | None) -> Place | None:
            if place is None or not place.relative or place.line is None:
                return place
            return Place(place.file, place.line + before, False)

        source = self._retries.stage.source
        assert isinstance(source, Scan)
        if isinstance(result.unread, inputs.Widen):
            place = result.unread.place
            raise Replan(source.input, result.unread, absolute(place) or place)
        if isinstance(result.unread, inputs.InputError):
            result.jobs = self._failing(result.unread, absolute(result.unread.place)).jobs
        for job in result.jobs.values():
            job.bad_records = [replace(r, place=absolute(r.place)) for r in job.bad_records]
            for tally in job.checks.values():
                tally.first = [replace(row, place=absolute(row.place)) for row in tally.first]
            if job.unclaimed:
                job.unclaimed = replace(job.unclaimed, place=absolute(job.unclaimed.place))
        result.header_again = absolute(result.header_again)
        self._lines = before + result.lines

    def _failing(self, error: inputs.InputError, place: Place | None = None) -> TaskResult:
        place = place or error.place
        failures = {job: Failure.of(job, error.message, place) for job in self._retries.stage.jobs}
        return TaskResult({job: JobResult(failure=failure) for job, failure in failures.items()})
