"""All that can be said of a draft without reading its rows."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.code.policy import CodePolicy
from engine.coordinator.reuse.jobs import JobReuse, unrepeatable
from engine.coordinator.reuse.memory import Memory, Reuse, cache_in
from engine.databases.extracts import COLUMNS, Extracts
from engine.delivery import planning
from engine.design.phrases import readings
from engine.errors import WorkflowError
from engine.inputs import Location
from engine.inputs.detect.opening import Access
from engine.ops import CELLS
from engine.planner.explain import summary
from engine.planner.passes import plan
from engine.planner.plan import Passes, Reason
from engine.report import PlanSummary
from engine.sql.types import Schema
from engine.storage.connections import ONLY_FILES, Connections
from engine.workflow.check import Request, check, examine
from engine.workflow.model import Checked, CheckedJob


def examine_draft(
    document: Mapping[str, Any],
    inputs: Mapping[str, Location],
    params: Mapping[str, object] | None,
    combine: bool = True,
    policy: CodePolicy | None = None,
    connections: Connections = ONLY_FILES,
    extracts: Extracts = COLUMNS,
) -> Checked:
    try:
        request = Request.of(document, inputs, params)
        access = Access(connections, extracts)
        return examine(replace(request, policy=policy, access=access), combine)
    except WorkflowError as error:
        return Checked(problems=error.problems)


def describe(
    document: Mapping[str, Any],
    inputs: Mapping[str, Location],
    params: Mapping[str, object] | None = None,
    policy: CodePolicy | None = None,
    connections: Connections = ONLY_FILES,
) -> dict[str, Any]:
    checked = examine_draft(document, inputs, params, policy=policy, connections=connections)
    problems = [*checked.problems, *planning.planned(checked, connections, Path())[1]]
    return {
        "problems": [problem.as_json() for problem in problems],
        "is_invalid": any(not problem.provisional for problem in problems),
        "warnings": checked.warnings,
        "inputs": {name: listed(source.columns) for name, source in checked.inputs.items()},
        "jobs": {str(job.id): _job(job) for job in checked.every_job().values()},
        "readings": readings(document),
        "plan": summary(plan(checked, Passes()), checked) if checked.jobs else None,
    }


def explain(
    workflow: Path,
    inputs: Mapping[str, str],
    params: Mapping[str, object],
    out: Path | None = None,
    cache: Path | None = None,
    **passes: bool,
) -> tuple[PlanSummary, list[str]]:
    """The plan of a workflow file, and its warnings. Raises WorkflowError if it is invalid.

    It leaves out the jobs that a run with this `out` and `cache` would reuse.
    """
    request = Request.of(workflow, inputs, params).reaching(out=out and out.resolve())
    checked = check(request, Passes(**passes).combine)
    with tempfile.TemporaryDirectory() as scratch:
        wanted = Reuse(cache=cache_in(cache) if cache else None)
        reuse = JobReuse(Memory.of(request, Path(scratch), wanted), checked)
        reused = reuse.choose()
    planned = plan(checked, Passes(**passes), reused)
    reasons = [Reason("reuse", (job,), True, f"{job} is unchanged.") for job in reused]
    reasons += [
        Reason("reuse", (job,), False, f"{job} runs, because {why}.")
        for job, why in reuse.reasons.items()
        if out or cache or unrepeatable(checked.jobs[job])
    ]
    planned = replace(planned, reasons=(*planned.reasons, *reasons))
    return summary(planned, checked), checked.warnings


def _job(job: CheckedJob) -> dict[str, Any]:
    schemas = [(job.loop or job.source).columns, *(step.link.columns for step in job.steps)]
    unchecked = len(job.definition.get("steps") or ()) - len(job.steps)
    columns = [*map(listed, schemas), *[None] * unchecked]
    written = job.places[-1].index + 1 if job.places else len(columns) - 1
    steps = zip(job.places, job.definition.get("steps") or (), strict=False)
    return {
        "columns": [columns[job.position(index)] for index in range(written + 1)],
        "chained": [{"index": p.index, "step": step} for p, step in steps if p.through],
        "outputs": {name: listed(write.schema) for name, write in job.outputs.items()},
    }


def listed(columns: Schema) -> list[dict[str, str]]:
    return [{"name": name, "type": type_} for name, type_ in columns.items() if name != CELLS]
