"""Every change of a run's status. Each is a conditional update, so an ended run stays ended."""

import json
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

import engine
from engine import Report, WorkflowError
from mrweb.runs.models import JobReport, Output, Run

RESUME_HINT = "Resume it to keep the jobs that had succeeded."


def storable(text: str) -> str:
    """Errors and logs quote users' data, and PostgreSQL's text holds no NUL."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


def running(pk: int) -> QuerySet[Run]:
    return Run.objects.filter(pk=pk, status=Run.Status.RUNNING)


def claim(pk: int, worker: str) -> bool:
    """Take a queued run. However often it is delivered, one caller gets True."""
    now = timezone.now()
    queued = Run.objects.filter(pk=pk, status=Run.Status.QUEUED)
    return bool(
        queued.update(status=Run.Status.RUNNING, worker=worker, started_at=now, heartbeat_at=now)
    )


def cancel(run: Run) -> bool:
    """End a queued run, or ask a running one to end. False if it had ended already."""
    queued = Run.objects.filter(pk=run.pk, status=Run.Status.QUEUED)
    return abandon(queued, "", Run.Status.CANCELLED) or bool(
        running(run.pk).update(cancelling=True)
    )


def abandon(
    runs: QuerySet[Run], error: str, status: str = Run.Status.FAILED, **fields: Any
) -> bool:
    """End, without results, those of `runs` that are still active."""
    runs = runs.filter(status__in=Run.ACTIVE)
    ended = False
    for pk in list(runs.values_list("pk", flat=True)):
        with transaction.atomic():
            if _end(runs.filter(pk=pk), status, error, **fields):
                unfinished = JobReport.objects.filter(run=pk, status__in=JobReport.UNFINISHED)
                unfinished.update(status="cancelled")
                ended = True
    return ended


def refuse(pk: int, error: WorkflowError) -> None:
    """Fail a run that the engine would not start."""
    paths = json.dumps([problem.path for problem in error.problems], default=str)
    abandon(running(pk), "\n".join(map(str, error.problems)), refused_at=paths)


@transaction.atomic
def publish(run: Run, report: Report) -> None:
    """End a run with the engine's report. Its results appear only if it was still running."""
    errors = [job["error"] for job in report["jobs"].values() if job["status"] == "failed"]
    errors += (each["error"] for each in report["deliveries"])
    if not _end(
        running(run.pk),
        report["status"],
        next(filter(None, errors), ""),
        warnings=json.dumps(report["warnings"]),
        deliveries=json.dumps(report["deliveries"]),
        bytes_read=report["bytes_read"],
        bytes_reused=report["bytes_reused"],
        bytes_unmerged=report["bytes_unmerged"],
    ):
        return
    for name, job in report["jobs"].items():
        record_job(run, name, job)
    Output.objects.bulk_create(outputs(run, report))


def outputs(run: Run, report: Report) -> list[Output]:
    """Not yet saved."""
    jobs = report["jobs"].items()
    return [_output(run, name, *each) for name, job in jobs for each in job["outputs"].items()]


def record_job(run: Run, name: str, report: engine.JobReport) -> None:
    details = json.dumps({key: value for key, value in report.items() if key != "outputs"})
    JobReport.objects.update_or_create(
        run=run, name=name, defaults={"status": report["status"], "details": details}
    )


def _end(runs: QuerySet[Run], status: str, error: str, **fields: Any) -> bool:
    return bool(
        runs.update(status=status, error=storable(error), ended_at=timezone.now(), **fields)
    )


def _output(run: Run, job: str, name: str, report: Mapping[str, Any]) -> Output:
    own = ("format", "rows", "bytes", "rejects")
    return Output(
        run=run,
        job=job,
        name=name,
        layout=json.dumps({key: value for key, value in report.items() if key not in own}),
        **{key: report[key] for key in own},
    )
