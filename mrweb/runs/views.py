from itertools import islice

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from mrweb.accounts import gate
from mrweb.runs import live, slots
from mrweb.runs.execution import queue
from mrweb.runs.forms import CombineForm, RunFilter, ScheduleForm
from mrweb.runs.models import Run, Schedule
from mrweb.runs.traces import may_trace
from mrweb.workflows import combining, suggestions
from mrweb.workflows.models import Workflow

PAGE = 50


@require_safe
def run_list(request: HttpRequest) -> HttpResponse:
    form = RunFilter(request.GET)
    page = Paginator(form.narrow(Run.objects.listed()), PAGE).get_page(request.GET.get("page"))
    context = {
        "form": form,
        "page": page,
        "longest": max((run.seconds or 0 for run in page), default=0),
        "obstacle": queue.obstacle(),
    }
    return render(request, "runs/list.html", context)


@require_safe
def run_detail(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("created_by"), pk=pk)
    state = live.LiveRun.model_validate(live.state(run)).model_dump()
    earlier = Run.objects.filter(workflow=run.workflow_id or 0, pk__lt=pk, status="succeeded")
    context = {
        "run": run,
        "state": state,
        "may_trace": may_trace(request.user, run),
        "earlier": None if run.active else earlier.values_list("pk", flat=True).first(),
    }
    return render(request, "runs/detail.html", context)


@require_safe
def schedule_list(request: HttpRequest) -> HttpResponse:
    last = Run.objects.filter(schedule=OuterRef("pk")).order_by("-slot")[:1]
    schedules = Schedule.objects.select_related("workflow").annotate(
        last_run=Subquery(last.values("pk")), last_status=Subquery(last.values("status"))
    )
    if workflow := _chosen_workflow(request):
        schedules = schedules.filter(workflow=workflow)
    context = {
        "page": Paginator(schedules, PAGE).get_page(request.GET.get("page")),
        "workflow": workflow,
        "choices": Workflow.objects.only("name").order_by(Lower("name")),
    }
    return render(request, "runs/schedules.html", context)


@gate.needs(gate.Role.EDITOR)
def schedule_new(request: HttpRequest) -> HttpResponse:
    if (workflow := _chosen_workflow(request)) is None:
        return redirect("runs:schedules")
    return _edit(request, Schedule(workflow=workflow, created_by=gate.user_of(request)))


@gate.needs(gate.Role.EDITOR)
def schedule_edit(request: HttpRequest, pk: int) -> HttpResponse:
    return _edit(request, get_object_or_404(Schedule, pk=pk))


@require_POST
def schedule_delete(request: HttpRequest, pk: int) -> HttpResponse:
    get_object_or_404(Schedule, pk=pk).delete()
    messages.success(request, "The schedule is deleted. Its runs are kept.")
    return redirect("runs:schedules")


@transaction.atomic
def _edit(request: HttpRequest, schedule: Schedule) -> HttpResponse:
    form = ScheduleForm(request.POST if request.method == "POST" else None, instance=schedule)
    valid = form.is_valid()
    if valid and "preview" not in request.POST:
        form.save()
        messages.success(request, "The schedule is saved.")
        return redirect("runs:schedules")
    upcoming = []
    if valid or (schedule.pk and not form.is_bound):
        following = slots.following(schedule.cron, schedule.time_zone, timezone.now())
        upcoming = [
            (slot, slots.fill(schedule.param_values, slot, schedule.time_zone))
            for slot in islice(following, 5)
        ]
    context = {"form": form, "schedule": schedule, "upcoming": upcoming}
    return render(request, "runs/schedule.html", context)


def _chosen_workflow(request: HttpRequest) -> Workflow | None:
    form = RunFilter(request.GET)
    return form.cleaned_data["workflow"] if form.is_valid() else None


@gate.needs(gate.Role.EDITOR)
def combine(request: HttpRequest) -> HttpResponse:
    form = CombineForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            return redirect(combining.save_combined(gate.user_of(request), **form.cleaned_data))
        except ValidationError as error:
            form.add_error(None, error)
    workflows = list(Workflow.objects.order_by(Lower("name"), "pk"))
    context = {
        "form": form,
        "choices": workflows,
        "chosen": request.POST.getlist("workflows"),
        "suggestions": suggestions.suggest(workflows),
    }
    return render(request, "runs/combine.html", context)
