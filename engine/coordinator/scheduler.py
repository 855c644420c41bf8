"""Runs a plan once: the whole run's, or one round of a loop's.

Each stage is a coroutine that waits for what it needs, so ready stages run side by side.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.coordinator import dividing
from engine.coordinator.context import RunContext
from engine.coordinator.dividing import TaskInput
from engine.coordinator.retries import Retries
from engine.coordinator.reuse.tasks import TaskReuse
from engine.coordinator.scans import InputScan
from engine.coordinator.stage import StageTasks
from engine.coordinator.state import JobState
from engine.counters import add
from engine.ids import Channel, JobId
from engine.ops import Code, Write
from engine.planner.plan import ChannelRead, LoopStage, Plan, Scan, ShuffleRead, Stage
from engine.results.publisher import PendingOutput
from engine.task.messages import ChannelFile, Failure, TaskResult, Unclaimed


@dataclass
class Once:
    """The results of a loop's stages that are the same in every round."""

    stages: frozenset[int]
    folder: Path
    results: dict[int, list[TaskResult]] = field(default_factory=dict)


@dataclass
class Scheduler:
    context: RunContext
    plan: Plan
    #: The plan's jobs. Any other job that they depend on has succeeded already.
    jobs: Mapping[JobId, JobState]
    #: The rows of jobs that have succeeded.
    channels: dict[Channel, list[ChannelFile]]
    folder: Path
    run_loop: "Callable[[Scheduler, LoopStage], Awaitable[None]]"
    #: Called when a job's last stage has ended, and when its status has changed.
    finish: Callable[[JobState], None] = lambda job: None
    announce: Callable[[JobState], None] = lambda job: None
    round: int | None = None
    once: Once | None = None

    async def run(self) -> None:
        self._left: dict[JobId, set[int]] = {job: set() for job in self.jobs}
        for stage in self.plan.stages:
            for job in stage.jobs:
                self._left[job].add(stage.id)
            for node in stage.program.walk() if isinstance(stage, Stage) else ():
                if isinstance(node.op, Write):
                    outputs = self.jobs[node.origins[0].job].outputs
                    outputs[node.op.output] = PendingOutput.of(node.op)
        self._stages = {s.id: asyncio.create_task(self._run(s)) for s in self.plan.stages}
        tasks = list(self._stages.values())
        try:
            # A stage is cancelled when all its jobs have failed, which is no fault of the run's.
            while pending := [task for task in tasks if not task.done()]:
                done, _ = await asyncio.wait(pending, return_when=asyncio.FIRST_EXCEPTION)
                for task in done:
                    if not task.cancelled():
                        task.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def fail(self, job: JobState, failure: Failure | None = None) -> None:
        """Ends a job, and all that depend on it. Without `failure`, its error is set already."""
        if failure:
            job.describe(failure)
        job.end("failed", job.error)
        self.announce(job)
        # Jobs come after those that they depend on, so one pass reaches them all.
        stopped = {job.job.id}
        for other in self.jobs.values():
            if other.is_live and not stopped.isdisjoint(other.job.upstream):
                stopped.add(other.job.id)
                other.call_off(job.job.id)
                self.announce(other)
        for stage in self.plan.stages:
            task = self._stages[stage.id]
            if not self._live(stage) and task is not asyncio.current_task():
                task.cancel()

    def fail_by_check(self, job: JobState) -> None:
        """As `fail`, with the error set already, but the offending rows are published."""
        job.outputs, job.stored = {}, {}
        self.finish(job)
        self.fail(job)

    def _live(self, stage: Stage | LoopStage) -> list[JobState]:
        return [self.jobs[job] for job in stage.jobs if self.jobs[job].is_live]

    def _set_status(self, stage: Stage | LoopStage, old: str, new: str) -> None:
        for job in self._live(stage):
            if job.status == old:
                job.status, job.started = new, time.monotonic()
                self.announce(job)

    async def _run(self, stage: Stage | LoopStage) -> None:
        for name in stage.after_jobs & self.jobs.keys():
            await self.jobs[name].ended.wait()
        if stage.after_stages:
            await asyncio.wait([self._stages[number] for number in stage.after_stages])
        if not self._live(stage) or any(self._crashed(n) for n in stage.after_stages):
            return
        self._set_status(stage, "waiting", "ready")
        self._set_status(stage, "ready", "running")
        try:
            if isinstance(stage, LoopStage):
                await self.run_loop(self, stage)
            else:
                await self._run_tasks(stage)
            for job in self._live(stage):
                self._left[job.job.id].discard(stage.id)
                if not self._left[job.job.id]:
                    self._succeed(job)
        except OSError as error:
            for job in self._live(stage):
                self.fail(job, Failure.of(job.job.id, f"can't write to the run's folder: {error}."))

    def _crashed(self, number: int) -> bool:
        task = self._stages[number]
        return task.cancelled() or task.exception() is not None

    def _succeed(self, job: JobState) -> None:
        if failure := job.judge():
            job.describe(failure)
            return self.fail_by_check(job)
        job.add_rejects_output()
        self.channels |= {channel: job.files(channel) for channel in job.stored if channel.producer}
        self.finish(job)
        job.end("succeeded")
        return self.announce(job)

    async def _run_tasks(self, stage: Stage) -> None:
        once = self.once if self.once and stage.id in self.once.stages else None
        if once and stage.id in once.results:
            for result in once.results[stage.id]:
                self._take(stage, result, reused=True)
        elif once:
            await self._run_afresh(stage, once.folder, once.results.setdefault(stage.id, []))
        else:
            await self._run_afresh(stage, self.folder)
        for read in stage.reads[:1]:
            rows = sum(file.rows for file in self._files(read))
            for job in stage.feeds:
                add(self.jobs[job].counters, ("engine", "input_records"), rows)
        for read in (read for read in stage.reads if read.channel.is_shuffle):
            for file in self._files(read):
                if once or not (self.once and file.path.is_relative_to(self.once.folder)):
                    file.path.unlink(missing_ok=True)

    async def _run_afresh(
        self, stage: Stage, folder: Path, kept: list[TaskResult] | None = None
    ) -> None:
        context, size = self.context, 0
        for job in filter(context.stops.__contains__, stage.jobs):
            if self.jobs[job].is_live:
                self.fail(self.jobs[job], context.stops[job])
        if not self._live(stage):
            return
        source, scan = stage.source, None
        if isinstance(source, Scan):
            scan = InputScan(context, stage, source.input, self.jobs)
            divided, total = scan.tasks(), context.checked.inputs[source.input].size
        else:
            divided, total = self._divided(stage, source)
        reuse = TaskReuse(context.memory, stage, self.jobs, total, context.resources.task_bytes)
        retries = Retries(context, stage, self.jobs, folder, self.round)
        run = StageTasks(retries, reuse, divided, scan.unpacking if scan else None)
        unclaimed: list[Unclaimed] = []
        async with contextlib.AsyncExitStack() as cleanup:
            if scan:
                cleanup.callback(scan.close)
            results = await cleanup.enter_async_context(contextlib.aclosing(run.results()))
            async for done in results:
                size = min(total, size + done.work.bytes)
                context.progress[stage.id] = (size, total)
                self._take(stage, done.result)
                unclaimed += (job.unclaimed for job in done.result.jobs.values() if job.unclaimed)
                if scan:
                    scan.account(done)
                if kept is not None:
                    kept.append(done.result)
                if not self._live(stage):
                    break
            else:
                context.progress[stage.id] = (total, total)
        if unclaimed and self._live(stage):
            context.warn(_unclaimed(unclaimed))

    def _take(self, stage: Stage, result: TaskResult, reused: bool = False) -> None:
        for name in stage.feeds:
            if self.jobs[name].is_live and name in result.jobs:
                add(self.jobs[name].counters, ("engine", "input_records"), result.records)
                if result.left_out:
                    add(self.jobs[name].counters, ("engine", "left_out_records"), result.left_out)
        for name, own in result.jobs.items():
            if self.jobs[name].is_live and (failure := self.jobs[name].absorb(own, reused)):
                self.fail(self.jobs[name], failure)

    def _divided(
        self, stage: Stage, source: ChannelRead | ShuffleRead
    ) -> tuple[Iterator[TaskInput], int]:
        context = self.context
        runs_code = any(isinstance(node.op, Code) for node in stage.program.walk())
        sizing = dividing.Sizing(context.resources.task_bytes, runs_code)
        if isinstance(source, ChannelRead):
            files = self._files(source)
            sizing = replace(sizing, most_bytes=context.split_size or sizing.most_bytes)
            return dividing.by_size(source, files, sizing), dividing.size(files)
        files = self._files(source.rows)
        side = self._files(source.side) if source.side else []
        if stage.merge:
            sizing = replace(sizing, merged_files=len(files))
        divided = dividing.by_partition(source, files, side, sizing)
        if self.once:  # a later round may read the same files
            divided = (replace(work, spent=()) for work in divided)
        return divided, dividing.size(files) + dividing.size(side)

    def _files(self, read: ChannelRead) -> list[ChannelFile]:
        channel = read.channel
        return (
            self.channels[channel]
            if channel in self.channels
            else self.jobs[channel.job].files(channel)
        )


def _unclaimed(found: list[Unclaimed]) -> str:
    count, first = sum(unclaimed.count for unclaimed in found), found[0]
    lines = "1 line was" if count == 1 else f"{count:,} lines were"
    example = f"{first.place or 'The first'} has {first.fields}"
    return f"{lines} left out, having a number of fields that no job takes. {example}."
