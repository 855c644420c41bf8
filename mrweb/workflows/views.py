from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from mrweb.accounts import gate
from mrweb.runs import strips
from mrweb.workflows import children, examples
from mrweb.workflows.forms import ImportForm, StartForm
from mrweb.workflows.models import NAME_LENGTH, Workflow, to_text
from mrweb.workflows.saving import save_document

PAGE_SIZE = 25


def workflow_list(request: HttpRequest) -> HttpResponse:
    search = request.GET.get("q", "")
    workflows = Workflow.matching(search).annotate(job_count=Count("jobs"))
    ordered = workflows.order_by("-updated_at", "-pk")
    page = Paginator(ordered, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "search": search,
        "strips": strips.of(page),
        "troubles": strips.troubles(),
    }
    return render(request, "workflows/list.html", context)


@gate.needs(gate.Role.EDITOR)
def new(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _gallery(request, start=StartForm(initial={"dataset": request.GET.get("dataset")}))
    form = StartForm(request.POST)
    if not form.is_valid():
        return _gallery(request, start=form)
    return redirect(save_document(gate.user_of(request), form.document()))


@require_POST
def import_file(request: HttpRequest) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES)
    if form.is_valid():
        try:
            document, text = form.cleaned_data["file"]
            return redirect(
                save_document(gate.user_of(request), document, note="Imported", text=text)
            )
        except PermissionDenied as error:
            form.add_error("file", ValidationError(str(error)))
    return _gallery(request, upload=form)


@require_POST
def from_example(request: HttpRequest, name: str) -> HttpResponse:
    if name not in examples.gallery():
        raise Http404
    return redirect(examples.create(gate.user_of(request), examples.gallery()[name]))


def _gallery(
    request: HttpRequest, start: StartForm | None = None, upload: ImportForm | None = None
) -> HttpResponse:
    cards = examples.gallery().values()
    context = {"start": start or StartForm(), "upload": upload or ImportForm(), "cards": cards}
    return render(request, "workflows/new.html", context)


@never_cache  # Back would show a cached page's old document
def designer(request: HttpRequest, pk: int) -> HttpResponse:
    workflow = get_object_or_404(Workflow, pk=pk)
    user = gate.user_of(request)
    children.for_checks.warm()
    children.for_previews.warm()
    page = {
        "id": workflow.pk,
        "version": workflow.version,
        # As text, because JSON.parse would reorder numeric keys and round big integers.
        "document": to_text(workflow.document()),
        "canEdit": gate.allows(user, gate.Role.EDITOR),
        "canCode": gate.allows(user, gate.Role.CODER),
        "hasComments": "#" in workflow.yaml_source,
        "urls": {
            "api": reverse("api:api-root"),
            "workflows": reverse("workflows:list"),
            "datasets": reverse("datasets:list"),
            "runs": f"{reverse('runs:list')}?workflow={workflow.pk}",
            "schedule": f"{reverse('runs:schedule_new')}?workflow={workflow.pk}",
        },
    }
    return render(request, "workflows/designer.html", {"workflow": workflow, "page": page})


@require_POST
def duplicate(request: HttpRequest, pk: int) -> HttpResponse:
    workflow = get_object_or_404(Workflow, pk=pk)
    saved = workflow.document()
    copy = saved | {"name": f"Copy of {workflow}"[:NAME_LENGTH]}
    return redirect(
        save_document(
            gate.user_of(request), copy, note="Duplicated", sources=[saved], text=workflow.source
        )
    )


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    workflow = get_object_or_404(Workflow, pk=pk)
    workflow.delete()
    messages.success(request, f"Deleted {workflow}.")
    return redirect("workflows:list")
