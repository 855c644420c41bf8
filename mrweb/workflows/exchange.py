"""Workflows as files: import and export."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

import engine
from mrweb.datasets.resolving import resolve_draft
from mrweb.workflows.library import Library
from mrweb.workflows.models import Document, Workflow
from mrweb.workflows.saving import check_storable


def read(text: str) -> Document:
    document = engine.text.parse(text)
    check_storable(document)
    return document


def without_layout(document: Document) -> Document:
    return {key: value for key, value in document.items() if key != "layout"}


def as_text(workflow: Workflow, draft: Document) -> str:
    """A draft of the workflow as YAML, with the workflow's comments."""
    check_storable(draft)
    return engine.patching.patched(workflow.yaml_source, without_layout(draft))


def download(workflow: Workflow) -> HttpResponse:
    """With its chains and its datasets' reading options, so that `mrweb run` does the same."""
    made = Library().bundle(document := workflow.document())
    document = document if made.problems else made.document
    resolved, locations, _ = resolve_draft(document)
    for name in locations:
        document["inputs"][name] |= resolved["inputs"][name]
    file = f"{slugify(workflow.name) or 'workflow'}.yaml"
    return HttpResponse(
        engine.patching.patched(workflow.yaml_source, document),
        content_type="application/yaml; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, file)},
    )
