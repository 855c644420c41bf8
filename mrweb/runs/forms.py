from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from engine import edit
from mrweb.accounts.models import User
from mrweb.runs.models import Run, Schedule
from mrweb.workflows.models import NAME_LENGTH, Workflow, to_text
from mrweb.workflows.stale import FreshForm

PARAM = "param_"


class RunFilter(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        widget=forms.SearchInput({"placeholder": "Name, number or error"}),
    )
    workflow = forms.ModelChoiceField(
        Workflow.objects.only("name").order_by(Lower("name")), required=False, empty_label="All"
    )
    status = forms.ChoiceField(choices=[("", "Any"), *Run.Status.choices], required=False)
    user = forms.ModelChoiceField(
        User.objects.order_by("username"), label="Started by", required=False, empty_label="Anyone"
    )
    since = forms.DateField(
        label="Since (UTC)", required=False, widget=forms.DateInput({"type": "date"})
    )
    schedule = forms.ModelChoiceField(Schedule.objects, required=False, widget=forms.HiddenInput)

    LOOKUPS = {"user": "created_by", "since": "created_at__date__gte"}

    def narrow(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        if not self.is_valid():
            return runs.none()
        given = {key: value for key, value in self.cleaned_data.items() if value}
        if words := given.pop("q", ""):
            number = words.removeprefix("#")
            numbered = Q(pk=int(number)) if number.isdecimal() and len(number) < 19 else Q()
            runs = runs.filter(Q(name__icontains=words) | Q(error__icontains=words) | numbered)
        return runs.filter(**{self.LOOKUPS.get(key, key): value for key, value in given.items()})


class ScheduleForm(FreshForm):
    """A schedule of a known workflow, with a field for each of its parameters."""

    class Meta:
        model = Schedule
        fields = ["cron", "time_zone", "enabled"]
        labels = {"cron": "When"}
        help_texts = {"cron": "A cron line: minute, hour, day of month, month and day of week."}
        widgets = {
            "cron": forms.TextInput({"class": "mono", "list": "crons", "placeholder": "0 6 * * *"}),
            "time_zone": forms.TextInput({"list": "time-zones"}),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.declared = edit.section(self.instance.workflow.document(), "params")
        for name, default in self.declared.items():
            value = self.instance.param_values.get(name, "")
            self.fields[PARAM + name] = forms.CharField(
                label=name,
                required=False,
                strip=False,
                initial=_spelled(value),
                widget=forms.TextInput({"placeholder": _spelled(default), "class": "mono"}),
            )

    def param_fields(self) -> list[forms.BoundField]:
        return [self[PARAM + name] for name in self.declared]

    def time_zones(self) -> list[str]:
        return sorted(available_timezones())

    def clean(self) -> None:
        values = {name: self.cleaned_data.get(PARAM + name) for name in self.declared}
        self.instance.params = to_text({name: value for name, value in values.items() if value})
        super().clean()


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else to_text(value)


class CombineForm(forms.Form):
    workflows = forms.ModelMultipleChoiceField(
        Workflow.objects.order_by("pk"),
        error_messages={"required": "Choose two workflows or more."},
    )
    name = forms.CharField(label="Name of the new workflow", max_length=NAME_LENGTH)

    def clean_workflows(self) -> list[Workflow]:
        workflows = list(self.cleaned_data["workflows"])
        if len(workflows) < 2:
            raise forms.ValidationError(self.fields["workflows"].error_messages["required"])
        return workflows
