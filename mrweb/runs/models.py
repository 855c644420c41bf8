"""A run and what it leaves: the database is the record, and Redis only carries run ids.

Documents and reports are JSON text, because the order of their keys matters.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.urls import reverse
from django.utils import timezone
from ninja.errors import HttpError

import engine
from engine import WorkflowError, edit, resolve_params
from mrweb.runs import slots
from mrweb.workflows.models import NAME_LENGTH, Workflow, validate_mapping

Json = dict[str, Any]


def runs_folder() -> Path:
    return Path(settings.DATA_DIR) / "runs"


class Schedule(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="schedules")
    cron = models.CharField(max_length=100, validators=[slots.validate_cron])
    time_zone = models.CharField(
        max_length=64, default="UTC", validators=[slots.validate_time_zone]
    )
    params = models.TextField(default="{}", validators=[validate_mapping], help_text="As JSON.")
    enabled = models.BooleanField(default=True)
    next_slot = models.DateTimeField(null=True, editable=False, db_index=True)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )

    class Meta:
        ordering = ["-enabled", "next_slot", "pk"]

    def __str__(self) -> str:
        return f"{self.workflow} at {self.cron} ({self.time_zone})"

    def save(self, **options: Any) -> None:
        """A new, changed or resumed schedule starts with its next slot."""
        upcoming = slots.following(self.cron, self.time_zone, timezone.now())
        self.next_slot = next(upcoming) if self.enabled else None
        super().save(**options)

    def get_absolute_url(self) -> str:
        return reverse("runs:schedule", args=[self.pk])

    def clean(self) -> None:
        """Tries the parameters on a slot now, so that a mistake doesn't wait for the night."""
        try:
            self.clean_fields(exclude=["next_slot", "created_by"])
        except ValidationError:
            return  # reported by the field itself
        params = slots.fill(self.param_values, timezone.now(), self.time_zone)
        try:
            resolve_params(edit.section(self.workflow.document(), "params"), params)
        except WorkflowError as error:
            raise ValidationError(str(error)) from error

    @property
    def param_values(self) -> Json:
        return dict(json.loads(self.params))


class RunQuerySet(models.QuerySet["Run"]):
    def listed(self) -> Self:
        """Without the long texts, which no list shows."""
        return self.select_related("created_by").defer("document", "plan", "progress", "warnings")

    def deletable(self) -> Self:
        return self.exclude(status__in=Run.ACTIVE).exclude(resumed_by__status__in=Run.ACTIVE)


class Run(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (Status.QUEUED, Status.RUNNING)

    workflow = models.ForeignKey(Workflow, models.SET_NULL, null=True, related_name="runs")
    name = models.CharField(max_length=NAME_LENGTH, help_text="The workflow's, at the time.")
    document = models.TextField(help_text="The frozen copy of the workflow.")
    params = models.TextField(default="{}", help_text="Those that were given a value.")
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="runs"
    )
    schedule = models.ForeignKey(Schedule, models.SET_NULL, null=True, related_name="runs")
    slot = models.DateTimeField(null=True)
    resumes = models.ForeignKey("self", models.SET_NULL, null=True, related_name="resumed_by")
    fresh = models.BooleanField(default=False, help_text="It reuses nothing.")

    status = models.CharField(max_length=9, choices=Status, default=Status.QUEUED)
    cancelling = models.BooleanField(default=False)
    worker = models.CharField(max_length=NAME_LENGTH, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True, db_index=True)

    sandbox = models.BooleanField(
        "code confined", null=True, help_text="Unknown until it starts, or if it has no code."
    )
    error = models.TextField(blank=True)
    plan = models.TextField(default="null")
    progress = models.TextField(default="{}")
    warnings = models.TextField(default="[]")
    bytes_read = models.BigIntegerField(default=0)
    bytes_reused = models.BigIntegerField(default=0)
    bytes_unmerged = models.BigIntegerField(default=0)
    stored_bytes = models.BigIntegerField(null=True, help_text="Known once the run is tidied.")

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["status", "-id"], name="runs_by_status")]
        constraints = [models.UniqueConstraint(fields=["schedule", "slot"], name="one_run_a_slot")]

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
    def seconds(self) -> float | None:
        if self.started_at is None:
            return None
        return ((self.ended_at or timezone.now()) - self.started_at).total_seconds()

    @property
    def param_values(self) -> Json:
        return dict(json.loads(self.params))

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


class JobReport(models.Model):
    """How one job of a run stands. `details` is its entry in the engine's report."""

    UNFINISHED = ("waiting", "ready", "running")

    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    name = models.TextField()
    status = models.CharField(max_length=20, default="waiting")
    details = models.TextField(default="{}")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="one_report_a_job")]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def report(self) -> Json:
        return dict(json.loads(self.details))


class Output(models.Model):
    """A named output. These rows are made only by the update that ends a run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="outputs")
    job = models.TextField()
    name = models.TextField()
    format = models.CharField(max_length=20)
    rows = models.BigIntegerField()
    bytes = models.BigIntegerField()
    rejects = models.BooleanField(default=False)
    layout = models.TextField(help_text="Its columns, partition columns and part files.")
    chart = models.TextField(blank=True, default="", help_text="The one that was chosen, as JSON.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="one_output_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def columns(self) -> dict[str, str]:
        return dict(json.loads(self.layout)["columns"])

    def chosen_chart(self) -> str:
        """Its own, or else the latest that was chosen for this output of its workflow."""
        if self.chart or not self.run.workflow_id:
            return self.chart
        alike = Output.objects.filter(run__workflow=self.run.workflow_id, name=self.name)
        return alike.exclude(chart="").values_list("chart", flat=True).last() or ""

    def open(self) -> "engine.Output":
        report = json.loads(self.layout) | {"format": self.format}
        try:
            return self.run.results.output(self.name, report)
        except FileNotFoundError:
            message = f"The files of {self.name} are gone. Run the workflow again."
            raise HttpError(410, message) from None


class Task(models.Model):
    """One attempt at a task, for the timeline. Times are seconds since the epoch."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="tasks")
    stage = models.IntegerField()
    number = models.IntegerField()
    jobs = models.TextField()
    round = models.IntegerField(null=True)
    attempt = models.IntegerField()
    worker = models.CharField(max_length=NAME_LENGTH)
    started = models.FloatField()
    ended = models.FloatField()
    bytes = models.BigIntegerField()
    outcome = models.CharField(max_length=20)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"stage {self.stage}, task {self.number}"


class LogEntry(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="log")
    job = models.TextField()
    text = models.TextField()

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "log entries"

    def __str__(self) -> str:
        return f"{self.job}: {self.text}"


class Trace(models.Model):
    """A question about where a run's row came from, or where a line went. A worker answers it."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="traces")
    question = models.TextField()
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=9, choices=Run.Status, default=Run.Status.QUEUED)
    worker = models.CharField(max_length=NAME_LENGTH, blank=True)
    heartbeat_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    answer = models.TextField(default="null")

    def __str__(self) -> str:
        return f"Trace {self.pk} of run {self.run_id}"

    def get_absolute_url(self) -> str:
        return reverse("runs:trace", args=[self.pk])

    @property
    def folder(self) -> Path:
        return self.run.folder / "traces" / str(self.pk)
