"""Keeps references right when the admin renames a job or an output, as the designer does."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from engine import edit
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
    for step in Step.objects.filter(job__workflow=workflow):
        entries = edit.step_entries(step.document())
        for name in (text for entry in entries if entry.role == "output" for text in entry.texts):
            for job in filter(None, (step.job_id, names[step.job_id].loop)):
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
    settings = json.loads(workflow.settings)
    if positions := edit.section(settings, "layout", "positions"):
        settings["layout"]["positions"] = {places.get(k, k): v for k, v in positions.items()}
        _store(workflow, settings)


def _follow_in_job(job: Job, follow: Callable[..., str]) -> None:
    def rewrite(entries: Iterable[edit.Entry]) -> None:
        for entry in entries:
            if entry.role in ("source", "next"):
                entry.rewrite(partial(follow, loop=job.pk if entry.role == "next" else job.loop_id))

    for dependency in job.dependencies.all():
        if (source := follow(dependency.source, job.loop_id)) != dependency.source:
            dependency.source = source
            dependency.save()
    for step in job.steps.all():
        rewrite(edit.step_entries(whole := {step.kind: json.loads(step.settings)}))
        _store(step, whole[step.kind])
    rewrite(edit.job_entries(settings := json.loads(job.settings)))
    _store(job, settings)


def _store(row: Workflow | Job | Step, settings: object) -> None:
    if to_text(settings) != to_text(json.loads(row.settings)):
        row.settings = to_text(settings)
        row.save(update_fields=["settings"])
