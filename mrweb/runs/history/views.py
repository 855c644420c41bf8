import difflib
import json
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from ninja.errors import HttpError

import engine
from mrweb.runs.history.trends import trends
from mrweb.runs.models import Json, Output, Run
from mrweb.workflows import changes
from mrweb.workflows.models import Workflow

RUNS = 60
_LINE_KINDS = {"+": "added", "-": "removed", "@": "gap"}


class Pair(forms.Form):
    before = forms.ModelChoiceField(Run.objects.exclude(status__in=Run.ACTIVE))
    after = forms.ModelChoiceField(Run.objects.exclude(status__in=Run.ACTIVE))


@require_safe
def history(request: HttpRequest, pk: int) -> HttpResponse:
    workflow = get_object_or_404(Workflow, pk=pk)
    runs = list(
        Run.objects.listed().filter(workflow=workflow).exclude(status__in=Run.ACTIVE)[:RUNS]
    )
    context = {"workflow": workflow, "runs": runs, "trends": trends(runs[::-1])}
    return render(request, "runs/history.html", context)


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    if not (form := Pair(request.GET)).is_valid():
        raise Http404
    before, after = form.cleaned_data["before"], form.cleaned_data["after"]
    old, new = ({o.name: o for o in run.outputs.select_related("run")} for run in (before, after))
    outputs = [(name, old.get(name), new.get(name)) for name in new | old]
    outputs = [own for own in outputs if any(o and (o.rows or not o.rejects) for o in own[1:])]
    shared = [name for name, earlier, later in outputs if earlier and later]
    chosen = request.GET.get("output")
    chosen = chosen if chosen in shared else next(iter(shared), None)
    documents = [json.loads(run.document) | {"layout": None} for run in (before, after)]
    context = {
        "before": before,
        "after": after,
        "params": _params(_values(before, documents[0]), _values(after, documents[1])),
        "summary": changes.summarise(*documents),
        "lines": _lines(*documents),
        "outputs": outputs,
        "chosen": chosen,
        **(_rows(old[chosen], new[chosen]) if chosen else {}),
    }
    return render(request, "runs/compare.html", context)


def _values(run: Run, document: Json) -> Json:
    declared = engine.edit.section(document, "params")
    try:
        return engine.resolve_params(declared, run.param_values)
    except engine.WorkflowError:  # which is why that run failed
        return declared | run.param_values


def _params(old: Json, new: Json) -> list[tuple[str, object, object]]:
    return [
        (name, old.get(name), new.get(name)) for name in new | old if old.get(name) != new.get(name)
    ]


def _lines(*documents: Json) -> list[tuple[str, str]]:
    old, new = (
        engine.text.dump({k: v for k, v in document.items() if k != "layout"}).splitlines()
        for document in documents
    )
    lines = list(difflib.unified_diff(old, new, lineterm=""))[3:]
    return [(_LINE_KINDS.get(line[0], ""), "…" if line[0] == "@" else line) for line in lines]


def _rows(old: Output, new: Output) -> dict[str, Any]:
    try:
        found = new.open().differences(old.open())
    except (engine.OutputError, HttpError) as error:
        return {"trouble": str(error)}
    width = len(found.columns)
    return {
        "found": found,
        "unshared": [c for c in new.columns | old.columns if c not in found.columns],
        "changed": [list(zip(row[:width], row[width:], strict=True)) for row in found.changed.rows],
        "one_sided": [("added", found.added), ("removed", found.removed)],
    }
