import json
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone
from ninja.errors import HttpError

import engine
from mrweb.runs.models.backfills import Backfill
from mrweb.runs.models.schedules import Schedule
from mrweb.workflows.models import NAME_LENGTH, Workflow

Json = dict[str, Any]


def runs_folder() -> Path:
    return Path(settings.DATA_DIR) / "runs"


class RunQuerySet(models.QuerySet["Run"]):
    def listed(self) -> Self:
        """Without the long texts, which no list shows."""
        return self.select_related("created_by").defer("document", "plan", "progress", "warnings")

    def deletable(self) -> Self:
        return self.exclude(status__in=Run.ACTIVE).exclude(resumed_by__status__in=Run.ACTIVE)

    def successes(self) -> Self:
        """The latest first. A backfill's run is as old as its date."""
        succeeded = self.filter(status=Run.Status.SUCCEEDED)
        return succeeded.order_by(Coalesce("as_of", "created_at").desc(), "-pk")

    def latest_success(self) -> "Run":
        if (run := self.listed().successes().first()) is None:
            raise HttpError(404, "No run of that workflow has succeeded yet. Run it.")
        return run

    def unseen(self) -> Self:
        return self.filter(status=Run.Status.FAILED, seen=False)

    def awaiting_retry(self) -> Self:
        """Failed runs that their schedule will try again, as nobody has resumed them meanwhile."""
        return self.filter(_RETRIABLE, settled=False, resumed_by=None)

    def unfinished(self) -> Self:
        """Those that their schedule's next run must wait for."""
        retried = _RETRIABLE & Q(resumed_by=None)
        return self.filter(Q(status__in=Run.ACTIVE) | retried, settled=False)


_RETRIABLE = Q(status="failed", schedule__enabled=True, attempt__lte=F("schedule__retries"))


class Run(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    class Starter(models.TextChoices):
        """What started it. Empty is a person, or their token."""

        CLOCK = "clock"
        FILES = "files"
        WORKFLOW = "workflow"
        RETRY = "retry"
        BACKFILL = "backfill"

    ACTIVE = (Status.QUEUED, Status.RUNNING)

    workflow = models.ForeignKey(Workflow, models.SET_NULL, null=True, related_name="runs")
    name = models.CharField(max_length=NAME_LENGTH, help_text="The workflow's, at the time.")
    document = models.TextField(help_text="The frozen copy of the workflow.")
    params = models.TextField(default="{}", help_text="Those that were given a value.")
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="runs"
    )
    schedule = models.ForeignKey(Schedule, models.SET_NULL, null=True, related_name="runs")
    backfill = models.ForeignKey(Backfill, models.SET_NULL, null=True, related_name="runs")
    trigger = models.CharField(max_length=8, choices=Starter, blank=True)
    slot = models.DateTimeField(null=True)
    fired_by = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="+", help_text="Whose outputs it reads."
    )
    due_at = models.DateTimeField(null=True, help_text="When its schedule first wanted it.")
    attempt = models.PositiveSmallIntegerField(default=1)
    resumes = models.ForeignKey("self", models.SET_NULL, null=True, related_name="resumed_by")
    fresh = models.BooleanField(default=False, help_text="It reuses nothing.")
    redelivers = models.BooleanField(
        default=False, help_text="It only delivers the results of the run that it resumes."
    )
    as_of = models.DateTimeField(null=True, help_text="Set if its results are older than it is.")

    status = models.CharField(max_length=9, choices=Status, default=Status.QUEUED)
    cancelling = models.BooleanField(default=False)
    worker = models.CharField(max_length=NAME_LENGTH, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True, db_index=True)
    settled = models.BooleanField(default=False, help_text="What follows its end has been done.")
    seen = models.BooleanField(default=False, help_text="Someone has seen that it failed.")

    sandbox = models.BooleanField(
        "code confined", null=True, help_text="Unknown until it starts, or if it has no code."
    )
    error = models.TextField(blank=True)
    refused_at = models.TextField(
        default="[]", help_text="The paths of the faults that kept it from starting."
    )
    plan = models.TextField(default="null")
    progress = models.TextField(default="{}")
    warnings = models.TextField(default="[]")
    deliveries = models.TextField(default="[]")
    bytes_read = models.BigIntegerField(default=0)
    bytes_reused = models.BigIntegerField(default=0)
    bytes_unmerged = models.BigIntegerField(default=0)
    stored_bytes = models.BigIntegerField(null=True, help_text="Known once the run is tidied.")

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]
        indexes = [
            models.Index(fields=["status", "-id"], name="runs_by_status"),
            models.Index(fields=["status"], condition=Q(settled=False), name="unsettled_runs"),
            models.Index(
                fields=["workflow"],
                condition=Q(status="failed", seen=False),
                name="unseen_failures",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["schedule", "slot"], condition=Q(trigger="clock"), name="one_run_a_slot"
            )
        ]

    def __str__(self) -> str:
        return f"Run {self.pk} of {self.name}"

    def get_absolute_url(self) -> str:
        return reverse("runs:detail", args=[self.pk])

    @property
    def active(self) -> bool:
        return self.status in self.ACTIVE

    @property
    def resumable(self) -> bool:
        return self.status in (self.Status.FAILED, self.Status.CANCELLED)

    @property
    def origin(self) -> "Run":
        """The run that made its rows, which is another only if it redelivers."""
        run = self
        while run.redelivers and run.resumes:
            run = run.resumes
        return run

    @property
    def backfilled(self) -> dict[str, Any]:
        """The fields by which a backfill's date stays one when it is tried again."""
        is_one = self.trigger == self.Starter.BACKFILL
        return {"trigger": self.trigger, "as_of": self.as_of} if is_one else {}

    @property
    def retry_at(self) -> datetime | None:
        """When its schedule will try it again, if it will."""
        if (
            self.ended_at
            and self.schedule
            and Run.objects.awaiting_retry().filter(pk=self.pk).exists()
        ):
            return self.ended_at + timedelta(minutes=self.schedule.retry_minutes)
        return None

    @property
    def seconds(self) -> float | None:
        if self.started_at is None:
            return None
        return ((self.ended_at or timezone.now()) - self.started_at).total_seconds()

    @property
    def param_values(self) -> Json:
        return dict(json.loads(self.params))

    @property
    def delivery_reports(self) -> "list[engine.Delivery]":
        """One that was under way when the run was killed counts as cancelled."""
        reports: list[engine.Delivery] = json.loads(self.deliveries)
        for each in reports:
            if each["status"] in ("waiting", "running") and not self.active:
                each["status"] = "cancelled"
        return reports

    @property
    def folder(self) -> Path:
        return runs_folder() / str(self.pk)

    @property
    def out(self) -> Path:
        """The folder that the engine fills, as `mrweb run --out` does."""
        return self.folder / "out"

    @property
    def results(self) -> "engine.RunFolder":
        return engine.RunFolder(self.out, settings.FILE_UPLOAD_TEMP_DIR)
