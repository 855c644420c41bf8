"""Runs a stage's tasks side by side, and takes their results in order.

The order makes everything repeatable: which bad record is the first, how floating-point partial
results add up, and whether a split's start is proved by the splits before it.
"""

import asyncio
import collections
import itertools
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import dataclass, field, replace

from engine import inputs
from engine.coordinator.context import Replan
from engine.coordinator.dividing import TaskInput
from engine.coordinator.retries import Retries
from engine.coordinator.reuse.tasks import Lookup, TaskReuse
from engine.coordinator.reuse.unpacking import Unpacking
from engine.ids import JobId
from engine.inputs import Place, Split
from engine.planner.plan import Scan
from engine.task.messages import ChannelRows, Failure, JobResult, ParsedRows, TaskResult

#: Tasks begun for each slot, so that one slow task doesn't leave the others idle.
_AHEAD = 3
#: Tasks found in the cache at one go, as waking a thread takes about as long as finding one.
_LOOKUPS = 16


@dataclass
class Done:
    """A task's result, which the cache may have given for some or all of its jobs."""

    work: TaskInput
    lookup: Lookup
    #: The jobs that it had to run for.
    missed: list[JobId]
    #: The stored bytes whose text the cache had, so that they were not decoded again.
    decoded_before: int = 0
    result: TaskResult = field(default_factory=TaskResult)


class StageTasks:
    def __init__(
        self,
        retries: Retries,
        reuse: TaskReuse,
        upcoming: Iterator[TaskInput],
        unpacking: Unpacking | None = None,
    ) -> None:
        self._retries, self._reuse = retries, reuse
        self._inputs, self._unpacking = upcoming, unpacking
        self._begun: collections.deque[tuple[Done, asyncio.Task[TaskResult]]] = collections.deque()
        self._count = 0
        #: The lines of the current file that earlier splits covered.
        self._lines = 0

    async def results(self) -> AsyncGenerator[Done, None]:
        begun = self._retries.context.begun.setdefault(self._retries.stage.id, {})
        try:
            while await self._fill():
                done, result = self._begun[0][0], await self._begun[0][1]
                self._begun.popleft()
                if isinstance(result.unread, inputs.CutInsideRecord):
                    await self._rejoin(done.work)
                    continue
                if (done.lookup.missed or result.parsed) and not result.unread:
                    await asyncio.to_thread(self._keep, done, result)
                result.include(done.lookup.found)
                if isinstance(done.work.rows, Split):
                    self._place(done.work.rows, done.missed, result)
                    done.work.rows.release()
                for path in done.work.spent:
                    path.unlink(missing_ok=True)
                begun.pop(id(done.work), None)
                yield replace(done, result=result)
        except inputs.Changed:
            raise
        except inputs.InputError as error:
            nothing = TaskInput(ChannelRows({}, ()), 0)
            yield Done(nothing, Lookup(), [], result=self._failing(error, self._retries.stage.jobs))
        finally:
            begun.clear()
            for _, running in self._begun:
                running.cancel()
            await asyncio.gather(*(running for _, running in self._begun), return_exceptions=True)

    async def _fill(self) -> bool:
        while len(self._begun) < _AHEAD * self._retries.context.executor.slots:
            if self._unpacking or self._reuse.applies:
                # Finding the next task can mean decoding or hashing what it reads.
                found = await asyncio.to_thread(self._next)
            else:
                found = self._next()
            if not found:
                break
            self._begun += map(self._begin, found, itertools.count(self._count))
            self._count += len(found)
        return bool(self._begun)

    def _next(self) -> list[Done]:
        """Up to the first that must run."""
        found: list[Done] = []
        for work in itertools.islice(self._inputs, _LOOKUPS):
            found.append(self._looked_up(work, self._count + len(found)))
            if found[-1].missed:
                break
        return found

    def _looked_up(self, work: TaskInput, number: int) -> Done:
        work = replace(work, jobs=work.jobs or self._retries.stage.jobs)
        lookup = self._reuse.look_up(work, number)
        left = (job for job in work.jobs if job not in lookup.found.jobs)
        done = Done(work, lookup, [job for job in left if self._retries.jobs[job].is_live])
        if done.missed and self._unpacking and isinstance(work.rows, Split):
            split, done.decoded_before = self._unpacking.filled(work.rows)
            stage = self._retries.stage
            program = stage.program if done.missed[1:] else stage.alone[done.missed[0]]
            parsed = self._unpacking.parsed(split, frozenset().union(*program.columns.values()))
            done.work = replace(work, rows=split, parsed=parsed)
            if isinstance(parsed, ParsedRows):
                done.decoded_before = work.bytes
        return done

    def _keep(self, done: Done, result: TaskResult) -> None:
        self._reuse.keep(done.work, done.lookup, result)
        if result.parsed and self._unpacking and isinstance(done.work.rows, Split):
            self._unpacking.keep(done.work.rows, result.parsed)
            result.parsed.file.path.unlink()

    def _begin(self, done: Done, number: int) -> "tuple[Done, asyncio.Task[TaskResult]]":
        return done, asyncio.create_task(self._retries.run(number, done.work, done.missed))

    async def _rejoin(self, first: TaskInput) -> None:
        await self._fill()
        # Its result is worthless, but waiting for it costs less than starting a new worker.
        await self._begun[0][1]
        second, number = self._begun.popleft()[0].work, self._count - len(self._begun) - 1
        assert isinstance(first.rows, Split) and isinstance(second.rows, Split)
        rows = inputs.join_splits(first.rows, second.rows)
        joined = replace(first, parsed=False, rows=rows, bytes=first.bytes + second.bytes)
        done = await asyncio.to_thread(self._looked_up, joined, number)
        self._begun.appendleft(self._begin(done, number))

    def _place(self, split: Split, jobs: Sequence[JobId], result: TaskResult) -> None:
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
        if isinstance(result.unread, inputs.Changed):
            raise result.unread
        if isinstance(result.unread, inputs.InputError):
            result.jobs |= self._failing(result.unread, jobs, absolute(result.unread.place)).jobs
        for job in result.jobs.values():
            job.bad_records = [replace(r, place=absolute(r.place)) for r in job.bad_records]
            for tally in job.checks.values():
                tally.first = [replace(row, place=absolute(row.place)) for row in tally.first]
            if job.unclaimed:
                job.unclaimed = replace(job.unclaimed, place=absolute(job.unclaimed.place))
        result.header_again = absolute(result.header_again)
        self._lines = before + result.lines

    def _failing(
        self, error: inputs.InputError, jobs: Sequence[JobId], place: Place | None = None
    ) -> TaskResult:
        place = place or error.place
        failures = {job: Failure.of(job, error.message, place) for job in jobs}
        return TaskResult({job: JobResult(failure=failure) for job, failure in failures.items()})
