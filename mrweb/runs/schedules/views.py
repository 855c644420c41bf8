from itertools import islice

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Count, ExpressionWrapper, fields
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from mrweb.accounts import gate
from mrweb.runs import slots, strips
from mrweb.runs.forms import chosen_workflow
from mrweb.runs.models import Backfill, Schedule
from mrweb.runs.models.schedules import STUCK
from mrweb.runs.schedules.forms import ScheduleForm
from mrweb.workflows.models import Workflow

PAGE = 50
ENDED_BACKFILLS = 5
UPCOMING = 5


@require_safe
def schedule_list(request: HttpRequest) -> HttpResponse:
    workflow = chosen_workflow(request)
    only = {"workflow": workflow} if workflow else {}
    schedules = (
        Schedule.objects.filter(**only)
        .select_related("workflow", "after", "dataset")
        .annotate(waiting=Count("cues"), stuck=ExpressionWrapper(STUCK, fields.BooleanField()))
        .order_by("-stuck", "-enabled", "next_slot", "pk")
    )
    page = Paginator(schedules, PAGE).get_page(request.GET.get("page"))
    backfills = Backfill.objects.counted().filter(**only)
    context = {
        "page": page,
        "strips": strips.of(page),
        "troubles": strips.troubles(),
        "backfills": [
            *backfills.filter(ended_at=None),
            *backfills.exclude(ended_at=None)[:ENDED_BACKFILLS],
        ],
        "workflow": workflow,
        "choices": Workflow.objects.only("name").order_by(Lower("name")),
    }
    return render(request, "runs/schedules.html", context)


@gate.needs(gate.Role.EDITOR)
def schedule_new(request: HttpRequest) -> HttpResponse:
    if (workflow := chosen_workflow(request)) is None:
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
    is_understood = valid or (schedule.pk and not form.is_bound and not schedule.problem)
    upcoming = []
    if is_understood and schedule.cron:
        following = slots.following(schedule.cron, schedule.time_zone, timezone.now())
        upcoming = [
            (slot, slots.fill(schedule.param_values, slot, schedule.time_zone, schedule.cron))
            for slot in islice(following, UPCOMING)
        ]
    context = {
        "form": form,
        "schedule": schedule,
        "is_understood": is_understood,
        "upcoming": upcoming,
        "channels": Workflow.objects.filter(pk=schedule.workflow_id)
        .exclude(alert_rule__channels=None)
        .values_list("alert_rule__channels__name", flat=True),
    }
    return render(request, "runs/schedule.html", context)
