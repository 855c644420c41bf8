"""A plan in the terms that people see: for `mrweb plan`, the designer and the run page."""

from collections.abc import Iterator
from typing import Literal

from engine.planner.plan import CLUSTERED, ChannelRead, LoopStage, Plan, Scan, Stage
from engine.report import JobSummary, PlanSummary, StageSummary
from engine.workflow.model import Checked, CheckedJob


def summary(plan: Plan, checked: Checked) -> PlanSummary:
    stages = [_stage(stage, loop, checked) for stage, loop in all_stages(plan)]
    jobs = [job for outer in checked.jobs.values() for job in outer.family()]
    return {
        "stages": stages,
        "jobs": {job.id: _job(job) for job in jobs},
        "reasons": [
            {"pass": r.pass_, "jobs": list(r.jobs), "applied": r.applied, "text": r.text}
            for r in plan.reasons
        ],
        "bytes_read": sum(stage["bytes"] for stage in stages),
        "bytes_unmerged": sum(stage["bytes"] * len(stage["jobs"]) for stage in stages),
    }


def all_stages(plan: Plan) -> Iterator[tuple[Stage, str | None]]:
    """Each stage, with the job whose loop it is in."""
    for stage in plan.stages:
        if isinstance(stage, LoopStage):
            yield from ((inner, stage.jobs[0]) for inner, _ in all_stages(stage.body))
        else:
            yield stage, None


def _stage(stage: Stage, loop: str | None, checked: Checked) -> StageSummary:
    kind: Literal["scan", "read", "reduce"]
    source, size = stage.source, 0
    if isinstance(source, Scan):
        kind, name, text = "scan", source.input, f"scan {source.input}"
        size = checked.inputs[name].size
    elif isinstance(source, ChannelRead):
        kind, name = "read", source.channel.partition("#")[0]
        text = f"read the last round of {name}" if "#" in source.channel else f"read {name}"
    else:
        kind, (name, _, number) = "reduce", source.rows.channel.partition("#")
        step = checked.every_job()[name].steps[int(number.removesuffix(CLUSTERED)) - 1]
        text = f"{'prepare' if stage.clusters else 'reduce'} step {step.number} ({step.kind})"
    return {
        "id": stage.id,
        "kind": kind,
        "source": name,
        "jobs": list(stage.jobs),
        "loop": loop,
        "once": stage.once,
        "bytes": size,
        "text": text,
    }


def _job(job: CheckedJob) -> JobSummary:
    return {
        "from": [ref.job or ref.name for ref in job.source.refs],
        "join": [ref.job or ref.name for ref in job.refs[len(job.source.refs) :]],
        "after": list(job.after),
        "loop": job.loop is not None,
        "outputs": [*job.outputs, *([job.name] if job.keep else [])],
    }
