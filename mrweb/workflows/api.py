from datetime import datetime
from typing import Annotated, Any, Self

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate
from pydantic import model_validator

from mrweb.accounts import gate
from mrweb.workflows import designer_api, exchange, inspecting, saving, syncing
from mrweb.workflows.models import Document, Revision, Workflow

router = Router(tags=["workflows"])
sync_router = Router(tags=["push and pull"])
routers = {"designer": designer_api.router, "sync": sync_router}

Version = Annotated[int, Field(ge=0, lt=2**31)]
UNLESS_CURRENT = "Answer 409 unless this is still the workflow's version."
YAML_FILE = {"description": "The workflow", "content": {"application/yaml": {}}}


class WorkflowSummary(Schema):
    id: int
    name: str
    description: str
    version: int
    url: str = Field(description="The workflow's page in the designer.")
    created_at: datetime
    updated_at: datetime

    @staticmethod
    def resolve_url(workflow: Workflow) -> str:
        return workflow.get_absolute_url()


class WorkflowOut(WorkflowSummary):
    document: Document


class WorkflowIn(Schema):
    document: Document | None = Field(None, description="The workflow, which may be a draft.")
    text: str | None = Field(None, description="The same as YAML or JSON text.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.document is None) == (self.text is None):
            raise ValueError("Give either document or text.")
        return self

    def read(self) -> Document:
        return exchange.read(self.text or "") if self.document is None else self.document


class WorkflowChange(WorkflowIn):
    version: Version | None = Field(None, description=UNLESS_CURRENT)
    amend: bool = Field(
        False,
        description="For autosaves: lets this save replace the revision of `version`, if you made "
        "that in the last two minutes and this one discards none of it.",
    )


class RevisionSummary(Schema):
    version: int
    author: str | None
    note: str
    changes: str
    saved_at: datetime

    @staticmethod
    def resolve_author(revision: Revision) -> str | None:
        return revision.author.get_username() if revision.author else None


class RevisionOut(RevisionSummary):
    document: Document


class ProblemOut(Schema):
    path: list[str | int]
    where: str
    message: str


class CheckOut(Schema):
    valid: bool
    problems: list[ProblemOut]


@router.get("", response=list[WorkflowSummary])
@paginate
def list_workflows(request: HttpRequest, search: str = "") -> QuerySet[Workflow]:
    """The most recently changed first. `search` looks in names and descriptions."""
    return Workflow.matching(search)


@router.post("", response={201: WorkflowOut})
def create_workflow(request: HttpRequest, body: WorkflowIn) -> Status[Workflow]:
    return Status(201, saving.save_document(gate.user_of(request), body.read(), text=body.text))


@router.get("/{int:id}", response=WorkflowOut)
def get_workflow(request: HttpRequest, id: int) -> Workflow:
    return get_object_or_404(Workflow, pk=id)


@router.put("/{int:id}", response=WorkflowOut)
def replace_workflow(request: HttpRequest, id: int, body: WorkflowChange) -> Workflow:
    """What it replaces stays in a revision."""
    user, workflow = gate.user_of(request), get_object_or_404(Workflow, pk=id)
    return saving.save_document(
        user, body.read(), workflow, version=body.version, amend=body.amend, text=body.text
    )


@router.delete("/{int:id}", response={204: None})
def delete_workflow(request: HttpRequest, id: int) -> Status[None]:
    get_object_or_404(Workflow, pk=id).delete()
    return Status(204, None)


@router.get("/{int:id}/export", openapi_extra={"responses": {200: YAML_FILE}})
def export_workflow(request: HttpRequest, id: int) -> HttpResponse:
    """YAML for `mrweb run`, with its chains, its code and each dataset's reading options."""
    return exchange.download(get_object_or_404(Workflow, pk=id))


@router.get("/{int:id}/check", response=CheckOut)
def check_workflow(request: HttpRequest, id: int) -> dict[str, Any]:
    """What would keep the workflow from running."""
    problems = inspecting.describe(get_object_or_404(Workflow, pk=id).document())["problems"]
    return {"valid": not problems, "problems": problems}


@router.get("/{int:id}/revisions", response=list[RevisionSummary])
@paginate
def list_revisions(request: HttpRequest, id: int) -> QuerySet[Revision]:
    return get_object_or_404(Workflow, pk=id).revisions.select_related("author").defer("text")


@router.get("/{int:id}/revisions/{int:version}", response=RevisionOut)
def get_revision(request: HttpRequest, id: int, version: int) -> Revision:
    return _revision(id, version)


@router.post("/{int:id}/revisions/{int:version}/restore", response=WorkflowOut)
def restore_revision(
    request: HttpRequest, id: int, version: int, over: Version | None = None
) -> Workflow:
    """Saves the revision's document as a new version; with `over`, only over that version."""
    return saving.restore(gate.user_of(request), _revision(id, version), over)


@sync_router.post("/push", response=list[syncing.Pushed])
def push(request: HttpRequest, body: syncing.Push) -> list[syncing.Pushed]:
    """Creates or updates workflows by name, with the files that they name: all of them, or none."""
    return syncing.push(gate.user_of(request), body)


@sync_router.get("/pull", response=syncing.Pull)
def pull(request: HttpRequest, path: str, name: str | None = None) -> syncing.Pull:
    """A workflow as a file at `path`, with its comments, and the files that it names."""
    return syncing.pull(path, name)


def _revision(id: int, version: int) -> Revision:
    return get_object_or_404(get_object_or_404(Workflow, pk=id).revisions, version=version)
