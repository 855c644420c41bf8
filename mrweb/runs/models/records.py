"""What a run leaves in the database."""

import json
from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from ninja.errors import HttpError

import engine
from engine import durable
from mrweb.datasets.staging import staged
from mrweb.runs.models.runs import Json, Run
from mrweb.workflows.models import NAME_LENGTH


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

    @staticmethod
    def of_latest(run: Run, name: str) -> "Output":
        """Never an earlier run's, which would pass for current once the output is renamed."""
        if (output := run.outputs.filter(name__iexact=name).first()) is None:
            hint = engine.nearest(name, list(run.outputs.values_list("name", flat=True)))
            raise HttpError(404, f"Run {run.pk}, the latest success, has no output {name}.{hint}")
        return output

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

    def parquet_folder(self) -> Path:
        """Its rows with their types, for datasets that follow it. They are written once."""
        folder = self.run.folder / "parquet" / self.name
        if not folder.is_dir():
            durable.make_folder(folder.parent)
            with self.open().as_parquet() as paths, staged({p.name: p for p in paths}) as staging:
                try:
                    staging.rename(folder)
                except OSError:
                    if not folder.is_dir():  # else another process was quicker
                        raise
            durable.sync(folder.parent)
        return folder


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
