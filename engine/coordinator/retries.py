"""Tries a task until it gives a result. Only that one attempt counts."""

import asyncio
import contextlib
import itertools
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from engine import limits
from engine.coordinator.context import RunContext
from engine.coordinator.dividing import TaskInput
from engine.coordinator.state import JobState
from engine.events import TaskEnded
from engine.executors.slot import Outcome
from engine.frozen import frozen
from engine.ids import JobId
from engine.planner.plan import Origin, Stage
from engine.task.messages import Failure, JobResult, Loss, Task, TaskResult

_folders = itertools.count()


@frozen
class Retries:
    context: RunContext
    stage: Stage
    jobs: Mapping[JobId, JobState]
    folder: Path
    round: int | None

    async def run(
        self, number: int, work: TaskInput, jobs: Sequence[JobId], attempt: int = 1
    ) -> TaskResult:
        if not jobs:
            return TaskResult()
        async with self.context.slots:
            jobs = [job for job in jobs if self.jobs[job].is_live]
            if not jobs:
                return TaskResult()
            task = self._task(number, work, jobs)
            self.context.begun.setdefault(self.stage.id, {})[id(work)] = work.bytes, task.pace_file
            with self.context.log.following(task.log):
                outcome = await self._execute(task)
        self._announce(task, work, attempt, outcome)
        if isinstance(outcome.result, TaskResult):
            return outcome.result
        shutil.rmtree(task.folder, ignore_errors=True)
        return await self._recover(number, work, jobs, attempt, outcome.result)

    async def _recover(
        self,
        number: int,
        work: TaskInput,
        jobs: Sequence[JobId],
        attempt: int,
        loss: Loss,
    ) -> TaskResult:
        result = TaskResult()
        if loss.origin or len(jobs) == 1:
            origin = loss.origin or Origin(jobs[0], 0)
            retries = [([job for job in jobs if job != origin.job], attempt)]
            if loss.final or attempt >= limits.ATTEMPTS:
                result.jobs[origin.job] = JobResult(failure=_given_up(loss, origin))
            else:
                retries.append(([origin.job], attempt + 1))
        elif attempt == 1 and not loss.final:
            retries = [(list(jobs), 2)]
        else:
            # It wasn't chance, so find out whose fault it is.
            retries = [([job], attempt + 1) for job in jobs]
        for some, next_attempt in retries:
            result.include(await self.run(number, work, some, next_attempt))
        return result

    def _task(self, number: int, work: TaskInput, jobs: Sequence[JobId]) -> Task:
        return Task(
            number=number,
            rows=work.rows,
            side=work.side,
            jobs={job: self.jobs[job].job.bad_records for job in jobs},
            program=self.stage.program,
            alone=self.stage.alone,
            folder=self.folder / f"stage-{self.stage.id}-task-{number}-{next(_folders)}",
            resources=self.context.resources,
            parsed=work.parsed,
            merged=work.merged,
        )

    async def _execute(self, task: Task) -> Outcome:
        future = self.context.executor.submit(task)
        waiting = asyncio.wrap_future(future)
        try:
            return await asyncio.shield(waiting)
        except asyncio.CancelledError:
            self.context.executor.kill(future)
            with contextlib.suppress(Exception):
                await waiting
            raise

    def _announce(self, task: Task, work: TaskInput, attempt: int, outcome: Outcome) -> None:
        result = outcome.result
        failed = isinstance(result, TaskResult) and any(r.failure for r in result.jobs.values())
        self.context.emit(
            TaskEnded(
                stage=self.stage.id,
                task=task.number,
                jobs=tuple(map(str, task.jobs)),
                round=self.round,
                attempt=attempt,
                worker=outcome.worker,
                started=outcome.started,
                ended=outcome.ended,
                bytes=work.bytes,
                outcome="lost" if isinstance(result, Loss) else "failed" if failed else "succeeded",
            )
        )


def _given_up(loss: Loss, origin: Origin) -> Failure:
    if loss.final:
        return Failure(origin, loss.message, code=loss.code)
    message = f"{loss.message}, in each of {limits.ATTEMPTS} attempts."
    if loss.origin:
        return Failure(origin, f"{message} Look for os._exit or a library that crashes.")
    return Failure(origin, message, code="process_died")
