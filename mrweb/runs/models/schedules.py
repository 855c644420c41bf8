import json
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from engine import WorkflowError, edit, resolve_params
from mrweb.runs import slots
from mrweb.workflows.models import Workflow, validate_mapping

MAX_RETRIES = 10
MAX_RETRY_MINUTES = 24 * 60


class Schedule(models.Model):
    class Trigger(models.TextChoices):
        CLOCK = "clock", "At set times"
        FILES = "files", "When a dataset has new files"
        WORKFLOW = "workflow", "When another workflow succeeds"

    #: The field that each trigger needs, and what to say when it is empty.
    NEEDS: dict[str, tuple[str, str]] = {
        Trigger.CLOCK: ("cron", "Give a cron line, such as 0 6 * * * for 06:00 each day."),
        Trigger.FILES: ("dataset", "Choose the dataset to watch."),
        Trigger.WORKFLOW: ("after", "Choose the workflow to wait for."),
    }

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="schedules")
    trigger = models.CharField(max_length=8, choices=Trigger, default=Trigger.CLOCK)
    cron = models.CharField(max_length=100, blank=True, validators=[slots.validate_cron])
    dataset = models.ForeignKey(
        "datasets.Dataset", models.SET_NULL, null=True, blank=True, related_name="+"
    )
    after = models.ForeignKey(
        Workflow, models.SET_NULL, null=True, blank=True, related_name="followers"
    )
    time_zone = models.CharField(
        max_length=64, default="UTC", validators=[slots.validate_time_zone]
    )
    params = models.TextField(default="{}", validators=[validate_mapping], help_text="As JSON.")
    retries = models.PositiveSmallIntegerField(
        default=0, validators=[MaxValueValidator(MAX_RETRIES)]
    )
    retry_minutes = models.PositiveSmallIntegerField(
        default=5, validators=[MaxValueValidator(MAX_RETRY_MINUTES)]
    )
    enabled = models.BooleanField(default=True)
    next_slot = models.DateTimeField(null=True, editable=False, db_index=True)
    #: What the keeper last found to be keeping it from firing.
    fault = models.TextField(default="", editable=False)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )

    class Meta:
        ordering = ["-enabled", "next_slot", "pk"]

    def __str__(self) -> str:
        if self.trigger == self.Trigger.CLOCK:
            return f"{self.workflow} at {self.cron} ({self.time_zone})"
        return f"{self.workflow}: {self.in_words}"

    @transaction.atomic
    def save(self, **options: Any) -> None:
        """A new, changed or resumed schedule starts with its next slot, or its next new file."""
        self.fault, self.next_slot = "", None
        if self.enabled and self.trigger == self.Trigger.CLOCK:
            self.next_slot = next(slots.following(self.cron, self.time_zone, timezone.now()))
        super().save(**options)
        watched = self.dataset_id if self.enabled else None
        Listing.objects.filter(schedule=self).exclude(dataset=watched or 0).delete()
        if watched:
            Listing.objects.get_or_create(schedule=self, dataset_id=watched)
        if not self.enabled:
            self.cues.all().delete()

    def get_absolute_url(self) -> str:
        return reverse("runs:schedule", args=[self.pk])

    def clean(self) -> None:
        """Tries the parameters on a slot now, so that a mistake doesn't wait for the night."""
        try:
            self.clean_fields(exclude=["next_slot", "created_by"])
        except ValidationError:
            return  # reported by the field itself
        for trigger, (name, _) in self.NEEDS.items():
            if trigger != self.trigger:
                setattr(self, name, "" if name == "cron" else None)
        name, lacking = self.NEEDS[self.trigger]
        if not getattr(self, name):
            raise ValidationError({name: lacking})
        if self.dataset and self.dataset.table:
            raise ValidationError({"dataset": "A table has no files to watch. Run at set times."})
        if self.dataset and self.dataset.workflow_id:
            advice = "Choose the trigger for when another workflow succeeds."
            raise ValidationError({"dataset": f"It is {self.dataset.where}. {advice}"})
        if circle := self.circle():
            raise ValidationError({"after": circle})
        params = slots.fill(self.param_values, timezone.now(), self.time_zone)
        try:
            resolve_params(edit.section(self.workflow.document(), "params"), params)
        except WorkflowError as error:
            raise ValidationError(str(error)) from error

    def circle(self) -> str:
        """A complaint if its own runs would fire it again. Paused schedules count: they resume."""
        if self.after_id is None:
            return ""
        others = Schedule.objects.exclude(pk=self.pk or 0).exclude(after=None)
        links = list(others.values_list("after", "workflow"))
        paths = {self.workflow_id: [self.workflow_id]}
        reached = [self.workflow_id]
        for workflow in reached:
            for earlier, later in links:
                if earlier == workflow and later not in paths:
                    paths[later] = [*paths[workflow], later]
                    reached.append(later)
        if self.after_id not in paths:
            return ""
        path = [*paths[self.after_id], self.workflow_id]
        named = Workflow.objects.only("name").in_bulk(path)
        return (
            f"These would start each other for ever: {' → '.join(str(named[pk]) for pk in path)}. "
            "Choose another workflow, or delete one of their schedules."
        )

    @property
    def param_values(self) -> dict[str, Any]:
        return dict(json.loads(self.params))

    @property
    def in_words(self) -> str:
        if self.trigger == self.Trigger.FILES:
            return f"When {self.dataset or 'a deleted dataset'} has new files"
        if self.trigger == self.Trigger.WORKFLOW:
            return f"When {self.after or 'a deleted workflow'} succeeds"
        return "" if slots.cron_fault(self.cron) else slots.in_words(self.cron)

    @property
    def problem(self) -> str:
        """Why it can't fire, or "" if it can."""
        if self.trigger == self.Trigger.FILES and self.dataset_id is None:
            return "Its dataset was deleted. Choose another."
        if self.trigger == self.Trigger.WORKFLOW and self.after_id is None:
            return "The workflow that it waited for was deleted. Choose another."
        return self.fault


#: The schedules that should fire, and have a `problem`.
STUCK = models.Q(enabled=True) & (~models.Q(fault="") | models.Q(cron="", dataset=None, after=None))


class Cue(models.Model):
    """A run that a schedule owes, and will queue once its earlier ones have ended."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="cues")
    trigger = models.CharField(max_length=8, choices=Schedule.Trigger)
    slot = models.DateTimeField()
    params = models.TextField(help_text="With the slot's date filled in.")
    fired_by = models.ForeignKey("runs.Run", models.SET_NULL, null=True, related_name="+")
    due_at = models.DateTimeField(help_text="Of the first of the slots that it stands for.")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.schedule} for {self.slot}"

    @property
    def work(self) -> tuple[str, str]:
        """What tells its run from another of its schedule."""
        return self.params, self.fired_by.params if self.fired_by else ""


class Listing(models.Model):
    """What a schedule has seen of the dataset that it watches."""

    schedule = models.OneToOneField(Schedule, models.CASCADE, related_name="listing")
    dataset = models.ForeignKey("datasets.Dataset", models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    next_look = models.DateTimeField(default=timezone.now)
    known = models.JSONField(null=True, help_text="A digest of each file that is not new.")
    arrivals = models.CharField(max_length=16, blank=True, help_text="A digest of the new ones.")
    arriving_since = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"The files of {self.dataset}"
