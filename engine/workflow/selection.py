"""A part of a workflow: some jobs, with all that they need."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from engine.errors import WorkflowError, choices
from engine.sql.types import lookup
from engine.workflow import edit, params
from engine.workflow.chains import expand
from engine.workflow.check import Request


def leading_to(job: str, document: Mapping[str, Any]) -> dict[str, Any]:
    """The document with only this job and those that it depends on."""
    return _keeping(edit.needed_by([job], expand(document).document), "jobs", document)


def narrowed(request: Request, jobs: Sequence[str]) -> Request:
    """Inputs that these jobs don't need are left out too, so their files need not be there."""
    document = dict(request.document)
    every = edit.section(document, "jobs")
    for job in jobs:
        if not lookup(job, every):
            raise WorkflowError(f"There is no job {job}.{choices(job, every, 'jobs')}")
    values, _ = params.examine(edit.section(document, "params"), request.params)
    needed = edit.needed_by(jobs, expand(document, values).document)
    unneeded = {name.lower() for name in edit.inputs(document)} - needed
    return replace(
        request,
        document=_keeping(needed, "inputs", _keeping(needed, "jobs", document)),
        locations={k: place for k, place in request.locations.items() if k.lower() not in unneeded},
    )


def _keeping(names: set[str], key: str, document: Mapping[str, Any]) -> dict[str, Any]:
    every = edit.section(document.get(key))
    return {**document, key: {name: every[name] for name in every if name.lower() in names}}
