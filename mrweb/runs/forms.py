from collections.abc import Mapping
from datetime import UTC, datetime

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.http import HttpRequest
from django.utils import timezone

from engine import edit
from mrweb.accounts.models import User
from mrweb.runs.models import Backfill, Run, Schedule
from mrweb.workflows.models import NAME_LENGTH, Workflow, to_text

PARAM = "param_"
_EPOCH = datetime.fromtimestamp(0, UTC)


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
    backfill = forms.ModelChoiceField(Backfill.objects, required=False, widget=forms.HiddenInput)
    unseen = forms.BooleanField(label="Unseen failures", required=False)

    LOOKUPS = {"user": "created_by", "since": "created_at__date__gte"}

    def narrow(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        if not self.is_valid():
            return runs.none()
        given = {key: value for key, value in self.cleaned_data.items() if value}
        if given.pop("unseen", False):
            runs = runs.filter(status=Run.Status.FAILED, seen=False)
        if words := given.pop("q", ""):
            number = words.removeprefix("#")
            numbered = Q(pk=int(number)) if number.isdecimal() and len(number) < 19 else Q()
            runs = runs.filter(Q(name__icontains=words) | Q(error__icontains=words) | numbered)
        return runs.filter(**{self.LOOKUPS.get(key, key): value for key, value in given.items()})


def chosen_workflow(request: HttpRequest) -> Workflow | None:
    form = RunFilter(request.GET)
    return form.cleaned_data["workflow"] if form.is_valid() else None


class ParamFields(forms.BaseForm):
    """A form with a field for each of a workflow's parameters."""

    def add_params(self, workflow: Workflow, values: Mapping[str, object]) -> None:
        self.declared = edit.section(workflow.document(), "params")
        for name, default in self.declared.items():
            self.fields[PARAM + name] = forms.CharField(
                label=name,
                required=False,
                strip=False,
                initial=_spelled(values.get(name, "")),
                widget=forms.TextInput({"placeholder": _spelled(default), "class": "mono"}),
            )

    def param_fields(self) -> list[forms.BoundField]:
        return [self[PARAM + name] for name in self.declared]

    def given_params(self) -> dict[str, object]:
        values = {name: self.cleaned_data.get(PARAM + name) for name in self.declared}
        return {name: value for name, value in values.items() if value}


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


class SeenForm(forms.Form):
    until = forms.DateTimeField(
        validators=[MinValueValidator(_EPOCH), MaxValueValidator(timezone.now)]
    )
