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
#: How far to look past tasks that the cache has, for those that must run.
_LOOKED_AHEAD = 4096


@dataclass
class Done:
    """A task's result, which the cache may have given for some or all of its jobs."""

    work: TaskInput
    number: int
    lookup: Lookup
    #: What the cache has of it has been checked and taken.
    is_fetched: bool = False
    #: The jobs that it had to run for, and that run.
    missed: list[JobId] = field(default_factory=list)
    running: asyncio.Task[TaskResult] | None = None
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
        self._retries, self._reuse, self._slots = retries, reuse, retries.context.executor.slots
        self._inputs, self._unpacking = enumerate(upcoming), unpacking
        self._queue: collections.deque[Done] = collections.deque()
        #: How many of those are fetched, and so may take up a slot or room on the disk.
        self._fetched = 0
        #: The lines of the current file that earlier splits covered.
        self._lines = 0

    async def results(self) -> AsyncGenerator[Done, None]:
        begun = self._retries.context.begun.setdefault(self._retries.stage.id, {})
        try:
            while await self._fill():
                done, result = await self._first()
                if isinstance(result.unread, inputs.CutInsideRecord):
                    await self._rejoin(done.work)
                    continue
                if (done.lookup.keys or result.parsed or done.work.merged) and not result.unread:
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
            yield Done(nothing, 0, Lookup(), result=self._failing(error, self._retries.stage.jobs))
        finally:
            begun.clear()
            unfinished = [done.running for done in self._queue if done.running]
            for running in unfinished:
                running.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    async def _fill(self) -> bool:
        while self._fetched < _AHEAD * self._slots and len(self._queue) < _LOOKED_AHEAD:
            if self._unpacking or self._reuse.applies:
                # Finding the next task can mean decoding or hashing what it reads.
                found = await asyncio.to_thread(self._next)
            else:
                found = self._next()
            if not found:
                break
            self._queue += found
            self._begin(found)
        return bool(self._queue)

    def _next(self) -> list[Done]:
        """Up to the first that must run. Those before it are fetched later, so it starts soon."""
        found: list[Done] = []
        for number, work in itertools.islice(self._inputs, _LOOKUPS):
            found.append(done := self._looked_up(work, number))
            has_text = isinstance(work.rows, Split) and any(f.chunks for f in work.rows.fragments)
            if has_text or not self._reuse.seems_whole(done.work, done.lookup):
                self._fetch([done])
                break
        return found

    def _looked_up(self, work: TaskInput, number: int) -> Done:
        work = replace(work, jobs=work.jobs or self._retries.stage.jobs)
        return Done(work, number, self._reuse.look_up(work, number))

    async def _first(self) -> tuple[Done, TaskResult]:
        if not self._queue[0].is_fetched:
            await self._until_a_slot_is_idle()
            some = [done for done in itertools.islice(self._queue, _LOOKUPS) if not done.is_fetched]
            await asyncio.to_thread(self._fetch, some)
            self._begin(some)
        done = self._queue[0]
        result = await done.running if done.running else TaskResult()
        self._queue.popleft()
        self._fetched -= 1
        return done, result

    async def _until_a_slot_is_idle(self) -> None:
        """Fetching keeps a core busy too, and the last tasks leave one free."""
        begun = [done.running for done in self._queue if done.running]
        while len(busy := [task for task in begun if not task.done()]) >= self._slots:
            await asyncio.wait(busy, return_when=asyncio.FIRST_COMPLETED)

    def _fetch(self, some: Sequence[Done]) -> None:
        for done in some:
            work, done.is_fetched = done.work, True
            self._fetched += 1
            self._reuse.fetch(work, done.lookup)
            left = (job for job in work.jobs if job not in done.lookup.found.jobs)
            done.missed = [job for job in left if self._retries.jobs[job].is_live]
            if done.missed and self._unpacking and isinstance(work.rows, Split):
                self._unpack(done, work.rows, self._unpacking)
            if merges := self._reuse.merges:
                done.work = replace(work, merged=merges.look_up(work, bool(done.missed)))

    def _unpack(self, done: Done, split: Split, unpacking: Unpacking) -> None:
        split, done.decoded_before = unpacking.filled(split)
        stage = self._retries.stage
        program = stage.program if done.missed[1:] else stage.alone[done.missed[0]]
        parsed = unpacking.parsed(split, frozenset().union(*program.columns.values()))
        done.work = replace(done.work, rows=split, parsed=parsed)
        if isinstance(parsed, ParsedRows):
            done.decoded_before = done.work.bytes

    def _keep(self, done: Done, result: TaskResult) -> None:
        for own in result.jobs.values():
            if own.merged and self._reuse.merges:
                self._reuse.merges.keep(done.work, own.merged)
                own.merged = None
        self._reuse.keep(done.work, done.lookup, result)
        if result.parsed and self._unpacking and isinstance(done.work.rows, Split):
            self._unpacking.keep(done.work.rows, result.parsed)
            result.parsed.file.path.unlink()

    def _begin(self, some: Sequence[Done]) -> None:
        for done in (done for done in some if done.missed):
            running = self._retries.run(done.number, done.work, done.missed)
            done.running = asyncio.create_task(running)

    async def _rejoin(self, first: TaskInput) -> None:
        await self._fill()
        # Its result is worthless, but it may still be reading its text.
        second, _ = await self._first()
        assert isinstance(first.rows, Split) and isinstance(second.work.rows, Split)
        rows = inputs.join_splits(first.rows, second.work.rows)
        joined = replace(first, parsed=False, rows=rows, bytes=first.bytes + second.work.bytes)
        self._queue.appendleft(await asyncio.to_thread(self._looked_up, joined, second.number))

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
            place, files = result.unread.place, frozenset(f.file.name for f in split.fragments)
            reader = self._retries.jobs[jobs[0]].job
            raise Replan(source.input, reader, files, result.unread, absolute(place) or place)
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
