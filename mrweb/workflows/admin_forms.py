"""The admin's forms for a workflow's rows. A refusal shows on the form, which keeps its edits."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Max

from mrweb.workflows.models import Job, Workflow
from mrweb.workflows.stale import FreshForm

TAKEN = "Another job has the same name. Choose a different one."


class PositionedForm(forms.ModelForm[Any]):
    """A row with no position goes last, where its author added it."""

    position = forms.IntegerField(
        required=False,
        min_value=0,
        widget=forms.NumberInput({"class": "vIntegerField", "placeholder": "last"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.pk:
            self.initial["position"] = None

    def save(self, commit: bool = True) -> Any:
        row = self.instance
        if self.cleaned_data["position"] is None:
            owner = "workflow" if isinstance(row, Job) else "job"
            others = type(row).objects.filter(**{owner: getattr(row, owner)}).exclude(pk=row.pk)
            row.position = others.aggregate(last=Max("position", default=-1))["last"] + 1
        return super().save(commit)


class GatedForm(FreshForm):
    #: Why the workflow that this form made could not be stored.
    refusal = ""

    def clean(self) -> None:
        if self.refusal:
            raise ValidationError(f"Nothing was saved. {self.refusal}")
        super().clean()


class WorkflowForm(GatedForm):
    def shown_rows(self, row: Workflow) -> list[models.Model]:
        # A job can be deleted here, and with it whatever it holds.
        jobs = row.jobs.prefetch_related("dependencies", "steps")
        return [row, *(part for job in jobs for part in job.rows())]


class PartForm(PositionedForm, GatedForm):
    pass


class JobForm(PartForm):
    def shown_rows(self, row: Job) -> list[models.Model]:
        return row.rows()

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        workflow = given.get("workflow", self.instance.workflow_id)
        others = Job.objects.filter(workflow=workflow, loop=given.get("loop"))
        names = others.exclude(pk=self.instance.pk).values_list("name", flat=True)
        if {"name", "loop"} & set(self.changed_data) and _among(given.get("name", ""), names):
            self.add_error("name", TAKEN)


class JobFormSet(forms.BaseInlineFormSet[Job, Workflow, Any]):
    def clean(self) -> None:
        named = [form for form in self.forms if form.cleaned_data.get("name")]
        kept = [form for form in named if not form.cleaned_data.get("DELETE")]
        for form in kept:
            others = (each.instance for each in kept if each is not form)
            names = (job.name for job in others if job.loop_id == form.instance.loop_id)
            if "name" in form.changed_data and _among(form.instance.name, names):
                form.add_error("name", TAKEN)

    def save(self, commit: bool = True) -> list[Job]:
        # Rows are saved one by one, so the old names are freed first: two jobs may swap theirs.
        for form in self.initial_forms:
            if {"name", "DELETE"} & set(form.changed_data):
                Job.objects.filter(pk=form.instance.pk).update(name=f"\n{form.instance.pk}")
        return super().save(commit)


def _among(name: str, names: Iterable[str]) -> bool:
    return name.lower() in map(str.lower, names)
