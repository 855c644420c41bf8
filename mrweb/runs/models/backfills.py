import json
from datetime import date
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Count, Q
from django.urls import reverse
from django.utils import timezone

from mrweb import dates
from mrweb.workflows.models import Workflow


class BackfillManager(models.Manager["Backfill"]):
    def counted(self) -> models.QuerySet["Backfill"]:
        """With how many of each one's runs have succeeded, and how many have failed."""
        counts = {s: Count("runs", filter=Q(runs__status=s)) for s in ("succeeded", "failed")}
        listed = self.select_related("workflow", "created_by").defer("document")
        return listed.annotate(**counts).order_by("-pk")


class Backfill(models.Model):
    """A run of a workflow for each date of a range. The keeper queues them one at a time."""

    # Not Status: the API's description knows an enum by its name alone, and a run's has that one.
    class Standing(models.TextChoices):
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="backfills")
    document = models.TextField(help_text="The frozen copy of the workflow.")
    params = models.TextField(help_text="With placeholders for the date.")
    first = models.DateField()
    last = models.DateField()
    every = models.CharField(max_length=5, choices=[(each, each) for each in dates.PERIODS])
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)

    status = models.CharField(
        max_length=9, choices=Standing, default=Standing.RUNNING, db_index=True
    )
    made = models.PositiveIntegerField(default=0, help_text="How many runs it has queued.")
    last_turn = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    objects = BackfillManager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Backfill {self.pk} of {self.workflow}"

    def get_absolute_url(self) -> str:
        return reverse("runs:backfill", args=[self.pk])

    @property
    def param_values(self) -> dict[str, Any]:
        return dict(json.loads(self.params))

    @cached_property
    def days(self) -> list[date]:
        return dates.between(self.first, self.last, self.every)

    @property
    def total(self) -> int:
        return len(self.days)
