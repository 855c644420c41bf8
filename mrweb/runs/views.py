from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe
from ninja.errors import HttpError

from mrweb.accounts import gate
from mrweb.runs import live
from mrweb.runs.execution import queue
from mrweb.runs.forms import CombineForm, RunFilter, SeenForm
from mrweb.runs.models import Output, Run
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
        "unseen": form.narrow(Run.objects.unseen()).count(),
        "shown_at": timezone.now().isoformat(),
    }
    return render(request, "runs/list.html", context)


@require_safe
def run_detail(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("created_by"), pk=pk)
    live.note_seen(run)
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
def latest(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    """An output of a workflow's latest success, at an address that stays."""
    workflow = get_object_or_404(Workflow, pk=pk)
    context: dict[str, object] = {"workflow": workflow, "name": name}
    try:
        output = Output.of_latest(workflow.runs.latest_success(), name)
    except HttpError as error:
        return render(request, "runs/latest.html", context | {"error": error}, status=404)
    run = Run.objects.get(pk=output.run_id)
    failures = workflow.runs.listed().filter(status=Run.Status.FAILED, as_of=None, pk__gt=run.pk)
    context |= {
        "name": output.name,
        "run": run,
        "failed": failures.first(),
        "state": live.LiveRun.model_validate(live.state(run)).model_dump(),
        "may_trace": may_trace(request.user, run),
        "address": request.build_absolute_uri(
            reverse("api:download_latest", args=[pk, output.name])
        ),
    }
    return render(request, "runs/latest.html", context)


@require_POST
def mark_seen(request: HttpRequest) -> HttpResponse:
    """Those that the list showed, and none that has failed since."""
    form = SeenForm(request.POST)
    if form.is_valid():
        shown = RunFilter(request.GET).narrow(Run.objects.unseen())
        count = shown.filter(ended_at__lte=form.cleaned_data["until"]).update(seen=True)
        messages.success(request, f"{count:,} failure{pluralize(count)} marked as seen.")
    return redirect(f"{reverse('runs:list')}?{request.GET.urlencode()}")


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
