"""Runs a loop's body round after round, in the run's one pool."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import duckdb

from engine.coordinator.scheduler import Once, Scheduler
from engine.coordinator.state import JobState, as_json
from engine.counters import Counters, add
from engine.errors import choices
from engine.events import RoundEnded
from engine.ids import Channel, JobId
from engine.planner.plan import LoopStage
from engine.results.publisher import PendingOutput
from engine.sql.connection import binder, explain, one_row
from engine.sql.text import literal, name
from engine.task.messages import Failure, Part
from engine.workflow.model import CheckedLoop, counter_name


async def run_loop(outer: Scheduler, stage: LoopStage) -> None:
    owner, context = outer.jobs[stage.jobs[0]], outer.context
    loop = owner.job.loop
    assert loop is not None and owner.round_counters is not None
    folder = outer.folder / f"loop-{stage.id}"
    once = Once(stage.once, folder / "once")
    once.folder.mkdir(parents=True)
    previous = owner.files(Channel(owner.job.id, "seed"))
    for number in range(1, loop.max_rounds + 1):
        here = folder / str(number)
        here.mkdir()
        jobs = {job.id: JobState(job, here) for job in loop.jobs}
        channels = outer.channels | {Channel(owner.job.id, "previous"): previous}
        body = Scheduler(context, stage.body, jobs, channels, here, run_loop)
        await replace(body, round=number, once=once).run()
        _adopt_checks(owner, jobs, number, folder)
        if failed := next((job for job in jobs.values() if job.status == "failed"), None):
            owner.error = f"job {owner.job.name}, round {number}, {failed.error}"
            owner.error_at, owner.error_code = failed.error_at, failed.error_code
            by_check = any(check["status"] == "failed" for check in failed.checks)
            return outer.fail_by_check(owner) if by_check else outer.fail(owner)

        counters = _account(owner, jobs)
        context.emit(RoundEnded(owner.job.name, number, owner.round_counters[-1]))
        context.progress[stage.id] = (number, loop.max_rounds)
        if loop.rounds_output:
            _keep_round(owner, jobs[loop.next.id], loop.rounds_output, number, folder)
        previous = channels[loop.next.rows]
        shutil.rmtree(folder / str(number - 1), ignore_errors=True)
        counted = {key.lower() for entry in owner.round_counters for key in entry}
        if missing := sorted(loop.assumed_counters - counted):
            return outer.fail(owner, Failure.of(owner.job.id, _uncounted(missing[0], counted)))
        try:
            if _is_met(loop, counters, number):
                break
        except duckdb.Error as error:
            return outer.fail(owner, Failure.of(owner.job.id, f"until: {explain(error)}"))
    else:
        if loop.until:
            unmet = (
                f"the loop reached max_rounds ({number}) with until unmet. "
                "Raise max_rounds if the result should settle."
            )
            if loop.must_converge:
                return outer.fail(owner, Failure.of(owner.job.id, unmet))
            context.warn(f"job {owner.job.name}: {unmet}")
    context.progress[stage.id] = (number, number)
    owner.stored[Channel(owner.job.id, "result")] = [(0, file) for file in previous]
    for job in jobs.values():
        owner.outputs |= job.outputs
        for key, amount in job.counters.items():
            if key[0] == "engine" and key[1] != "input_records":
                add(owner.counters, key, amount)
    return None


def _adopt_checks(
    owner: JobState, jobs: Mapping[JobId, JobState], number: int, folder: Path
) -> None:
    """The loop's job reports each check's worst round, and the latest of those."""
    known = {(check["job"], check["name"]): check for check in owner.checks}
    for job in jobs.values():
        for check in job.checks:
            earlier = known.get((check["job"], check["name"]))
            if earlier and earlier["status"] != "passed" and check["status"] == "passed":
                continue
            known[check["job"], check["name"]] = check | {
                "message": f"{check['message']} (round {number})"
            }
            if earlier and earlier["output"]:
                del owner.offenders[earlier["output"]]
            if output := check["output"]:  # its round's folder will be gone
                ((_, part),) = job.offenders[output].parts
                moved = replace(part, path=part.path.replace(folder / output))
                owner.offenders[output] = replace(job.offenders[output], parts=[(0, moved)])
    owner.checks = list(known.values())


def _uncounted(counter: str, counted: set[str]) -> str:
    return (
        f"until: no step declares the counter {counter}, and no code has counted it."
        f"{choices(counter, sorted(counted), 'counters')} "
        "If it is meant to be 0, list it in the step's counters."
    )


def _account(owner: JobState, jobs: Mapping[JobId, JobState]) -> dict[str, object]:
    """Records a round's counters, and adds them to the loop's own."""
    summed: Counters = {}
    for job in jobs.values():
        for key, amount in job.counters.items():
            if key[0] != "engine":
                add(summed, key, amount)
                add(owner.counters, key, amount)
        owner.note_modules(job.modules)
        for measure, amount in job.shuffled.items():
            owner.shuffled[measure] += amount
    named = {counter_name(*key): amount for key, amount in summed.items()}
    assert owner.round_counters is not None
    owner.round_counters.append({counter: as_json(amount) for counter, amount in named.items()})
    return {counter.lower(): amount for counter, amount in named.items()}


def _is_met(loop: CheckedLoop, counters: Mapping[str, object], number: int) -> bool:
    if loop.until is None:
        return False
    values = [f"{number}::BIGINT AS round"] + [
        f"{literal(str(counters.get(counter, 0)))}::DOUBLE AS {name(counter)}"
        for counter in loop.until.uses - {"round"}
    ]
    return bool(one_row(binder(), f"SELECT {loop.until.sql} FROM (SELECT {', '.join(values)})")[0])


def _keep_round(owner: JobState, next_: JobState, title: str, number: int, folder: Path) -> None:
    written = next_.outputs.pop(title)
    kept = owner.outputs.setdefault(
        title, PendingOutput(written.format, written.columns | {"round": "BIGINT"}, ("round",))
    )
    for _, part in sorted(written.parts, key=lambda pair: pair[0]):
        path = folder / f"kept-{len(kept.parts)}"
        os.link(part.path, path)
        kept.parts.append((0, Part(path, part.rows, f"round={number}")))
        add(next_.counters, ("engine", "output_records"), -part.rows)
        add(owner.counters, ("engine", "output_records"), part.rows)
