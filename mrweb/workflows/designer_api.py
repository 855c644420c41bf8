"""The designer's private endpoints. Those that take no draft serve viewers too."""

import functools
from typing import Any, Literal

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema

from engine import InputSpec, design, edit
from mrweb.accounts import gate
from mrweb.connections.models import Connection
from mrweb.datasets.models import Dataset
from mrweb.runs.models import Run
from mrweb.workflows import (
    bad_records,
    exchange,
    inspecting,
    library,
    library_changes,
    partial_runs,
)
from mrweb.workflows.inspecting import Answer
from mrweb.workflows.models import Document, LibraryFile, Workflow
from mrweb.workflows.saving import check_storable, save_document

router = Router()
get = functools.partial(router.get, include_in_schema=False)
post = functools.partial(router.post, include_in_schema=False)


class Draft(Schema):
    document: Document


class PreviewIn(Draft):
    job: str
    step: int | None = Field(None, ge=0)
    run_code: bool = False
    inner: int | None = Field(None, ge=0)


class TrialIn(Draft):
    job: str
    step: int = Field(ge=0)


class RenameIn(Draft):
    kind: Literal["column", "parameter", "counter"]
    old: str
    new: str
    job: str = ""
    #: For a column: the first step that gets it, and the document before it had its new name.
    start: int = Field(0, ge=0)
    before: Document = {}


class ExcerptIn(Draft):
    job: str
    step: int | None = Field(None, ge=0)


class Text(Schema):
    text: str


class ChainIn(Schema):
    name: str = Field(max_length=100)
    steps: list[Any] = Field(min_length=1)


class ChainDraft(Schema):
    document: ChainIn


@functools.cache
def _catalog() -> Answer:
    return design.catalog() | {"input": InputSpec.model_json_schema()}


@get("/catalog")
def catalog(request: HttpRequest) -> Answer:
    return _catalog()


@get("/datasets")
def datasets(request: HttpRequest) -> list[dict[str, Any]]:
    rows = Dataset.objects.order_by("name")
    return [{"name": row.name, "url": row.get_absolute_url()} for row in rows]


@get("/connections")
def connections(request: HttpRequest) -> list[dict[str, Any]]:
    shown = ("id", "name", "has_tables", "writable", "root")
    return [
        {key: getattr(row, key) for key in shown} | {"url": row.get_absolute_url()}
        for row in Connection.objects.defer("url")
    ]


@get("/chains")
def chains(request: HttpRequest) -> list[dict[str, Any]]:
    files = (file for file in LibraryFile.objects.all() if library.holds_chains(file.path))
    return [
        {
            "name": name,
            "file": file.path,
            "url": file.get_absolute_url(),
            "description": str(edit.section(chain).get("description") or ""),
            "params": edit.section(chain, "params"),
        }
        for file in files
        for name, chain in library.chains_in(file.text).items()
    ]


@post("/{int:id}/chain")
def save_chain(request: HttpRequest, id: int, body: ChainDraft) -> Answer:
    """Makes some steps of this workflow a chain of the library."""
    workflow = get_object_or_404(Workflow, pk=id)
    chain = body.document
    file = library_changes.save_chain(gate.user_of(request), chain.name, chain.steps, workflow)
    return {"file": file.path}


@post("/describe")
def describe(request: HttpRequest, body: Draft) -> Answer:
    return inspecting.describe(body.document)


@post("/parse")
def parse(request: HttpRequest, body: Text) -> Answer:
    return {"document": exchange.read(body.text)}


@post("/rename")
def rename(request: HttpRequest, body: RenameIn) -> Answer:
    """The draft, in which all that used the old name has the new one."""
    draft, names = body.document, (body.old, body.new)
    check_storable(draft)
    if body.kind == "parameter":
        return {"document": design.rename_parameter(draft, *names)}
    if body.kind == "counter":
        return {"document": design.rename_counter(draft, body.job, *names)}
    return {"document": inspecting.rename_column(draft, body.before, body.job, body.start, *names)}


@get("/{int:id}/describe")
def describe_saved(request: HttpRequest, id: int) -> Answer:
    return inspecting.describe(get_object_or_404(Workflow, pk=id).document())


@get("/{int:id}/text")
def text_saved(request: HttpRequest, id: int) -> Answer:
    workflow = get_object_or_404(Workflow, pk=id)
    return {"text": exchange.as_text(workflow, workflow.document())}


@post("/{int:id}/text")
def text_of_draft(request: HttpRequest, id: int, body: Draft) -> Answer:
    return {"text": exchange.as_text(get_object_or_404(Workflow, pk=id), body.document)}


@router.put("/{int:id}/text", include_in_schema=False)
def keep_text(request: HttpRequest, id: int, body: Text) -> Answer:
    """Keeps a text for its comments. What the workflow says changes only by a save."""
    exchange.read(body.text)
    Workflow.objects.filter(pk=get_object_or_404(Workflow, pk=id).pk).update(source=body.text)
    return {}


@get("/{int:id}/version")
def current_version(request: HttpRequest, id: int) -> int:
    return get_object_or_404(Workflow.objects.only("version"), pk=id).version


@post("/{int:id}/copy")
def save_copy(request: HttpRequest, id: int, body: Draft) -> Answer:
    """Saves a draft of this workflow, which may have been deleted, as a new one."""
    sources = [workflow.document() for workflow in Workflow.objects.filter(pk=id)]
    copy = save_document(gate.user_of(request), body.document, sources=sources)
    return {"id": copy.pk, "url": copy.get_absolute_url()}


@get("/{int:id}/preview")
def preview_saved(request: HttpRequest, id: int, job: str, step: int | None = None) -> Answer:
    return inspecting.preview(get_object_or_404(Workflow, pk=id).document(), job, step)


@post("/{int:id}/preview")
def preview(request: HttpRequest, id: int, body: PreviewIn) -> Answer:
    workflow = get_object_or_404(Workflow, pk=id)
    if body.run_code:
        user = gate.user_of(request)
        return inspecting.preview_code(
            user, workflow, body.document, body.job, body.step, body.inner
        )
    return inspecting.preview(body.document, body.job, body.step, body.inner)


@post("/{int:id}/run-to")
def run_to(request: HttpRequest, id: int, body: ExcerptIn) -> Answer:
    workflow = get_object_or_404(Workflow, pk=id)
    user = gate.user_of(request)
    run, output = partial_runs.submit(user, workflow, body.document, body.job, body.step)
    return {"id": run.pk, "url": run.get_absolute_url(), "output": output}


@post("/runs/{int:run_id}/set-aside")
def set_aside(request: HttpRequest, run_id: int) -> Answer:
    run = get_object_or_404(Run, pk=run_id)
    return {"url": bad_records.allow_and_rerun(gate.user_of(request), run).get_absolute_url()}


@post("/{int:id}/trial")
def trial(request: HttpRequest, id: int, body: TrialIn) -> Answer:
    workflow = get_object_or_404(Workflow, pk=id)
    return inspecting.trial(gate.user_of(request), workflow, body.document, body.job, body.step)
