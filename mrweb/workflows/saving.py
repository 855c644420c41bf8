"""The one way in which a workflow changes: through the gate, as a new version."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.workflows.changes import summarise
from mrweb.workflows.models import Document, Revision, Workflow, to_text
from mrweb.workflows.rows import write_rows

MAX_BYTES = 1_000_000
MAX_DEPTH = 50
KEPT_REVISIONS = 200
# One person's autosaves within this time make one revision.
REVISION_SPAN = timedelta(minutes=2)


class StaleSave(Exception):
    def __init__(self) -> None:
        super().__init__("This workflow was changed elsewhere since you loaded it.")


def save_document(
    user: User,
    document: Document,
    workflow: Workflow | None = None,
    *,
    version: int | None = None,
    note: str = "",
    sources: Sequence[Document] = (),
) -> Workflow:
    """Stores any draft. With `version`, only if that is still the workflow's version.

    `sources` are saved workflows that it was made from, whose code is therefore not new.
    """
    gate.require(user, gate.Role.EDITOR)
    check_storable(document)
    with transaction.atomic():
        if workflow is None:
            workflow, note = Workflow.objects.create(created_by=user), note or "Created"
        elif not note and _already_saved(workflow, document):
            return workflow
        before = begin_change(workflow, version)
        write_rows(workflow, document)
        finish_change(user, workflow, [before, *sources], note)
    return workflow


def restore(user: User, revision: Revision) -> Workflow:
    note = f"Restored version {revision.version}"
    return save_document(user, revision.document(), revision.workflow, note=note)


def _already_saved(workflow: Workflow, document: Document) -> bool:
    """So that a save whose answer was lost can be repeated without counting as stale."""
    workflow.refresh_from_db()
    return to_text(workflow.document()) == to_text(document)


def check_storable(document: Document) -> None:
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        groups = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    if level:
        raise ValidationError(f"The workflow is nested more than {MAX_DEPTH} levels deep.")
    try:
        size = len(to_text(document).encode())
    except ValueError as error:
        raise ValidationError(f"The workflow holds a value that JSON can't: {error}.") from error
    if size > MAX_BYTES:
        raise ValidationError(
            f"The workflow takes {size:,} bytes, and the limit is {MAX_BYTES:,}. "
            "Move long lists into a dataset, or split the workflow."
        )


def begin_change(workflow: Workflow, version: int | None = None) -> Document:
    """Takes the next version, which locks the workflow until the transaction ends."""
    rows = Workflow.objects.filter(pk=workflow.pk)
    if version is not None:
        rows = rows.filter(version=version)
    if not rows.update(version=F("version") + 1, updated_at=timezone.now()):
        raise StaleSave
    workflow.refresh_from_db()
    return workflow.document()


def finish_change(user: User, workflow: Workflow, before: Sequence[Document], note: str) -> None:
    """Judges the rows as they now are. A refusal must roll the transaction back."""
    after = workflow.document()
    gate.check_code(user, before, after)
    revision = workflow.revisions.first()
    if note or revision is None or not _still_open(revision, user):
        revision = Revision(workflow=workflow, author=user, note=note)
    if previous := workflow.revisions.exclude(pk=revision.pk).first():
        revision.changes = summarise(previous.document(), after)
    revision.version, revision.text = workflow.version, to_text(after)
    revision.save()
    old = list(workflow.revisions.values_list("pk", flat=True)[KEPT_REVISIONS:])
    workflow.revisions.filter(pk__in=old).delete()


def _still_open(revision: Revision, user: User) -> bool:
    recent = timezone.now() - revision.started_at < REVISION_SPAN
    return recent and revision.author_id == user.pk and not revision.note
