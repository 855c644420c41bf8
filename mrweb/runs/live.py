"""What the run page polls. Its types are generated from `LiveRun`."""

import json
from urllib.parse import urlencode

from django.urls import reverse
from ninja import Schema
from typing_extensions import TypedDict

from engine import BadRecordGroup, CheckReport, PlanSummary, Setting, remedy
from mrweb.runs import redelivery
from mrweb.runs.execution import queue
from mrweb.runs.execution.recorder import MAX_TASKS
from mrweb.runs.models import JobReport, Json, Run
from mrweb.runs.schemas import DeliveryOut, OutputOut

SETTINGS: dict[Setting, str] = {
    "memory": "the server's setting MRWEB_RUN_MEMORY",
    "task_seconds": "the server's setting MRWEB_TASK_SECONDS",
}


class Attempt(TypedDict):
    id: int
    stage: int
    number: int
    jobs: str
    round: int | None
    attempt: int
    worker: str
    started: float
    ended: float
    bytes: int
    outcome: str


class Printed(TypedDict):
    id: int
    job: str
    text: str


_AS_REPORTED = ("error", "reused", "bytes_reused", "why_run", "seconds", "shuffled")


class Cause(TypedDict):
    text: str
    hint: str
    job: str | None


class LiveJob(TypedDict):
    name: str
    status: str
    fraction: float
    counters: dict[str, dict[str, str]]
    rounds: list[dict[str, str]]
    link: str | None
    error: str | None
    reused: bool | None
    bytes_reused: int | None
    why_run: str | None
    seconds: float | None
    shuffled: dict[str, int] | None
    checks: list[CheckReport]
    bad_records: list[BadRecordGroup]


class LiveRun(Schema):
    id: int
    workflow: int | None
    status: str
    cancelling: bool
    sandbox: bool | None
    started: float | None
    seconds: float | None
    obstacle: str
    ahead: int
    cause: Cause | None
    warnings: list[str]
    plan: PlanSummary | None
    done: int
    total: int
    bytes_read: int
    bytes_reused: int
    bytes_unmerged: int
    jobs: list[LiveJob]
    outputs: list[OutputOut]
    deliveries: list[DeliveryOut]
    may_redeliver: bool
    tasks: list[Attempt]
    max_tasks: int
    log: list[Printed]


def state(run: Run, after_task: int = 0, after_entry: int = 0) -> Json:
    """The run as it stands, with the tasks and log entries that the page doesn't have yet."""
    progress = json.loads(run.progress)
    jobs = list(run.jobs.all())
    return {
        "id": run.pk,
        "workflow": run.workflow_id,
        "status": run.status,
        "cancelling": run.cancelling,
        "sandbox": run.sandbox,
        "started": run.started_at and run.started_at.timestamp(),
        "seconds": run.seconds,
        "obstacle": queue.obstacle() if run.status == Run.Status.QUEUED else "",
        "ahead": _ahead(run),
        "cause": _cause(run, jobs),
        "warnings": json.loads(run.warnings),
        "plan": json.loads(run.plan),
        "done": progress.get("done", 0),
        "total": progress.get("total", 0),
        "bytes_read": run.bytes_read,
        "bytes_reused": run.bytes_reused,
        "bytes_unmerged": run.bytes_unmerged,
        "jobs": [_job(run, job, progress) for job in jobs],
        # A run read as active may have been published since; the next poll will have it whole.
        "outputs": [] if run.active else list(run.outputs.all()),
        "deliveries": run.delivery_reports,
        "may_redeliver": bool(redelivery.undelivered(run)) and not run.resumed_by.exists(),
        "tasks": list(run.tasks.filter(pk__gt=after_task).values()),
        "max_tasks": MAX_TASKS,
        "log": list(run.log.filter(pk__gt=after_entry).values("id", "job", "text")),
    }


def note_seen(run: Run) -> None:
    if run.status == Run.Status.FAILED and not run.seen:
        Run.objects.filter(pk=run.pk).update(seen=True)


def counters(run: Run, job: JobReport) -> Json:
    reported: Json = job.report.get("counters", {})
    if job.status in JobReport.UNFINISHED:
        return dict(json.loads(run.progress).get("counters", {}).get(job.name, reported))
    return reported


def _ahead(run: Run) -> int:
    if run.status != Run.Status.QUEUED:
        return 0
    return Run.objects.filter(status__in=Run.ACTIVE, pk__lt=run.pk).count()


def _job(run: Run, job: JobReport, progress: Json) -> Json:
    report = job.report
    rounds = report.get("round_counters") or progress.get("rounds", {}).get(job.name, [])
    return {
        "name": job.name,
        "status": job.status,
        "fraction": progress.get("jobs", {}).get(job.name, 0),
        "counters": {group: _texts(values) for group, values in counters(run, job).items()},
        "rounds": [_texts(values) for values in rounds],
        "checks": report.get("checks", []),
        "bad_records": report.get("bad_records", []),
        "link": _designer_link(run, report),
        **{key: report.get(key) for key in _AS_REPORTED},
    }


def _texts(numbers: Json) -> dict[str, str]:
    """JavaScript would round a big integer, and JSON has no NaN."""
    return {name: str(number) for name, number in numbers.items()}


def _cause(run: Run, jobs: list[JobReport]) -> Cause | None:
    if not run.error:
        return None
    job = next((job for job in jobs if job.report.get("error") == run.error), None)
    hint = remedy(job.report.get("error_code"), SETTINGS) if job else ""
    return {"text": run.error, "hint": hint.strip(), "job": job.name if job else None}


def _designer_link(run: Run, report: Json) -> str | None:
    place = report.get("error_at")
    if not place or run.workflow_id is None:
        return None
    query = {"job": "/".join(filter(None, [place["loop"], place["job"]]))}
    if place["step"]:
        query["step"] = place["step"]
    return f"{reverse('workflows:designer', args=[run.workflow_id])}?{urlencode(query)}"
