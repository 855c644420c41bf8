"""A plan in the terms that people see: for `mrweb plan`, the designer and the run page."""

from collections.abc import Iterator
from typing import Literal

from engine.planner.plan import ChannelRead, LoopStage, Plan, Scan, Stage
from engine.report import JobSummary, PlanSummary, StageSummary
from engine.workflow.model import Checked, CheckedJob


def summary(plan: Plan, checked: Checked) -> PlanSummary:
    stages = [_stage(stage, loop, checked) for stage, loop in all_stages(plan)]
    jobs = [job for outer in checked.jobs.values() for job in outer.family()]
    return {
        "stages": stages,
        "jobs": {str(job.id): _job(job) for job in jobs},
        "reasons": [
            {"pass": r.pass_, "jobs": list(map(str, r.jobs)), "applied": r.applied, "text": r.text}
            for r in plan.reasons
        ],
        "bytes_read": sum(stage["bytes"] for stage in stages),
        "bytes_unmerged": sum(stage["bytes"] * len(stage["jobs"]) for stage in stages),
    }


def all_stages(plan: Plan) -> Iterator[tuple[Stage, LoopStage | None]]:
    """Each stage, with the loop that it is in."""
    for stage in plan.stages:
        if isinstance(stage, LoopStage):
            yield from ((inner, stage) for inner, _ in all_stages(stage.body))
        else:
            yield stage, None


def _stage(stage: Stage, loop: LoopStage | None, checked: Checked) -> StageSummary:
    kind: Literal["scan", "read", "reduce"]
    source, size = stage.source, 0
    if isinstance(source, Scan):
        kind, name, text = "scan", source.input, f"scan {source.input}"
        size = checked.inputs[name].size
    elif isinstance(source, ChannelRead):
        kind, name = "read", str(source.channel)
        text = (
            f"read the last round of {name}" if source.channel.kind == "result" else f"read {name}"
        )
    else:
        kind, name = "reduce", str(stage.jobs[0])
        job = checked.every_job()[stage.jobs[0]]
        step = job.steps[source.step - 1]
        verb = "prepare" if step.side and not source.side else "reduce"
        text = f"{verb} {job.place(step.number).label(step.kind)}"
    return {
        "id": stage.id,
        "kind": kind,
        "source": name,
        "jobs": list(map(str, stage.jobs)),
        "loop": str(loop.jobs[0]) if loop else None,
        "once": loop is not None and stage.id in loop.once,
        "bytes": size,
        "text": text,
    }


def _job(job: CheckedJob) -> JobSummary:
    return {
        "from": [str(ref.producer or ref) for ref in job.source.refs],
        "join": [str(ref.producer or ref) for ref in job.refs[len(job.source.refs) :]],
        "after": list(map(str, job.after)),
        "loop": job.loop is not None,
        "outputs": [*job.outputs, *([job.name] if job.keep else [])],
    }
