"""The pages that ask where a row came from, or where a line went, and show the answer."""

import json
from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

import engine
from mrweb.accounts import gate
from mrweb.runs.execution import queue, tracing
from mrweb.runs.models import Run, Trace
from mrweb.runs.results import downloads

FORMATS = {"spreadsheet_csv": "CSV", "jsonl": "JSON Lines", "parquet": "Parquet"}


class QuestionForm(forms.Form):
    output = forms.CharField(required=False, max_length=1000)
    row = forms.IntegerField(required=False, min_value=1, max_value=2**53)
    rounds = forms.IntegerField(required=False, min_value=1, max_value=100_000)
    file = forms.CharField(required=False, max_length=4000, strip=False)
    line = forms.IntegerField(required=False, min_value=1, max_value=2**53)

    def question(self) -> dict[str, Any] | None:
        given = {k: v for k, v in self.cleaned_data.items() if v} if self.is_valid() else {}
        return given if given.keys() - {"rounds"} in ({"output", "row"}, {"file", "line"}) else None


def may_trace(user: gate.Anyone, run: Run) -> bool:
    """A trace runs the run's code again, which a viewer may not do."""
    has_code = engine.edit.code_steps(json.loads(run.document))
    return gate.allows(user, gate.Role.EDITOR if has_code else gate.Role.VIEWER)


@gate.needs(gate.Role.VIEWER)
@require_POST
def start(request: HttpRequest, pk: int) -> HttpResponse:
    run, user = get_object_or_404(Run, pk=pk), gate.user_of(request)
    if not may_trace(user, run):
        raise PermissionDenied("A trace would run this workflow's code, which takes an editor.")
    question = QuestionForm(request.POST).question()
    if question is None or run.active:
        messages.error(request, "Pick a row, or a file and a line, of a run that has ended.")
        return redirect(run)
    with transaction.atomic():
        # One at a time for each person, so that nobody's clicks hold up the runs.
        tracing.end(Trace.objects.filter(created_by=user), Run.Status.CANCELLED)
        trace = Trace.objects.create(run=run, created_by=user, question=json.dumps(question))
        transaction.on_commit(partial(queue.enqueue, trace.pk, "trace"))
    return redirect(trace)


@require_safe
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    trace = get_object_or_404(Trace.objects.select_related("run"), pk=pk)
    if "status" in request.GET:
        return JsonResponse({"status": trace.status})
    question, answer = json.loads(trace.question), json.loads(trace.answer)
    context = {
        "trace": trace,
        "run": trace.run,
        "question": question,
        "further": question | {"rounds": question.get("rounds", 1) + 1},
        "answer": answer,
        "reached": answer and list(answer["reached"].items()),
        "is_active": trace.status in Run.ACTIVE,
        "obstacle": queue.obstacle() if trace.status == Run.Status.QUEUED else "",
        "may_trace": may_trace(request.user, trace.run),
        "may_cancel": _may_cancel(request, trace),
        "formats": FORMATS,
    }
    return render(request, "runs/trace.html", context)


def _may_cancel(request: HttpRequest, trace: Trace) -> bool:
    return trace.created_by_id == request.user.pk or gate.allows(request.user, gate.Role.EDITOR)


@gate.needs(gate.Role.VIEWER)
@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    trace = get_object_or_404(Trace, pk=pk)
    if not _may_cancel(request, trace):
        raise PermissionDenied("Only an editor can cancel someone else's trace.")
    tracing.end(Trace.objects.filter(pk=pk), Run.Status.CANCELLED)
    return redirect(trace)


@require_safe
def download(request: HttpRequest, pk: int) -> HttpResponseBase:
    trace = get_object_or_404(Trace, pk=pk, status=Run.Status.SUCCEEDED)
    chosen, count = request.GET.get("format", "spreadsheet_csv"), json.loads(trace.answer)["lines"]
    if chosen not in FORMATS or not trace.folder.exists():
        raise Http404
    lines = engine.lines_output(trace.folder, count, settings.FILE_UPLOAD_TEMP_DIR)
    response = downloads.respond(request, lines, chosen)
    file = f"lines.{downloads.FORMATS[chosen][0]}"
    response["Content-Disposition"] = content_disposition_header(True, file) or ""
    return response
