from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from engine import WorkflowError, edit
from mrweb import dates
from mrweb.accounts import gate
from mrweb.runs.backfills import running
from mrweb.runs.execution import queue
from mrweb.runs.forms import ParamFields, RunFilter, chosen_workflow
from mrweb.runs.models import Backfill
from mrweb.workflows.models import Workflow


class BackfillForm(ParamFields, forms.Form):
    first = forms.DateField(label="First date", widget=forms.DateInput({"type": "date"}))
    last = forms.DateField(label="Last date", widget=forms.DateInput({"type": "date"}))
    every = forms.ChoiceField(label="One run for each", choices=[(p, p) for p in dates.PERIODS])

    def __init__(self, data: Any, workflow: Workflow, params: dict[str, object]) -> None:
        yesterday = timezone.now().date() - timedelta(days=1)
        super().__init__(data, initial={"first": yesterday - timedelta(days=6), "last": yesterday})
        self.add_params(workflow, params)


@gate.needs(gate.Role.EDITOR)
def new(request: HttpRequest) -> HttpResponse:
    if (workflow := chosen_workflow(request)) is None:
        return redirect("runs:schedules")
    form = BackfillForm(
        request.POST if request.method == "POST" else None, workflow, _suggested(request, workflow)
    )
    if form.is_valid():
        span = {name: form.cleaned_data[name] for name in ("first", "last", "every")}
        try:
            user = gate.user_of(request)
            return redirect(running.start(user, workflow, params=form.given_params(), **span))
        except WorkflowError as error:
            form.add_error(None, str(error))
    context = {"form": form, "workflow": workflow, "most": dates.MAX_RUNS}
    return render(request, "runs/backfill_new.html", context)


def _suggested(request: HttpRequest, workflow: Workflow) -> dict[str, object]:
    """The parameters of the schedule that the user came from, or else a guess."""
    came_from = RunFilter(request.GET)
    if came_from.is_valid() and (schedule := came_from.cleaned_data["schedule"]):
        return dict(schedule.param_values)
    try:
        return dates.usual_params(edit.section(workflow.document(), "params"))
    except WorkflowError:  # a draft's faults are told when the form is sent
        return {}


@require_safe
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    backfill = get_object_or_404(Backfill.objects.counted(), pk=pk)
    runs = {run.slot.date(): run for run in backfill.runs.listed() if run.slot}
    context = {
        "backfill": backfill,
        "days": [(day, runs.get(day)) for day in backfill.days],
        "obstacle": queue.obstacle() if backfill.ended_at is None else "",
    }
    return render(request, "runs/backfill.html", context)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    backfill = get_object_or_404(Backfill, pk=pk)
    if not running.cancel(backfill):
        messages.info(request, "The backfill had ended already.")
    return redirect(backfill)
