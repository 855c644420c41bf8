"""Combining saved workflows into a new one. What that saves is the planner's word."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from engine import WorkflowError, combining
from mrweb.accounts.models import User
from mrweb.workflows import inspecting
from mrweb.workflows.library import Library
from mrweb.workflows.models import Document, Workflow, to_text
from mrweb.workflows.saving import save_document

COMBINED = "Combined from"
#: The same request within this time is a second click.
_REPEATED = timedelta(minutes=1)


@dataclass(frozen=True)
class Planned:
    """A valid workflow, and the bytes that a run of it reads."""

    bundle: Document
    bytes_read: int


def planned(document: Document) -> Planned:
    """Raises ValidationError, with its first problem, for a draft."""
    answer = inspecting.describe(document)
    if answer["problems"]:
        raise ValidationError(inspecting.worded(answer["problems"][0]))
    return Planned(Library().bundle(document).document, answer["plan"]["bytes_read"])


def combine(name: str, bundles: Sequence[Document]) -> Document:
    sources = ", ".join(each.get("name") or "an untitled workflow" for each in bundles)
    head = {"format": 1, "name": name, "description": f"{COMBINED} {sources}."}
    try:
        return head | combining.combine(bundles)
    except WorkflowError as error:
        raise ValidationError(str(error)) from error


def save_combined(user: User, name: str, workflows: Sequence[Workflow]) -> Workflow:
    chosen = Workflow.objects.filter(pk__in=[each.pk for each in workflows]).order_by("pk")
    with transaction.atomic():
        documents = [workflow.document() for workflow in chosen.select_for_update()]
    bundles = []
    for workflow, document in zip(chosen, documents, strict=False):
        try:
            bundles.append(planned(document).bundle)
        except ValidationError as error:
            raise ValidationError(f"Finish {workflow} first: {error.messages[0]}") from error
    combined = combine(name, bundles)
    if problems := inspecting.describe(combined)["problems"]:
        raise ValidationError(f"These can't be combined: {inspecting.worded(problems[0])}")
    with transaction.atomic():
        list(chosen.select_for_update())  # a second click waits here for the first
        recent = Workflow.objects.filter(
            created_by=user, name=name, created_at__gt=timezone.now() - _REPEATED
        )
        same = (each for each in recent if to_text(each.document()) == to_text(combined))
        return next(same, None) or save_document(user, combined, note="Combined", sources=bundles)
