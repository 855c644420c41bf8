import json
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from engine import design
from mrweb.accounts import gate
from mrweb.connections.models import Connection
from mrweb.datasets import previews, store, usage
from mrweb.datasets.forms import TYPES, AboutForm, OptionsForm
from mrweb.datasets.models import Dataset, validate_options
from mrweb.workflows import children
from mrweb.workflows.models import workflows_using

PAGE_SIZE = 50


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    children.for_previews.warm()  # an upload leads straight to a preview
    query = request.GET.get("q", "").strip()
    datasets = Dataset.objects.filter(name__icontains=query)
    datasets = datasets.select_related("created_by", "connection", "workflow")
    page = Paginator(datasets, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"page": page, "query": query, "folders": settings.DATASET_FOLDERS, **_limits()}
    context["connections"] = Connection.objects.defer("url")
    return render(request, "datasets/list.html", context)


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    """Posted options are shown over the preview, and stored only by the Save button."""
    dataset = get_object_or_404(Dataset, pk=pk)
    if "choose" in request.POST:
        return _choose(request, dataset)
    form = OptionsForm(dataset, request.POST if request.method == "POST" else None)
    if form.is_valid() and "save" in request.POST:
        dataset.options = form.cleaned_data
        dataset.save(update_fields=["options_json"])
        messages.success(request, "The reading options are saved.")
        return redirect(dataset)
    return _page(request, dataset, form, AboutForm(instance=dataset, auto_id="about_%s"))


def _page(
    request: HttpRequest, dataset: Dataset, form: OptionsForm, about: AboutForm
) -> HttpResponse:
    options = form.cleaned_data if form.is_valid() else dataset.options
    preview = previews.preview(dataset, options)
    form.show_detected(preview.detected)
    if not gate.allows(request.user, gate.Role.EDITOR):
        for field in form.fields.values():
            field.disabled = True
    shown = [_column(c.name, c.type, form) for c in preview.columns[: design.FIRST_COLUMNS]]
    others = form.types.keys() - {column["name"] for column in shown}
    is_silent = dataset.connection and preview.error  # listing it might take a minute to fail
    files = Paginator(() if is_silent else store.current_files(dataset), 10).get_page(
        request.GET.get("page")
    )
    naming = usage.workflows_naming(dataset.name, (file.name for file in files))
    context = {
        "dataset": dataset,
        "form": form,
        "preview": preview,
        "columns": shown,
        "other_columns": [_column(name, "", form) for name in form.types if name in others],
        "unsaved": options != dataset.options,
        "files": files,
        "listed": [(file, naming[file.name]) for file in files],
        "workflows": workflows_using(dataset.name),
        "about": about,
    }
    return render(request, "datasets/detail.html", context | _limits())


def _choose(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    """Stores the options of the reading that answers a question."""
    try:
        validate_options(request.POST["choose"])
    except ValidationError as error:
        messages.error(request, error.messages[0])
    else:
        dataset.options = json.loads(request.POST["choose"])
        dataset.save(update_fields=["options_json"])
        messages.success(request, "Your choice is saved with the reading options.")
    return redirect(dataset)


@require_POST
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    about = AboutForm(request.POST, instance=get_object_or_404(Dataset, pk=pk), auto_id="about_%s")
    if not about.is_valid():
        stored = get_object_or_404(Dataset, pk=pk)  # the form has changed its own
        return _page(request, stored, OptionsForm(stored), about)
    with transaction.atomic():
        usage.follow_rename(gate.user_of(request), about.old_name, about.save().name)
    return redirect("datasets:detail", pk)


@require_POST
def remove_file(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    try:
        store.remove_file(dataset, request.POST.get("name", ""))
    except ValidationError as error:
        messages.error(request, error.messages[0])
    return redirect(dataset)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    typed = request.POST.get("name") == dataset.name
    try:
        usage.require_unused(dataset.name, "Type its name to delete it anyway.", force=typed)
    except usage.InUse as error:
        messages.error(request, error.messages[0])
        return redirect(dataset)
    dataset.delete()
    messages.success(request, f"The dataset {dataset.name} is deleted.")
    return redirect("datasets:list")


def _column(name: str, type_: str, form: OptionsForm) -> dict[str, Any]:
    declared = form.types.get(name, "")
    return {
        "name": name,
        "type": type_.lower(),
        "declared": declared,
        "choices": TYPES if declared in ("", *TYPES) else [declared, *TYPES],
    }


def _limits() -> dict[str, int]:
    return {"max_bytes": settings.MAX_UPLOAD, "max_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES}
