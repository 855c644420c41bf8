"""Takes a document apart into rows; `Workflow.document` puts it together again."""

from typing import Any

from engine import edit
from mrweb.workflows.models import NAME_LENGTH, Dependency, Document, Job, Step, Workflow, to_text


def write_rows(workflow: Workflow, document: Document) -> None:
    rest = dict(document)
    workflow.name = workflow.description = ""
    if _fits(rest.get("name")):
        workflow.name, rest["name"] = rest["name"], ""
    if isinstance(rest.get("description"), str) and "\0" not in rest["description"]:
        workflow.description, rest["description"] = rest["description"], ""
    jobs = _take_jobs(rest)
    workflow.settings = to_text(rest)
    workflow.save()

    # Autosave calls this on every edit, so only the jobs that changed are written.
    rows = list(Job.objects.filter(workflow=workflow).prefetch_related("steps", "dependencies"))
    stored = {row.name: row for row in rows if row.loop_id is None}
    workflow.jobs.filter(
        pk__in=[row.pk for row in stored.values() if row.name not in jobs]
    ).delete()
    for position, (name, job) in enumerate(jobs.items()):
        row = stored.get(name) or Job(workflow=workflow, name=name)
        if not row.pk or to_text(row.document(rows)) != to_text(job):
            _write_job(row, position, job)
        elif row.position != position:
            workflow.jobs.filter(pk=row.pk).update(position=position)


def _fits(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= NAME_LENGTH and "\0" not in name


def _take_jobs(holder: Document) -> Document:
    jobs = edit.section(holder, "jobs")
    if not jobs or not all(map(_fits, jobs)):
        return {}
    holder["jobs"] = {}
    return jobs


def _take_dependencies(job: Document) -> list[tuple[str, str]]:
    found: list[tuple[str, Any]] = []
    for kind in Dependency.Kind.values:
        value = job.get(kind)
        sources = value if isinstance(value, list) else [value]
        if all(map(_fits, sources)):
            job[kind] = type(value)()
            found += [(kind, source) for source in sources]
    return found


def _write_job(row: Job, position: int, job: Any) -> None:
    if row.pk:
        for children in (row.steps, row.dependencies, row.jobs):
            children.all().delete()
    rest = dict(edit.section(job))
    dependencies = _take_dependencies(rest)
    steps: list[Any] = []
    if isinstance(rest.get("steps"), list):
        steps, rest["steps"] = rest["steps"], []
    inner: Document = {}
    if row.loop is None and (loop := edit.section(rest, "loop")):
        rest["loop"] = dict(loop)
        inner = _take_jobs(rest["loop"])

    row.position = position
    row.settings = to_text(rest if isinstance(job, dict) else job)
    row.save()
    Step.objects.bulk_create(_step(row, index, step) for index, step in enumerate(steps))
    Dependency.objects.bulk_create(
        Dependency(job=row, position=index, kind=kind, source=source)
        for index, (kind, source) in enumerate(dependencies)
    )
    for index, (name, value) in enumerate(inner.items()):
        _write_job(Job(workflow=row.workflow, loop=row, name=name), index, value)


def _step(job: Job, position: int, step: Any) -> Step:
    kind, settings = "", step
    if isinstance(step, dict) and len(step) == 1 and all(map(_fits, step)):
        [(kind, settings)] = step.items()
    return Step(job=job, position=position, kind=kind, settings=to_text(settings))
