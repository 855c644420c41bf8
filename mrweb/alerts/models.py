"""Channels, which admins set up; the rule that editors set for a workflow; and alerts."""

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from mrweb.alerts import services
from mrweb.vault.fields import EncryptedField
from mrweb.workflows.models import Workflow

MAX_MINUTES = 7 * 24 * 60
_MINUTES = [MinValueValidator(1), MaxValueValidator(MAX_MINUTES)]


class Channel(models.Model):
    name = models.CharField(max_length=64, help_text="What editors see, such as Data team.")
    url = EncryptedField(
        "URL",
        max_length=4000,
        help_text="One Apprise URL: mailtos://user:password@example.org?to=team@example.org, "
        "a Slack or Teams webhook's own address, or jsons://host/path for any webhook. "
        "Stored encrypted, and never shown. Type one to replace it.",
    )
    service = models.CharField(max_length=100, editable=False)

    class Meta:
        ordering = [Lower("name")]
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="one_channel_a_name",
                violation_error_message="Another channel has this name. Choose a different one.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.url:
            try:
                self.service = services.name_of(self.url)
            except services.NotSent as error:
                raise ValidationError({"url": str(error)}) from None


class Rule(models.Model):
    """Where a workflow's alerts go, and which of them."""

    workflow = models.OneToOneField(Workflow, models.CASCADE, related_name="alert_rule")
    channels = models.ManyToManyField(Channel, blank=True, related_name="rules")
    failure = models.BooleanField("A run fails", default=True)
    recovery = models.BooleanField("A run succeeds after a failure", default=True)
    checks = models.BooleanField("A check fails, even one that only warns", default=True)
    late_minutes = models.PositiveIntegerField(
        "A run hasn't started after (minutes)",
        null=True,
        blank=True,
        default=15,
        validators=_MINUTES,
    )
    overlong_minutes = models.PositiveIntegerField(
        "A run is still going after (minutes)",
        null=True,
        blank=True,
        default=60,
        validators=_MINUTES,
    )
    by_hand = models.BooleanField("Also for runs that people and the API start", default=True)

    def __str__(self) -> str:
        return f"Alerts of {self.workflow}"

    def get_absolute_url(self) -> str:
        return reverse("alerts:rule", args=[self.workflow_id])

    @classmethod
    def of(cls, workflow: Workflow) -> "Rule":
        return cls.objects.filter(workflow=workflow).first() or cls(workflow=workflow)


class Alert(models.Model):
    """One message to one channel."""

    class Kind(models.TextChoices):
        FAILURE = "failure"
        RECOVERY = "recovery"
        CHECK = "check"
        LATE = "late"
        OVERLONG = "overlong"

    class Delivery(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        ABANDONED = "abandoned"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="alerts")
    workflow = models.ForeignKey(Workflow, models.SET_NULL, null=True, related_name="+")
    kind = models.CharField(max_length=8, choices=Kind)
    #: What it is about, such as "run 12". Each keeper that raises it gives the same.
    subject = models.CharField(max_length=100, db_index=True)
    title = models.TextField()
    text = models.TextField()
    path = models.TextField(help_text="The page that it links to.")
    created_at = models.DateTimeField()

    status = models.CharField(
        max_length=9, choices=Delivery, default=Delivery.PENDING, db_index=True
    )
    attempts = models.PositiveIntegerField(default=0)
    next_attempt = models.DateTimeField()
    claimed_until = models.DateTimeField(null=True, help_text="A keeper is sending it.")
    error = models.TextField(blank=True, help_text="Why the last attempt failed.")
    sent_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(fields=["channel", "kind", "subject"], name="alert_once")
        ]

    def __str__(self) -> str:
        return self.title


#: The alerts that have not got through.
UNSENT = ~models.Q(error="") & models.Q(
    status__in=[Alert.Delivery.PENDING, Alert.Delivery.ABANDONED]
)
