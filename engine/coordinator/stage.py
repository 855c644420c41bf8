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
from engine.coordinator.dividing import Share
from engine.coordinator.retries import Attempts
from engine.inputs import Place, Split
from engine.planner.plan import Scan
from engine.task.messages import Failure, JobResult, TaskResult

#: Tasks begun for each slot, so that one slow task doesn't leave the others idle.
_AHEAD = 3


@dataclass
class _Begun:
    share: Share
    result: "asyncio.Task[TaskResult]"


class StageRun:
    def __init__(self, attempts: Attempts, shares: Iterator[Share]) -> None:
        self._attempts = attempts
        self._shares = shares
        self._begun: collections.deque[_Begun] = collections.deque()
        self._count = 0
        #: The lines of the current file that earlier splits covered.
        self._lines = 0

    async def results(self) -> AsyncGenerator[tuple[int, TaskResult], None]:
        """Each result, with the bytes that its task covered."""
        try:
            while await self._fill():
                share, result = self._begun[0].share, await self._begun[0].result
                self._begun.popleft()
                if isinstance(result.unread, inputs.CutInsideRecord):
                    await self._cut_again(share)
                    continue
                if isinstance(share.rows, Split):
                    self._place(share.rows, result)
                    share.rows.release()
                for path in share.spent:
                    path.unlink(missing_ok=True)
                yield share.bytes, result
        except inputs.InputError as error:
            yield 0, self._failing(error)
        finally:
            for begun in self._begun:
                begun.result.cancel()
            await asyncio.gather(*(begun.result for begun in self._begun), return_exceptions=True)

    async def _fill(self) -> bool:
        while len(self._begun) < _AHEAD * self._attempts.context.executor.slots:
            if isinstance(self._attempts.stage.source, Scan):
                # Finding the next split can mean unpacking it.
                share = await asyncio.to_thread(next, self._shares, None)
            else:
                share = next(self._shares, None)
            if share is None:
                break
            self._begun.append(self._begin(share, self._count))
            self._count += 1
        return bool(self._begun)

    def _begin(self, share: Share, number: int) -> _Begun:
        work = self._attempts.run(number, share, self._attempts.stage.jobs)
        return _Begun(share, asyncio.create_task(work))

    async def _cut_again(self, first: Share) -> None:
        await self._fill()
        # Its result is worthless, but waiting for it costs less than starting a new worker.
        await self._begun[0].result
        second = self._begun.popleft().share
        assert isinstance(first.rows, Split) and isinstance(second.rows, Split)
        joined = Share(inputs.join(first.rows, second.rows), first.bytes + second.bytes)
        self._begun.appendleft(self._begin(joined, self._count - len(self._begun) - 1))

    def _place(self, split: Split, result: TaskResult) -> None:
        """Turns line numbers within the split into line numbers within the file."""
        before = self._lines if split.continues else 0

        def absolute(place: Place | None) -> Place | None:
            if place is None or not place.relative or place.line is None:
                return place
            return Place(place.file, place.line + before, False)

        source = self._attempts.stage.source
        assert isinstance(source, Scan)
        if isinstance(result.unread, inputs.Widen):
            raise Replan(source.input, result.unread, str(absolute(result.unread.place)))
        if isinstance(result.unread, inputs.InputError):
            result.jobs = self._failing(result.unread, absolute(result.unread.place)).jobs
        for job in result.jobs.values():
            job.bad_records = [replace(r, place=absolute(r.place)) for r in job.bad_records]
            if job.untaken:
                job.untaken = replace(job.untaken, place=absolute(job.untaken.place))
        self._lines = before + result.lines

    def _failing(self, error: inputs.InputError, place: Place | None = None) -> TaskResult:
        place = place or error.place
        failures = {job: Failure.of(job, error.message, place) for job in self._attempts.stage.jobs}
        return TaskResult({job: JobResult(failure=failure) for job, failure in failures.items()})
