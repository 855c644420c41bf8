"""Keeps references right when the admin renames a job or an output, as the designer does."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mrweb.workflows.models import Job, Step, Workflow, to_text


@dataclass(frozen=True)
class JobNames:
    name: str
    loop: int | None
    #: By the id of the step, also for the jobs in its loop.
    outputs: dict[int, str]


#: By the id of the job. A rename leaves a row's id alone, which tells it from a replacement.
Names = dict[int, JobNames]


def names_in(workflow: Workflow) -> Names:
    names = {job.pk: JobNames(job.name, job.loop_id, {}) for job in workflow.jobs.all()}
    for step in Step.objects.filter(job__workflow=workflow, kind="output"):
        settings = json.loads(step.settings)
        name = settings.get("name") if isinstance(settings, dict) else settings
        for job in (step.job_id, names[step.job_id].loop):
            if job and isinstance(name, str):
                names[job].outputs[step.pk] = name
    return names


def follow_renames(workflow: Workflow, before: Names) -> None:
    """Gives whatever used a name of `before` the name that its job or output has now."""
    after = names_in(workflow)
    if after == before:
        return

    def follow(reference: str, loop: int | None) -> str:
        name, dot, output = reference.partition(".")
        named = {job.loop: pk for pk, job in before.items() if job.name.lower() == name.lower()}
        pk = named.get(loop) or named.get(None)
        if pk is None or pk not in after:
            return reference
        old, new = before[pk], after[pk]
        renamed = {
            was.lower(): new.outputs[step]
            for step, was in old.outputs.items()
            if new.outputs.get(step, was) != was
        }
        name = name if new.name == old.name else new.name
        return name + dot + renamed.get(output.lower(), output)

    for job in workflow.jobs.prefetch_related("dependencies", "steps"):
        _follow_in_job(job, follow)

    places = {
        old.name: after[pk].name for pk, old in before.items() if pk in after and not old.loop
    }
    _change(workflow, ["layout", "positions"], dict, lambda all: _rekeyed(all, places))


def _follow_in_job(job: Job, follow: Callable[[str, int | None], str]) -> None:
    for dependency in job.dependencies.all():
        if (source := follow(dependency.source, job.loop_id)) != dependency.source:
            dependency.source = source
            dependency.save()
    for step in job.steps.all():
        if step.kind == "join":
            _change(step, ["with"], str, lambda source: follow(source, job.loop_id))
    _change(job, ["loop", "next"], str, lambda source: follow(source, job.pk))


def _rekeyed(mapping: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    return {keys.get(key, key): value for key, value in mapping.items()}


def _change(
    row: Workflow | Job | Step, path: list[str], shape: type, change: Callable[[Any], Any]
) -> None:
    """Changes the value at `path` in a row's settings, if the draft has one of that shape."""
    holder = value = settings = json.loads(row.settings)
    for key in path:
        holder, value = value, value.get(key) if isinstance(value, dict) else None
    if isinstance(value, shape) and (changed := change(value)) != value:
        holder[path[-1]] = changed
        row.settings = to_text(settings)
        row.save(update_fields=["settings"])
