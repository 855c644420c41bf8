"""All that can be said of a draft without reading its rows."""

from collections.abc import Mapping
from typing import Any

from engine.errors import WorkflowError
from engine.inputs import Location
from engine.planner.explain import summary
from engine.planner.passes import plan
from engine.planner.plan import Passes
from engine.sql.types import Schema
from engine.workflow.check import Request, examine
from engine.workflow.model import Checked, CheckedJob


def examine_draft(
    document: Mapping[str, Any],
    inputs: Mapping[str, Location],
    params: Mapping[str, object] | None,
    combine: bool = True,
) -> Checked:
    try:
        return examine(Request.of(document, inputs, params), combine)
    except WorkflowError as error:
        return Checked(problems=error.problems)


def describe(
    document: Mapping[str, Any],
    inputs: Mapping[str, Location],
    params: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    checked = examine_draft(document, inputs, params)
    return {
        "problems": [
            {"path": list(problem.path), "where": problem.where, "message": problem.message}
            for problem in checked.problems
        ],
        "warnings": checked.warnings,
        "inputs": {name: listed(source.columns) for name, source in checked.inputs.items()},
        "jobs": {str(job.id): _job(job) for job in checked.every_job().values()},
        "plan": summary(plan(checked, Passes()), checked) if checked.jobs else None,
    }


def _job(job: CheckedJob) -> dict[str, Any]:
    schemas = [(job.loop or job.source).columns, *(step.link.columns for step in job.steps)]
    unchecked = len(job.definition.get("steps") or ()) - len(job.steps)
    return {
        "columns": [*map(listed, schemas), *[None] * unchecked],
        "outputs": {name: listed(write.schema) for name, write in job.outputs.items()},
    }


def listed(columns: Schema) -> list[dict[str, str]]:
    return [{"name": name, "type": type_} for name, type_ in columns.items()]
