from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.db.models.functions import Lower

from mrweb.datasets.models import Dataset
from mrweb.runs.forms import ParamFields
from mrweb.runs.models import Schedule
from mrweb.runs.models.schedules import MAX_RETRIES, MAX_RETRY_MINUTES
from mrweb.workflows.models import Workflow, to_text
from mrweb.workflows.stale import FreshForm

_OPTIONAL = ("trigger", "retries", "retry_minutes")


class ScheduleForm(ParamFields, FreshForm):
    """A schedule of a known workflow, with a field for each of its parameters."""

    after = forms.ModelChoiceField(
        Workflow.objects.only("name").order_by(Lower("name")), label="Workflow", required=False
    )

    class Meta:
        model = Schedule
        fields = [*_OPTIONAL, "cron", "dataset", "after", "time_zone", "enabled"]
        labels = {"cron": "Cron line", "retry_minutes": "Minutes before each retry"}
        help_texts = {
            "cron": "Minute, hour, day of month, month and day of week; or such as @daily.",
            "retries": "A retry keeps the jobs that had succeeded.",
        }
        widgets = {
            "trigger": forms.RadioSelect,
            "cron": forms.TextInput({"class": "mono", "list": "crons", "placeholder": "0 6 * * *"}),
            "time_zone": forms.TextInput({"list": "time-zones"}),
            "retries": forms.NumberInput({"max": MAX_RETRIES}),
            "retry_minutes": forms.NumberInput({"max": MAX_RETRY_MINUTES}),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        workflow = self.instance.workflow
        self.add_params(workflow, self.instance.param_values)
        for name in _OPTIONAL:
            self.fields[name].required = False
        if not self.instance.dataset_id:
            self.initial["dataset"] = Dataset.objects.filter(
                name__in=[name for name in workflow.dataset_names() if name.isprintable()]
            ).first()

    def time_zones(self) -> list[str]:
        return sorted(available_timezones())

    def clean(self) -> None:
        given = self.cleaned_data
        for name in _OPTIONAL:
            if given.get(name) in (None, ""):
                given[name] = getattr(self.instance, name)
        if given["trigger"] != Schedule.Trigger.CLOCK:
            given["cron"] = ""  # its field is hidden, and so would a complaint be
        self.instance.params = to_text(self.given_params())
        super().clean()
