"""The one way in which a workflow changes: through the gate, as a new version."""

from collections.abc import Sequence
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.utils import timezone

import engine
from engine import WorkflowError
from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.workflows import library
from mrweb.workflows.changes import discards, summarise
from mrweb.workflows.models import Document, Revision, Workflow, to_text
from mrweb.workflows.rows import write_rows
from mrweb.workflows.stale import StaleSave

KEPT_REVISIONS = 1000
# One tab's autosaves within this time make one revision, unless one of them discards work.
REVISION_SPAN = timedelta(minutes=2)


def save_document(
    user: User,
    document: Document,
    workflow: Workflow | None = None,
    *,
    version: int | None = None,
    amend: bool = False,
    note: str = "",
    sources: Sequence[Document] = (),
    text: str | None = None,
) -> Workflow:
    """Stores any draft. With `version`, only if that is still the workflow's version.

    What it replaces stays in a revision. Only `amend`, from the tab that saved `version`, lets it
    take the place of that revision, and then only if it discards nothing.
    `sources` are saved workflows that it was made from, whose code is therefore not new.
    `text` is the document as it was written, which is kept for its comments.
    """
    gate.require(user, gate.Role.EDITOR)
    check_storable(document)
    with transaction.atomic():
        if workflow is None:
            workflow, note = Workflow.objects.create(created_by=user), note or "Created"
        elif not note and _already_saved(workflow, document):
            if text and version in (None, workflow.version):
                Workflow.objects.filter(pk=workflow.pk).update(source=text)
            return workflow
        before = begin_change(workflow, version)
        workflow.source = text or workflow.source
        write_rows(workflow, document)
        finish_change(user, workflow, [before, *sources], note, amend and version is not None)
    return workflow


def restore(user: User, revision: Revision, version: int | None = None) -> Workflow:
    note = f"Restored version {revision.version}"
    return save_document(user, revision.document(), revision.workflow, version=version, note=note)


def _already_saved(workflow: Workflow, document: Document) -> bool:
    """So that a save whose answer was lost can be repeated without counting as stale."""
    workflow.refresh_from_db()
    return to_text(workflow.document()) == to_text(document)


def check_storable(document: Document) -> None:
    try:
        to_text(engine.text.normalize(document))
    except WorkflowError as error:
        raise ValidationError(str(error)) from error
    except ValueError as error:
        raise ValidationError(f"The workflow holds a value that JSON can't: {error}.") from error


def begin_change(workflow: Workflow, version: int | None = None) -> Document:
    """Takes the next version, which locks the workflow until the transaction ends."""
    rows = Workflow.objects.filter(pk=workflow.pk)
    if version is not None:
        rows = rows.filter(version=version)
    if not rows.update(version=F("version") + 1, updated_at=timezone.now()):
        raise StaleSave
    workflow.refresh_from_db()
    document = workflow.document()
    if replaced := workflow.version - 1:  # its revision may have been deleted in the admin
        workflow.revisions.get_or_create(version=replaced, defaults={"text": to_text(document)})
    return document


def finish_change(
    user: User, workflow: Workflow, before: Sequence[Document], note: str, amend: bool = False
) -> None:
    """Judges the rows as they now are. A refusal must roll the transaction back."""
    after = workflow.document()
    library.check_code(user, before, after)
    revision = workflow.revisions.first()
    if not (amend and revision and _may_amend(revision, user, after)):
        revision = Revision(workflow=workflow, author=user, note=note)
    if previous := workflow.revisions.exclude(pk=revision.pk).first():
        revision.changes = summarise(previous.document(), after)
    revision.version, revision.text = workflow.version, to_text(after)
    revision.save()
    old = list(workflow.revisions.values_list("pk", flat=True)[KEPT_REVISIONS:])
    workflow.revisions.filter(pk__in=old).delete()


def _may_amend(revision: Revision, user: User, after: Document) -> bool:
    recent = timezone.now() - revision.started_at < REVISION_SPAN
    own = revision.author_id == user.pk and not revision.note
    return recent and own and not discards(revision.document(), after)
